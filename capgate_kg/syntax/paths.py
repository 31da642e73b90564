"""Paths into a request: JSONPath (RFC 9535), limited to names, indexes and `[*]`."""

import json
import re
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from typing import Any, Final, NamedTuple, TypeAlias

from capgate_kg.text import quoted


class Marker(Enum):
    EACH = "[*]"
    UNKNOWN = "unknown"


EACH: Final = Marker.EACH
"""The step `[*]`."""
UNKNOWN: Final = Marker.UNKNOWN
"""Stands for a value that a path could not reach."""

Step: TypeAlias = str | int | Marker

_NAME = r"[A-Za-z_][0-9A-Za-z_]*"
_NOT_ASCII = r"[^\x00-\x7f]"
_SPACE = r"[ \t\r\n]*"
_STEP = re.compile(
    rf"""{_SPACE} (?:
        \. (?P<name> (?:[A-Za-z_]|{_NOT_ASCII}) (?:[0-9A-Za-z_]|{_NOT_ASCII})* )
      | \[ {_SPACE} (?:
            \*
          | (?P<index> 0 | -?[1-9][0-9]{{0,14}} )
          | " (?P<double> (?:[^"\\]|\\[^'])* ) "
          | ' (?P<single> (?:[^'\\]|\\[^"])* ) '
        ) {_SPACE} \]
    )""",
    re.VERBOSE,
)
_JSON_ESCAPES = {"\\'": "'", '"': '\\"'}


class Path(NamedTuple):
    """A parsed path. `text` is its one normal spelling, so equal paths compare equal."""

    text: str
    root: str
    steps: tuple[Step, ...]
    plural: bool

    def select(self, root_value: Any) -> list[Any] | None:
        """The values at this path, with UNKNOWN for each that is out of reach. None if absent.

        `root_value` is the request's `args` or `facts`, whichever `root` names.
        """
        value = root_value
        for step in self.steps:
            if type(value) is dict and type(step) is str:
                value = value.get(step)
            elif value is None:
                return None
            elif step is EACH:
                return _spread(value, self.steps[self.steps.index(EACH) :])
            else:
                value = _child(value, step)
        return None if value is None else [value]


def _child(value: Any, step: Step) -> Any:
    if type(value) is dict and type(step) is str:
        return value.get(step)
    if type(value) is list and type(step) is int:
        return value[step] if -len(value) <= step < len(value) else None
    return UNKNOWN


def _spread(start: Any, steps: tuple[Step, ...]) -> list[Any]:
    """From the first `[*]` on, nothing is absent: an item that drops out would go unchecked."""
    values = [start]
    for step in steps:
        if step is EACH:
            lists = (value if type(value) is list else [UNKNOWN] for value in values)
            values = [item for items in lists for item in items]
        else:
            values = [_child(value, step) for value in values]
    return [UNKNOWN if value is None else value for value in values]


@lru_cache(maxsize=1024)
def parse_path(text: str) -> Path:
    """Raises ValueError, naming the cause."""
    steps = tuple(_steps(text)) if text.startswith("$") else ()
    if not steps or steps[0] not in ("args", "facts"):
        raise ValueError(f"the path {quoted(text)} must start with $.args or $.facts")
    return Path("$" + "".join(map(_spell, steps)), str(steps[0]), steps[1:], EACH in steps)


def _steps(text: str) -> Iterator[Step]:
    position = len("$")
    while position < len(text):
        match = _STEP.match(text, position)
        step = None if match is None else _step(match)
        if match is None or step is None:
            raise ValueError(
                f"the path {quoted(text)} cannot be read from {quoted(text[position:])} on: "
                "a step is .name, ['any name'], an index such as [0], or [*]"
            )
        yield step
        position = match.end()


def _step(match: re.Match[str]) -> Step | None:
    match match.lastgroup:
        case "name":
            return match["name"]
        case "index":
            return int(match["index"])
        case None:
            return EACH
        case quotes:
            return _unescape(match[quotes])


def _unescape(body: str) -> str | None:
    as_json = re.sub(r'\\.|"', lambda found: _JSON_ESCAPES.get(found[0], found[0]), body)
    try:
        name: str = json.loads(f'"{as_json}"')
        name.encode()  # Refuses half a surrogate pair.
    except ValueError:
        return None
    return name


def _spell(step: Step) -> str:
    if isinstance(step, Marker):
        return "[*]"
    if isinstance(step, str) and re.fullmatch(_NAME, step):
        return f".{step}"
    return f"[{json.dumps(step, ensure_ascii=False)}]"
