"""Showing text that somebody else wrote."""

from collections.abc import Iterable

SHOWN_LENGTH = 80

# `str.isprintable` accepts these marks and fillers, though they draw nothing.
_BLANK = frozenset(
    map(
        chr,
        (
            *(0x034F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0),
            *range(0x180B, 0x1810),
            *range(0xFE00, 0xFE10),
            *range(0xE0100, 0xE01F0),
        ),
    )
)


def printable(text: str) -> str:
    """Escape control, invisible and direction-changing characters, so one line shows them all."""
    if text.isprintable() and (text.isascii() or _BLANK.isdisjoint(text)):
        return text
    return "".join(
        char if char.isprintable() and char not in _BLANK else ascii(char)[1:-1] for char in text
    )


def shorten(text: str, length: int = SHOWN_LENGTH) -> str:
    """The start of `text`, safe to print."""
    return printable(text if len(text) <= length else text[: length - 1] + "…")


def quoted(text: str) -> str:
    """`text` as a message quotes it."""
    return f'"{shorten(text)}"'


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint naming the known name nearest to `name`, if one is near."""
    nearest = nearest_name(name, known)
    return None if nearest is None else f"did you mean {shorten(nearest)}?"


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The known name nearest to `name`, if one is near."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in sorted(known)}
    nearest = get_close_matches(name[:200].casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[nearest[0]] if nearest else None
