"""Tools' definitions as a person last accepted them. A server can change one at any time."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from difflib import unified_diff
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from capgate_kg.adapters.proxy.wire import Json, member
from capgate_kg.errors import GateError
from capgate_kg.gate.sources import is_url
from capgate_kg.syntax import json_text
from capgate_kg.text import printable, quoted

FILE = "tools.lock"

_PINNED = ("title", "description", "inputSchema", "outputSchema", "annotations")


class Change(NamedTuple):
    """A tool that is held."""

    name: str
    pinned: Json | None
    pin: Json

    @property
    def code(self) -> str:
        return code_of([self])

    def lines(self) -> Iterator[str]:
        before, after = (
            json.dumps(pin["definition"], indent=2, sort_keys=True, ensure_ascii=False).split("\n")
            if pin
            else []
            for pin in (self.pinned, self.pin)
        )
        return map(printable, list(unified_diff(before, after, lineterm=""))[2:])


def pin_of(tool: Mapping[str, Any]) -> Json:
    parts = {key: tool[key] for key in _PINNED if tool.get(key) is not None}
    definition = json.loads(json_text.dumps(parts))  # Readers differ in their types of number.
    digest = sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()
    return {"digest": f"sha256:{digest}", "definition": definition}


def code_of(changes: Iterable[Change]) -> str:
    """Accepts these very definitions, and no later ones."""
    named = sorted((change.name, change.pin["digest"]) for change in changes)
    return sha256(json.dumps(named).encode()).hexdigest()[:20]


def chosen(held: list[Change], codes: Iterable[str]) -> list[Change]:
    """What a person has accepted. Raises GateError."""
    meanings = {change.code: [change] for change in held} | {code_of(held): held}
    try:
        return list({c.name: c for code in codes for c in meanings[code.strip()]}.values())
    except KeyError as error:
        raise GateError(
            f"no held tool has the code {quoted(error.args[0])}, so nothing was accepted: "
            "run this without --accept, and read the changes as they now stand"
        ) from None


def text_of(pins: Mapping[str, Json]) -> str:
    return json.dumps({"tools": dict(sorted(pins.items()))}, indent=2) + "\n"


class Pins:
    """The file as it now stands. Until there is one, nothing is held. Threads can share it."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        self._read: tuple[object, dict[str, Json]] | None = None

    @classmethod
    def of(cls, given: str | None, sources: Iterable[str]) -> "Pins":
        """The file that was named, or else the policy's. Raises GateError."""
        places = [Path(source).absolute() for source in sources if not is_url(source)]
        beside = [(place if place.is_dir() else place.parent) / FILE for place in places]
        found = list({os.path.realpath(p): p for p in beside if os.path.lexists(p)}.values())
        if given is None and len(found) > 1:
            raise GateError(f"the policy has several files named {FILE}: choose one with --pins")
        return cls(next(iter(found or beside), None) if given is None else Path(given).absolute())

    def require(self) -> None:
        """From now on, it is a failure if there is no file."""
        self._read = self._read or ((), {})

    def stamp(self) -> object:
        """Changes when the file does. None if there is none."""
        try:
            status = self.path.stat() if self.path else None
        except OSError:
            return None
        return status and (status.st_ino, status.st_mtime_ns, status.st_size)

    def are_used(self) -> bool:
        return self._read is not None or self.stamp() is not None

    def current(self) -> dict[str, Json] | None:
        """Raises GateError if the file is damaged, or has gone."""
        if self.path is None or not self.are_used():
            return None
        stamp, read = self.stamp(), self._read
        if read is None or read[0] != stamp:
            self.require()
            try:
                pins = member(json.loads(self.path.read_bytes()), "tools")
                if not isinstance(pins, dict) or not all(map(_is_pin, pins.values())):
                    raise ValueError("it is not as capgate-kg pins writes it")
            except (OSError, ValueError) as error:
                why = getattr(error, "strerror", None) or error
                raise GateError(printable(f"{self.path}: {why}")) from None
            self._read = read = (stamp, pins)
        return read[1]

    def change_in(self, name: str, pin: Json) -> Change | None:
        if (pins := self.current()) is None or member(pins, name, "digest") == pin["digest"]:
            return None
        return Change(name, pins.get(name), pin)

    def changes(self, tools: Iterable[Any]) -> list[Change]:
        """For a person to read. With no file yet, every tool is new."""
        pins = self.current() or {}
        seen = {t["name"]: pin_of(t) for t in tools if isinstance(member(t, "name"), str)}
        return [
            Change(name, pins.get(name), pin) for name, pin in seen.items() if pins.get(name) != pin
        ]

    def accept(self, changes: Iterable[Change]) -> None:
        assert self.path is not None
        pins = (self.current() or {}) | {change.name: change.pin for change in changes}
        whole = self.path.resolve()
        part = whole.with_name(f".{whole.name}.{os.getpid()}")
        part.write_text(text_of(pins), encoding="ascii")
        part.replace(whole)


def pins_in_force(given: str | None, sources: Iterable[str]) -> Pins:
    """For a door that is starting, whose user should hear of a bad file. Raises GateError."""
    pins = Pins.of(given, sources)
    if given is not None:
        pins.require()
    pins.current()
    return pins


def _is_pin(pin: object) -> bool:
    """What a reviewer reads in the file must be what its digest accepts."""
    definition = member(pin, "definition")
    return isinstance(definition, dict) and pin_of(definition) == pin
