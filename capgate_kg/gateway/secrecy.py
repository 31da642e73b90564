"""Telling a server's credentials from its other settings, and masking them in what it says."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

MASK = "***"

_SHORTEST = 6  # A shorter one would be found in ordinary text.
_SECRET_NAME = re.compile(
    r"(?i)(key|token|secret|pass(word|wd|phrase)?|pwd|auth(orization)?|credentials?|cookie"
    r"|bearer|(?<![a-z])(pat|sig))(?![a-z])"
)
_PLAIN_NAME = re.compile(r"(?i)(?<![a-z])(id|name|model|version|region|host|bucket|project)$")
_RANDOM = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z])[\w+=-]{20,}")
_SCHEME = re.compile(r"(?i)(bearer|basic|token|api-?key) +")
_USER = re.compile(r"://([^/@:\s]*):?([^/\s]*)@")
_PARAMETER = re.compile(r"(?:^|[?&; ])([\w.-]+)=([^&;#\s]+)")
_JSON_MEMBER = re.compile(r'"([^"]+)"\s*:\s*"([^"]+)"')


class Secrets:
    """`settings` are the names and values of variables, headers and options."""

    def __init__(self, settings: Iterable[tuple[str, str]]) -> None:
        found = {each for setting in settings for each in _secrets_in(*setting)}
        spellings = {
            spelling
            for each in found
            for spelling in (each, quote(each, safe=""), each.encode("unicode_escape").decode())
            if len(each) >= _SHORTEST
        }
        longest_first = sorted(spellings, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if spellings else None

    def masked(self, value: Any) -> Any:
        if self._pattern is None:
            return value
        if isinstance(value, dict):
            return {self.masked(key): self.masked(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(self.masked, value))
        return self._pattern.sub(MASK, value) if isinstance(value, str) else value


def _secrets_in(name: str, value: str) -> Iterator[str]:
    for user, password in _USER.findall(value):
        yield from (password or user, unquote(password or user))
        yield b64encode(unquote(f"{user}:{password}").encode()).decode()
    for key, text in (*_PARAMETER.findall(value), *_JSON_MEMBER.findall(value)):
        yield from _secrets_in("secret" if name.lower() == "cookie" else key, unquote(text))
    if scheme := _SCHEME.match(value):
        yield value[scheme.end() :]
    elif "://" in value:
        if name == "url":
            yield from filter(_RANDOM.fullmatch, value.partition("?")[0].split("/")[3:])
    elif not (_PLAIN_NAME.search(name) or os.path.lexists(value)) and (
        _SECRET_NAME.search(name) or (name and _RANDOM.fullmatch(value))
    ):
        yield from (value, *value.splitlines())
