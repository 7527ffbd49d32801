"""These patterns find secrets that we never saw, such as a fresh random password that an error quotes.

Each takes time in proportion to the text: an attempt either consumes what it has scanned, or scans a bounded stretch.
"""

import re

PATTERNS = (
    # A Secret in JSON ends at a quote that is escaped as deeply as the key's, because a value can be JSON itself.
    re.compile(
        r'(?P<depth>\\{0,15})"(?:data|stringData)(?P=depth)":\s*+\{(?= *+(?P=depth)")'
        r'(?P<secret>.*?)(?=(?<![\\:])(?<!: )(?P=depth)"\s*+\}|$)',
        re.MULTILINE,
    ),
    # Go prints values unquoted, so only the Secret's next key, or else the last bracket, surely ends them.
    re.compile(
        r"\b(?:[dD]ata|[sS]tringData):map\[(?:string\]\S{0,32}?\{)?"
        r"(?P<secret>.*?(?=\] (?:immutable|kind|type):)|.*(?=[\]}])|.*)"
    ),
    # A server-side apply quotes a value of the wrong type. A line without one is consumed, so it is scanned once.
    re.compile(r"\.(?:data|stringData)\b(?:.*?valueUnstructured\{(?P<secret>.*)|.*)"),
    # A URL can hold a password.
    re.compile(r"://[^/@\s:]*+:(?P<secret>[^/\s]+)(?=@)"),
    # Helm's flag and the API server's validation both put the value last.
    re.compile(
        r"(?:--password[= ]|\b(?:stringData|data)\[[^\[\]]*+\]: Invalid value: )"
        r'(?P<secret>"(?:\\.|[^"\\\n])*+"|\[redacted\](?=:)|\S+)'
    ),
)
