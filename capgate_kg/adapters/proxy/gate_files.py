"""Keeping a server's tools off the gate's own files, whatever the policy says."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from urllib.parse import unquote

from capgate_kg.gate.own_files import OwnFiles, gate_parts
from capgate_kg.syntax.folders import MAX_PATH_LENGTH
from capgate_kg.syntax.spellings import readings

_PLACE_KEY = re.compile(r"(?i)path|file|dir|folder|source|src|dest|dst|target|output|^(to|db)$")
_PLACE_START = re.compile(r"(?i)\s*(?:~|\.{1,2})?/|file:")
_FILE_URL = re.compile(r"(?i)^file:(//[^/]*)?")
_MOST_FOLDERS = 32
_UNUSABLE = re.compile("[\0\n\ud800-\udfff]")


def names_gate_file(args: object, command: Sequence[str], own: Callable[[], OwnFiles]) -> bool:
    """A server may start a relative path from its own folder, or from any that it was given."""
    if not (places := dict.fromkeys(_places("", args))):
        return False
    given = [*(word.rpartition("=")[2] for word in command[1:]), *places]
    folders = {".", *islice(filter(os.path.isdir, given), _MOST_FOLDERS)}
    paths = {
        path
        for place in places
        for folder in ({"."} if place.startswith("/") else folders)
        for path in readings(place, folder)
    }
    files = own()
    return any(gate_parts(files, paths))


def _places(key: str, value: object) -> Iterator[str]:
    """The texts that look like paths, or whose keys say that they are."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _places(name, member)
    elif isinstance(value, list):
        for item in value:
            yield from _places(key, item)
    elif isinstance(value, str) and (_PLACE_START.match(value) or _PLACE_KEY.search(key)):
        path = unquote(_FILE_URL.sub("", value)) if _FILE_URL.match(value) else value
        if 0 < len(path) <= MAX_PATH_LENGTH and not _UNUSABLE.search(path):
            yield path
