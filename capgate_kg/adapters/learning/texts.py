"""The tests that fit some observed texts: folders, hosts, mail domains, or the texts themselves.

An observed value is only ever the operand of a test that has no wildcards.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any

from pyoxigraph import Literal

from capgate_kg.ledger.credentials import MASK
from capgate_kg.syntax.folders import FolderSet, check_folder
from capgate_kg.syntax.hosts import host_of
from capgate_kg.syntax.mail import domain_of
from capgate_kg.syntax.numbers import as_number, spell
from capgate_kg.text import printable

SHARED = {
    "ex:Not-Hidden": 'cg:not [ cg:value "@" ; cg:like "*/.*" ]',
    "ex:Relative": 'cg:not [ cg:value "@" ;\n    cg:matches '
    + r'"[/~].*|(.*/)?[.][^/].*|.*[:$%\\\\].*|\\s.*" ]',
}
"""Conditions that a draft declares if it uses them. Both keep out .., .env, .git and the like."""

_NOT_RELATIVE = re.compile(r"[/~].*|(.*/)?[.][^/].*|.*[:$%\\].*|\s.*", re.DOTALL)
# Anybody can have an address at one of these, so the domain says nothing.
_PUBLIC_MAIL = re.compile(
    r"(gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|icloud|me|mac|proton|protonmail"
    r"|pm|gmx|web|mail|yandex|zoho|fastmail|tutanota|tuta|qq|163|126|naver)\.(com?\.)?[a-z]{2,3}"
)


def literal(value: Any) -> str:
    """Turtle for a JSON scalar, in which every character shows."""
    if not isinstance(value, str):
        number = as_number(value)
        return str(value).lower() if number is None else spell(number)
    written = str(Literal(value))
    if printable(written) == written:
        return written
    return "".join(c if printable(c) == c else f"\\U{ord(c):08X}" for c in written)


def listed(values: Iterable[Any]) -> str:
    return ", ".join(sorted(set(map(literal, values))))


def is_writable(value: Any) -> bool:
    """A mask is not the value that it hides, and RDF has no surrogates."""
    if isinstance(value, str):
        return MASK not in value and not re.search("[\ud800-\udfff]", value)
    return isinstance(value, bool) or as_number(value) is not None


def is_url(text: str) -> bool:
    return re.match(r"(?i)https?://|www\.", text) is not None and not re.search(r"\s", text)


def is_address(text: str) -> bool:
    return _tried(domain_of, text) is not None


def is_absolute(text: str) -> bool:
    return text.startswith("/") and "\n" not in text


def tests_for(
    values: Collection[Any], *, urls: bool = False, paths: bool = False, roots: Collection[str] = ()
) -> list[str]:
    """Tests of which each value passes one. `urls` and `paths` are what an argument's name says."""
    texts = {value for value in values if isinstance(value, str)}
    # cg:host takes any port, and another port is another service.
    sites = (t for t in texts if (urls or is_url(t)) and not re.match(r"(\w+://)?[^/]*:\d", t))
    hosts = {t: host for t in sites if (host := _tried(host_of, t))}
    domains = {t: d for t in texts if (d := _tried(domain_of, t)) and not _PUBLIC_MAIL.fullmatch(d)}
    folders, inside = _folders(filter(is_absolute, texts), roots)
    relative = {t for t in texts if paths and not _NOT_RELATIVE.fullmatch(t)} - hosts.keys()
    general = {*hosts, *domains, *inside, *relative}
    exact = [v for v in values if is_writable(v) and not (isinstance(v, str) and v in general)]
    tests = {
        f"cg:host {listed(hosts.values())}": hosts,
        f"cg:mailDomain {listed(domains.values())}": domains,
        f"cg:under {listed(folders)} ; cg:satisfies ex:Not-Hidden": folders,
        "cg:satisfies ex:Relative": relative,
        f"cg:oneOf {listed(exact)}": exact,
    }
    return [test for test, operands in tests.items() if operands]


def either(tests: list[str]) -> str:
    if len(tests) == 1:
        return tests[0]
    each = " ,\n".join(f'[ cg:value "@" ; {test} ]' for test in tests)
    return f"cg:satisfies [ cg:anyOf\n{each} ]"


def _folders(paths: Iterable[str], roots: Collection[str]) -> tuple[set[str], set[str]]:
    """The deepest folder that each tree's paths share, and the paths that lie in those."""
    trees = defaultdict(set)
    for path in paths:
        if "/." not in path and is_writable(path) and (tidy := _tried(check_folder, path)):
            parts = tidy.split("/")
            # All of /etc, or of somebody's home, is never one place of work.
            depth = 4 if parts[1] in ("home", "Users", "var", "usr", "mnt", "private") else 3
            if len(parts) >= depth:
                trees["/".join(parts[:depth])].add(path)
    folders = set()
    for top, members in trees.items():
        shared = posixpath.commonpath(members)
        if shared in members and shared != top and posixpath.splitext(shared)[1]:
            shared = posixpath.dirname(shared)
        projects = (r for r in roots if f"{shared}/".startswith(f"{r}/") and r.startswith(top))
        folders.add(min(projects, key=len, default=shared))
    contains = FolderSet(folders).contains
    return folders, {path for paths in trees.values() for path in paths if _tried(contains, path)}


def _tried(read: Callable[[str], Any], text: str) -> Any:
    with suppress(ValueError):
        return read(text)
    return None
