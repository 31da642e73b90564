"""The words of one simple POSIX shell command."""

import re
from collections.abc import Iterable

from capgate_kg.syntax import lazy
from capgate_kg.text import quoted

# `shlex` drops the quotes, and with them the difference between an operator and text.
# An interactive shell replaces ! with an earlier command, unless a space or = or the end follows.
_PIECE = lazy.pattern(
    r"""(?P<space> [ ]+ )
    | (?P<plain> [^ '"\\$`;&|<>()*?\[{}!]+ | !(?=[ =]|\Z) )
    | \\ (?P<escaped> [^$`;&|<>()*?\[] )
    | ' (?P<single> [^']* ) '
    | " (?P<double> [^"\\$`!]* (?: (?: \\[^$`] | !(?=[ ="]) ) [^"\\$`!]* )* ) "
    """,
    re.VERBOSE,
)
_ESCAPE_IN_DOUBLE_QUOTES = lazy.pattern(r'\\(["\\])')
_ASSIGNMENT = lazy.pattern(r"\w+\+?=")


class CommandSet:
    """The first words of commands."""

    __slots__ = ("_lengths", "_starts")

    def __init__(self, commands: Iterable[str]) -> None:
        """Raises ValueError for a command that `check_command` refuses."""
        self._starts = set(map(check_command, commands))
        self._lengths = set(map(len, self._starts))

    def matches(self, command: str) -> bool:
        """Whether a command starts as one of these. Raises ValueError unless it is simple."""
        words = split_command(command)
        return any(words[:length] in self._starts for length in self._lengths)


def check_command(command: str) -> tuple[str, ...]:
    """The words of an operand of `cg:command`. Raises ValueError, naming the cause."""
    try:
        words = split_command(command)
        if any(word.startswith("~") for word in words):
            raise ValueError("the meaning of ~ depends on quotes, so write the path in full")
    except ValueError as error:
        raise ValueError(f"{quoted(command)} is not the start of a command: {error}") from None
    return words


def split_command(command: str) -> tuple[str, ...]:
    """The words, unquoted. Raises ValueError if a shell could do more than run one program."""
    if not command.isprintable():
        raise ValueError("it has a control or invisible character")
    words: list[list[str]] = []
    between_words = True
    position = 0
    while position < len(command):
        piece = _PIECE.match(command, position)
        if piece is None or (between_words and command[position] == "#"):
            raise ValueError(_cause(command[position]))
        kind = str(piece.lastgroup)
        if kind != "space":
            if between_words:
                words.append([])
            text = piece[kind]
            words[-1].append(
                _ESCAPE_IN_DOUBLE_QUOTES.sub(r"\1", text) if kind == "double" else text
            )
        between_words = kind == "space"
        position = piece.end()
    joined = tuple(map("".join, words))
    if not joined or joined[0] in ("", "!") or _ASSIGNMENT.match(joined[0]):
        raise ValueError("it does not start with the name of a program")
    return joined


def _cause(character: str) -> str:
    if character == "'":
        return "a quote is not closed"
    if character == '"':
        return "a double quote is not closed, or holds $, ` or !"
    return f"the shell gives a meaning to its {character}"
