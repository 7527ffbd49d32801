"""This module parts a repository URL from the credentials in it."""

import re
from typing import NamedTuple
from urllib.parse import unquote

# `urlsplit` would end the host at a slash in a password. The second form tells such a password from a port, which is a
# number.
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


def without_final_slash(url: str) -> str:
    """Drop the slashes that end the path. One that ends the query may be part of a signature, so it stays."""
    path, question_mark, query = url.partition("?")
    return path.rstrip("/") + question_mark + query


def shown(url: str) -> str:
    return without_credentials(Address.parse(url).url)


def without_credentials(text: str, *passwords: str) -> str:
    """Clean what another program printed. A query goes too: signed URLs carry their token there."""
    for password in filter(None, passwords):
        text = text.replace(password, "***")
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"(://[^\s?\"']*)\?[^\s\"']*", r"\1", text)
