"""What the shell makes of one word."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from capgate_kg.shell import NotUnderstood
from capgate_kg.syntax import lazy

_PIECE = re.compile(
    r"""(?P<plain> [^\s'"\\$`;&|<>()]+ )
    | \\ (?P<escaped> [^\n] )
    | ' (?P<single> [^']* ) '
    | " (?P<double> (?: [^"\\$`] | \\[^\n] | \$(?=["\ |)/]) )*+ ) "
    """,
    re.VERBOSE,
)
_ESCAPE = lazy.pattern(r'\\([$`"\\])')
_PRINTED = lazy.pattern(r"""(?s)"\$\(cat <<\ ?'(\w+)'\n(.*\n)\1\n[ \t]*\)\"""")
_PAIR = lazy.pattern(r"(?<!\\)\([\w ,.:/-]*\)")
# Judged with each quoted piece as a NUL. The last two are zsh's: =program and **.
_EXPANDS = re.compile(r"\{.*(?:,|\.\.)|[=:]~|^~[^/]|^=.|\*\*")
_WILDCARD = re.compile(r"[*?[]")
_LONGEST_BARE = 1024


class Machine(NamedTuple):
    """What is known of the place where a line will run."""

    folder: str = "."
    home: str | None = None
    matches: Callable[[str, str], Sequence[str] | None] = lambda folder, pattern: None
    """The names that a pattern matches from a folder. None if they are not known."""


class Word(NamedTuple):
    text: str
    is_one_of_many: bool = False
    """A pattern gave it among others, in an order that depends on the locale."""


def printed(source: str) -> str | None:
    """The text of `"$(cat <<'EOF' ... EOF)"`, which is how agents quote a long message."""
    found = _PRINTED.fullmatch(source) if "<<" in source else None
    if found is None or f"\n{found[1]}" in f"\n{found[2]}":
        return None
    # Bash 3, which macOS has, ends the substitution at a stray bracket and expands the rest.
    if ")" in _PAIR.sub("", found[2]) and re.search('[$`"]', found[2]):
        return None
    return found[2].rstrip("\n")


def has_pattern(source: str) -> bool:
    return printed(source) is None and bool(_WILDCARD.search(_bare(_pieces(source))))


def expanded(source: str, machine: Machine, *, exactly: bool = True) -> list[Word]:
    """Raises NotUnderstood. Unless `exactly`, a pattern is matched as well as it can be."""
    if (text := printed(source)) is not None:
        return [Word(text)]
    pieces = _pieces(source)
    bare = _bare(pieces)
    if _EXPANDS.search(bare):
        raise NotUnderstood("the shell would expand a word")
    if bare.startswith("~"):
        if machine.home is None:
            raise NotUnderstood("the home folder is not known")
        pieces[:1] = [(machine.home, True), (pieces[0][0][1:], False)]
    text = "".join(piece for piece, _ in pieces)
    if not _WILDCARD.search(bare):
        return [Word(text)]
    pattern = "".join(_WILDCARD.sub(r"[\g<0>]", p) if is_quoted else p for p, is_quoted in pieces)
    # What ? and [ match depends on the locale, and whether .* matches .. on the version.
    climbs = any(p[:1] == "." and "*" in p and fnmatchcase("..", p) for p in pattern.split("/"))
    if exactly and (climbs or "?" in bare or "[" in bare or "//" in text):
        raise NotUnderstood("shells differ on what a pattern matches")
    if (names := machine.matches(machine.folder, pattern)) is None:
        raise NotUnderstood("what a pattern matches is not known")
    if exactly and any(name.startswith("-") for name in names):
        raise NotUnderstood("a pattern matches a name that reads as an option")
    return [Word(name, len(names) > 1) for name in names or [text]]


def _pieces(source: str) -> list[tuple[str, bool]]:
    """Each run of text, and whether it is quoted."""
    pieces: list[tuple[str, bool]] = []
    position = 0
    while position < len(source) or not pieces:
        if (piece := _PIECE.match(source, position)) is None:
            raise NotUnderstood("a word has a variable or a substitution")
        kind = str(piece.lastgroup)
        text = _ESCAPE.sub(r"\1", piece[kind]) if kind == "double" else piece[kind]
        pieces.append((text, kind != "plain"))
        position = piece.end()
    if len(_bare(pieces)) > _LONGEST_BARE:
        raise NotUnderstood("a word is too long")
    return pieces


def _bare(pieces: list[tuple[str, bool]]) -> str:
    return "".join("\0" if is_quoted else piece for piece, is_quoted in pieces)
