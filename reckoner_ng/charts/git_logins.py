"""This module hands git a URL's credentials, off its command line and out of the user's credential store."""

import base64
from collections.abc import Mapping

from reckoner_ng.charts.urls import Address

_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$CHART_USERNAME" "$CHART_PASSWORD"; }; f"""


def logins(url: str, env: Mapping[str, str]) -> tuple[str, list[dict[str, str]]]:
    """Return the URL to give git, and the variables for each way to log in, in the order to try them."""
    address = Address.parse(url)
    if not (url.startswith(("http://", "https://")) and (address.username or address.password)):
        return url, [{}]
    site = f"{url.partition('://')[0]}://{address.host}"
    if address.password:
        settings = _as_variables({"credential.helper": "", f"credential.{site}.helper": _HELPER}, env)
        return address.url, [settings | {"CHART_USERNAME": address.username, "CHART_PASSWORD": address.password}]
    # A lone name is a token, or else someone whose password a helper knows.
    # The token goes as a header, because git does not send a helper's answer if its password is empty.
    header = f"Authorization: Basic {base64.b64encode(f'{address.username}:'.encode()).decode()}"
    return address.url, [
        _as_variables({"credential.helper": "", f"http.{site}.extraHeader": header}, env),
        _as_variables({f"credential.{site}.username": address.username}, env),
    ]


def _as_variables(settings: Mapping[str, str], env: Mapping[str, str]) -> dict[str, str]:
    """Spell settings as GIT_CONFIG variables, after those that the user has set in the same way."""
    count = env.get("GIT_CONFIG_COUNT", "")
    first = int(count) if count.isdecimal() else 0
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for index, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables
