"""The parsers behind a condition's tests, each against a second reading."""

import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress
from email import policy
from email.utils import getaddresses
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from capgate_kg.syntax.commands import split_command
from capgate_kg.syntax.folders import FolderSet
from capgate_kg.syntax.hosts import HostSet
from capgate_kg.syntax.mail import domain_of
from capgate_kg.syntax.patterns import PatternIndex, PatternSet
from tests.fuzz.target import attempt, target

URLS = ["https://a.example.com:443/x?y#z", "example.com./a", "http://[::1]:80", "10.0.0.1/@"]
URL_TOKENS = [*"@:/\\?#.[]%\t。", "http://", "//", "example.com", "0x", "::", "xn--", "%2e"]


@target(
    [
        "ab\na*b\nb*a",
        "abcab\na*b\n*c*\nabcab\n*",
        "ab\n" + "\n".join(f"*{c}*" for c in "abcdefghij"),
    ],
    "*\nab",
)
def patterns(text):
    """Pieces overlap only where there are few letters, so the text is also tried with two."""
    two_letters = "".join(each if each in "*\n" else "ab"[ord(each) % 2] for each in text)
    return _check_patterns(two_letters) | _check_patterns(text)


def _check_patterns(text):
    subject, *written = text[:120].split("\n")
    written = [each for each in written if each.count("*") <= 4]  # The regex would take for ever.
    expected = [
        each
        for each in dict.fromkeys(written)
        if re.fullmatch(".*".join(map(re.escape, each.split("*"))), subject, re.DOTALL)
    ]
    assert PatternSet(written).matches(subject) == bool(expected)
    assert PatternIndex((each, each) for each in written).find(subject) == expected
    return bool(expected)


def check_url(url, host_of):
    """Our answer is the one that the other parser's host gives. Nothing is looked up."""
    hosts = HostSet(["example.com", "*.example.com", "10.0.0.1", "::1"])
    matches = attempt(hosts.matches, url)
    if matches is None:
        return False
    host = host_of(url if re.match(r"(?i)https?://", url) else f"http://{url}")
    if host is None:  # A tool that cannot read the URL goes nowhere.
        return False
    host = host.removesuffix(".")
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))
    assert matches == (host in ("example.com", "10.0.0.1", "::1") or host.endswith(".example.com"))
    assert attempt(HostSet([host]).matches, url)
    return True


@target(URLS, URL_TOKENS)
def urls(text):
    return check_url(text, lambda url: urlsplit(url).hostname)


@target(["a.b+c@Example.com", "o'x=y@a-b.example"], [*'@.,;<>()"\\ %!:', "=?", "?=", "utf-8?q?"])
def mail(text):
    domain = attempt(domain_of, text)
    if domain is None:
        return False
    assert getaddresses([text]) == [("", text)]
    header = policy.default.header_factory("To", text)
    assert [address.domain.lower() for address in header.addresses] == [domain]
    assert not header.defects
    return True


# This shell can run no program and write no file, and of its builtins only these four work.
_SHELL = r"""
shopt -s failglob extglob
for name in $(compgen -b); do
    case $name in printf | read | eval | enable) ;; *) enable -n "$name" ;; esac
done
enable -n enable
while IFS= read -r line; do eval "printf '%s\0' $line"; printf '\n'; done
"""


@cache
def _bash():
    return subprocess.Popen(
        [shutil.which("bash"), "--restricted", "--norc", "-c", _SHELL],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={"PATH": os.devnull, "LC_ALL": "C.UTF-8"},
        encoding="utf-8",
    )


@target(
    ["git status -s", 'a \'b $c\' "d\\"e" f\\ g', 'x y! "z!" a#b ]'],
    [*" '\"\\$`;&|<>(){}[]*?!#~=,", "{a,b}", "{1..3}", "[a]", "$a"],
)
def commands(text):
    words = attempt(split_command, text)
    if words is None:
        return False
    assert list(words) == shlex.split(text)
    shell = _bash()
    print(text, file=shell.stdin, flush=True)
    *printed, rest = shell.stdout.readline().split("\0")
    assert rest == "\n"
    for ours, theirs in zip(words, printed, strict=True):
        assert ours == theirs or "~" in ours  # A home folder is still one word.
    return True


@cache
def _tree():
    keeper = TemporaryDirectory()
    root = Path(keeper.name).resolve()
    for folder in ("w/d/e", "x/y"):
        (root / folder).mkdir(parents=True)
    links = {"w/o": "../x/y", "w/i": "d/e", "w/l": "l", "x/b": root / "w/d", "w/n": "../z"}
    for link, to in links.items():
        (root / link).symlink_to(to)
    return keeper, root


@target(["w/d/f", "w/o/../d", "x/b/../new", "w/i/../../d"], ["/", "..", "/../", *"wdexyoilbn"])
def folders(text):
    root = _tree()[1]
    path = f"{root}/{text}"
    inside = attempt(FolderSet([f"{root}/w"]).contains, path)
    if inside is None:
        return False
    tidied = os.path.normpath(path)
    for reading in (tidied, os.path.realpath(path), os.path.realpath(tidied)):
        assert Path(reading).is_relative_to(root / "w") == inside
    return True
