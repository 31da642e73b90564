"""Paths into a request: JSONPath (RFC 9535), limited to names, indexes, `[*]` and `.*`."""

import json
import re
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from typing import Any, Final, NamedTuple, TypeAlias

from capgate_kg.syntax import lazy
from capgate_kg.text import quoted


class Marker(Enum):
    EACH = "[*]"
    MEMBER = ".*"
    UNKNOWN = "unknown"


EACH: Final = Marker.EACH
"""The step `[*]`."""
MEMBER: Final = Marker.MEMBER
"""The step `.*`."""
UNKNOWN: Final = Marker.UNKNOWN
"""Stands for a value that a path could not reach."""

Step: TypeAlias = str | int | Marker

ROOTS = ("args", "facts", "earlier", "session", "now", "shell")
CALL_FIELDS = ("capability", "args", "status", "result", "at")
"""What is known of an earlier call."""
_LINE_FIELDS = ("understood", "commands", "unrecognised", "named")
_COMMAND_FIELDS = (
    *("name", "program", "words", "text", "assignments", "options", "operands"),
    *("folder", "redirections", "reads", "writes"),
)

_NAME = r"[A-Za-z_][0-9A-Za-z_]*"
_NOT_ASCII = r"[^\x00-\x7f]"
_SPACE = r"[ \t\r\n]*"
_STEP = lazy.pattern(
    rf"""{_SPACE} (?:
        \. (?P<name> (?:[A-Za-z_]|{_NOT_ASCII}) (?:[0-9A-Za-z_]|{_NOT_ASCII})* )
      | (?P<member> \.\* )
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


class Partial(dict[str, Any]):
    """An object of which only these members were kept. Any other is unknown, not absent."""


class Path(NamedTuple):
    """A parsed path. `text` is its one normal spelling, so equal paths compare equal."""

    text: str
    root: str  # One of ROOTS, or "focus" for `@`.
    steps: tuple[Step, ...]
    plural: bool
    recall: Any = None  # What the name after `$.earlier` stands for, once a policy has said.

    def select(self, root_value: Any) -> list[Any] | None:
        """The values at this path, with UNKNOWN for each that is out of reach. None if absent.

        `root_value` is what `root` names, such as the request's `args`.
        """
        value = root_value
        for step in self.steps:
            if type(value) is dict and type(step) is str:
                value = value.get(step)
            elif value is None:
                return None
            elif type(step) is Marker:
                return spread([value], self.steps[self.steps.index(step) :])
            else:
                value = _child(value, step)
        return None if value is None else [value]

    def joined(self, relative: "Path") -> "Path":
        """A path that starts with `@`, as read from each value at this one."""
        text, plural = self.text + relative.text[len("@") :], self.plural or relative.plural
        return self._replace(text=text, steps=self.steps + relative.steps, plural=plural)


def _child(value: Any, step: Step) -> Any:
    if isinstance(value, dict) and type(step) is str:
        return value.get(step, None if type(value) is dict else UNKNOWN)
    if type(value) is list and type(step) is int:
        return value[step] if -len(value) <= step < len(value) else None
    return UNKNOWN


def spread(values: list[Any], steps: tuple[Step, ...]) -> list[Any]:
    """From the first `[*]` on, nothing is absent: an item that drops out would go unchecked."""
    for step in steps:
        if step is EACH:
            lists = (value if type(value) is list else [UNKNOWN] for value in values)
            values = [item for items in lists for item in items]
        elif step is MEMBER:
            groups = (value.values() if type(value) is dict else [UNKNOWN] for value in values)
            values = [member for members in groups for member in members]
        else:
            values = [_child(value, step) for value in values]
    return [UNKNOWN if value is None else value for value in values]


@lru_cache(maxsize=1024)
def parse_path(text: str) -> Path:
    """Raises ValueError, naming the cause."""
    steps = tuple(_steps(text)) if text.startswith(("$", "@")) else ()
    spelt, plural = text[:1] + "".join(map(_spell, steps)), EACH in steps or MEMBER in steps
    if text.startswith("@"):
        return Path(spelt, "focus", steps, plural)
    if not steps or steps[0] not in ROOTS:
        raise ValueError(
            f"the path {quoted(text)} must start with $.args or $.facts, "
            "or else with $.earlier, $.session, $.now, $.shell or @"
        )
    path = Path(spelt, str(steps[0]), steps[1:], plural)
    check_fields(path)
    return path


def check_fields(path: Path) -> None:
    """Raises ValueError for a field that the gate never supplies, which would always be absent."""
    steps, form = path.steps, None
    if path.root == "now" and steps:
        form = "$.now, which has no parts"
    elif path.root == "session" and steps != ("id",):
        if len(steps) != 2 or steps[0] != "said" or not _is_into_list(steps[1]):
            form = "$.session.id, $.session.said[*] or $.session.said[-1]"
    elif path.root == "earlier":
        if len(steps) < 2 or type(steps[0]) is not str or not _is_into_list(steps[1]):
            form = "$.earlier.NAME[*] or $.earlier.NAME[-1], and then a field"
        elif steps[2:] and steps[2] not in CALL_FIELDS:
            form = f"one of the fields of a call: {', '.join(CALL_FIELDS)}"
    elif path.root == "shell":
        if len(steps) < 2 or type(steps[0]) is not str or steps[1] not in _LINE_FIELDS:
            form = f"$.shell.ARGUMENT, and then one of {', '.join(_LINE_FIELDS)}"
        elif steps[1] == "commands" and steps[3:] and steps[3] not in _COMMAND_FIELDS:
            form = f"one of the fields of a command: {', '.join(_COMMAND_FIELDS)}"
    if form is not None:
        raise ValueError(f"the path {quoted(path.text)} must be to {form}")


def _is_into_list(step: Step) -> bool:
    return step is EACH or type(step) is int


def _steps(text: str) -> Iterator[Step]:
    position = len("$")
    while position < len(text):
        match = _STEP.match(text, position)
        step = None if match is None else _step(match)
        if match is None or step is None:
            raise ValueError(
                f"the path {quoted(text)} cannot be read from {quoted(text[position:])} on: "
                "a step is .name, ['any name'], an index such as [0], [*] or .*"
            )
        yield step
        position = match.end()


def _step(match: re.Match[str]) -> Step | None:
    match match.lastgroup:
        case "name":
            return match["name"]
        case "index":
            return int(match["index"])
        case "member":
            return MEMBER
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
        return str(step.value)
    if isinstance(step, str) and re.fullmatch(_NAME, step):
        return f".{step}"
    return f"[{json.dumps(step, ensure_ascii=False)}]"
