"""This module parts a repository URL from the credentials in it."""

import re
from typing import NamedTuple
from urllib.parse import unquote

# The second form is for a password that holds a slash, which is told from a port by not being a number.
_WITH_CREDENTIALS = re.compile(r"([\w+.-]+://)([^/]*|[^/:\[]*:(?!\d+/)[^@]*)@(.*)", re.DOTALL)


class Address(NamedTuple):
    url: str
    username: str = ""
    password: str = ""

    @classmethod
    def parse(cls, url: str) -> "Address":
        found = _WITH_CREDENTIALS.fullmatch(url)
        if found is None:
            return cls(url)
        username, _, password = found[2].partition(":")
        return cls(found[1] + found[3], unquote(username), unquote(password))

    @property
    def host(self) -> str:
        return self.url.partition("://")[2].partition("/")[0]


def shown(url: str) -> str:
    return without_credentials(Address.parse(url).url)


def without_credentials(text: str, *passwords: str) -> str:
    """Clean what another program printed. A query goes too: signed URLs carry their token there."""
    for password in filter(None, passwords):
        text = text.replace(password, "***")
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(://[^\s?\"']*)\?[^\s\"']*", r"\1", text)
