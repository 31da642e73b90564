"""Writing to stdout. Text is always escaped, and is never read as markup."""

import os
import sys
from collections.abc import Iterable, Sequence

from capgate_kg.syntax import json_text
from capgate_kg.text import printable

_STYLES = {"allow": "1;32", "escalate": "1;33", "deny": "1;31", "ok": "32", "FAIL": "31"}
_BOLD = "1"
_WIDEST_COLUMN = 48  # One long cell must not push every other row off the screen.


def wants_json(format: str | None) -> bool:
    """What `--format` asks for. The default is text on a terminal and JSON otherwise."""
    return format == "json" if format else not sys.stdout.isatty()


def print_json(value: object) -> None:
    """One line of JSON, with exact numbers."""
    sys.stdout.write(json_text.dumps(value) + "\n")


def say(text: str = "") -> None:
    """One line of text."""
    sys.stdout.write(printable(text) + "\n")


def warn(text: str) -> None:
    """One line of text on stderr."""
    sys.stderr.write(printable(text) + "\n")


def print_table(
    rows: Iterable[Sequence[object]], header: Sequence[str] = (), indent: int = 0
) -> None:
    """Aligned columns, never cut short. None is an empty cell; a verdict gets its colour."""
    table = [
        ["" if cell is None else printable(str(cell)) for cell in row]
        for row in ([header, *rows] if header else rows)
    ]
    widths = [
        max((width for width in map(_width, column) if width <= _WIDEST_COLUMN), default=0)
        for column in zip(*table, strict=True)
    ]
    coloured = _has_colour()
    for number, row in enumerate(table):
        cells = []
        for cell, width in zip(row, widths, strict=True):
            style = _BOLD if header and number == 0 else _STYLES.get(cell)
            shown = f"\x1b[{style}m{cell}\x1b[0m" if coloured and style else cell
            cells.append(shown + " " * (width - _width(cell)))
        sys.stdout.write((" " * indent + "  ".join(cells)).rstrip() + "\n")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Such as "1 case" and "2,000 cases"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _has_colour() -> bool:
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return wanted and sys.stdout.isatty()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
