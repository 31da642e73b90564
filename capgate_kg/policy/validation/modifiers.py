"""Properties that mean something only beside another, and the times that a zone is for."""

from collections.abc import Iterator
from datetime import UTC, tzinfo

from capgate_kg.conditions.kinds import KINDS
from capgate_kg.policy.validation.literals import is_text, is_time
from capgate_kg.policy.validation.ontology import COMBINATORS
from capgate_kg.policy.validation.parsed import Fault, Parsed
from capgate_kg.policy.validation.stances import operands
from capgate_kg.syntax.local_times import read_time, zone_named

_NEEDS = {
    **{
        modifier: tuple(name for name, kind in KINDS.items() if kind.modifier == modifier)
        for modifier in ("ignoreCase", "zone")
    },
    "during": ("zone",),
    "amountScale": ("amountFrom",),
    "unitFrom": ("unit",),
    "grantableBy": ("maxDuration",),
    "maxDuration": ("grantableBy",),
}
_ZONE = 'add a zone beside it, such as cg:zone "Europe/Berlin"'


def faults(graph: Parsed) -> Iterator[Fault]:
    for key, partners in _NEEDS.items():
        for node in graph.subjects.get(key, ()):
            if not graph.has(node, *partners):
                needed = " or ".join(f"cg:{each}" for each in partners)
                hint = _ZONE if key == "during" else "put the two on the same node, or remove this"
                yield Fault(f"this needs {needed} beside it", node, key, None, hint)
    for node in graph.subjects.get("ifAbsent", ()):
        if graph.has(node, *COMBINATORS) and not graph.has(node, "about"):
            message = "on a combinator, only the focus of a cg:about can be absent"
            yield Fault(message, node, "ifAbsent", None, "put it beside the selector")
    yield from _times(graph)


def _times(graph: Parsed) -> Iterator[Fault]:
    for key in (name for name, kind in KINDS.items() if kind.takes == "times"):
        for node in graph.subjects.get(key, ()):
            try:
                zone = next(map(zone_named, graph.texts(node, "zone")), None)
            except ValueError:
                continue  # It is reported elsewhere.
            for value in operands(graph, node, key):
                text = str(value) if is_text(value) or is_time(value) else ""
                if problem := _unreadable(text, zone):
                    hint = 'write a time as "2030-01-01T09:00:00+01:00", or a date as "2030-01-01"'
                    lacks_zone = zone is None and not _unreadable(text, UTC)
                    yield Fault(problem, node, key, value, _ZONE if lacks_zone else hint)


def _unreadable(text: str, zone: tzinfo | None) -> str | None:
    try:
        read_time(text, zone)
    except (ValueError, OverflowError) as error:
        return str(error)
    return None
