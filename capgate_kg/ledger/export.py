"""The audit log as JSON Lines, as CSV, or as PROV-O that joins with the authority graph."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyoxigraph import NamedNode

from capgate_kg.errors import RequestError
from capgate_kg.ledger import audit
from capgate_kg.ledger.connections import Connections
from capgate_kg.ledger.records import Entry
from capgate_kg.ledger.schema import GENESIS
from capgate_kg.ledger.spreadsheet import as_csv
from capgate_kg.ledger.transaction import encode
from capgate_kg.policy.turtle import (
    STANDARD_PREFIXES,
    Properties,
    declarations,
    described,
    to_turtle,
    typed,
)

_AUDIT, _PROV = "https://w3id.org/capgate/audit#", STANDARD_PREFIXES["prov"]
_PREFIXES = {"audit": _AUDIT, "prov": _PROV, "xsd": STANDARD_PREFIXES["xsd"]}
# No property may share its name with one of cg:, or a policy's loader takes it for a misspelling.
_TEXTS = {
    **{key: key for key in ("event", "id", "agent", "capability", "decision", "status", "call")},
    "acting_for": "actingFor",
    "unit": "amountUnit",
    "approver": "approver",
    "reason": "reason",
    "target": "ranAt",
}

IriOf = Callable[[str], str | None]


def export(
    ledger: Connections, format: str, iri_of: IriOf, *, details: bool = False, **filters: Any
) -> Iterator[str]:
    """The log from its start, in pieces of text. `iri_of` finds a principal by its name.

    A line of JSON is what was hashed, so its details come only on request, in a field of their own.
    """
    if format == "turtle":
        return _as_turtle(audit.entries(ledger, **filters), iri_of)
    if format == "csv":
        return as_csv(audit.entries(ledger, **filters))
    if format == "jsonl":
        return (
            f"{encode(entry | {'details': kept} if details and kept else entry)}\n"
            for entry, kept in audit.stored(ledger, **filters)
        )
    raise RequestError('the format of an export is "jsonl", "csv" or "turtle"')


def _as_turtle(entries: Iterable[Entry], iri_of: IriOf) -> Iterator[str]:
    """Each entry is a `prov:Activity`, named by its hash."""
    yield declarations(_PREFIXES)
    for entry in entries:
        triples = described(_by_hash(entry["hash"]), _properties(entry, iri_of), _AUDIT)
        yield "\n" + to_turtle(triples, _PREFIXES, declared=True)


def _properties(entry: Entry, iri_of: IriOf) -> Properties:
    actor = entry["agent"] if entry["event"] == "admit" else entry.get("approver")
    is_actor = actor and entry["event"] != "asked"  # Somebody who was only asked has done nothing.
    return {
        "a": NamedNode(f"{_PROV}Activity"),
        "seq": int(entry["seq"]),
        f"{_PROV}endedAtTime": typed(entry["at"], "dateTime"),
        "previous": None if entry["previous"] == GENESIS else _by_hash(entry["previous"]),
        f"{_PROV}used": _node(f"urn:{entry['policy']}" if "policy" in entry else None),
        **{name: _text(entry.get(key)) for key, name in _TEXTS.items()},
        "amount": typed(entry["amount"], "decimal") if "amount" in entry else None,
        f"{_PROV}wasAssociatedWith": _node(iri_of(actor) if actor and is_actor else None),
        "grant": _node(entry.get("grant")),
        "finding": [
            {"code": each["code"], "rule": _node(each["rule"])}
            for each in entry.get("findings", ())
        ],
        "charge": [
            {"chargedTo": _node(each["budget"]), "amount": typed(each["amount"], "decimal")}
            for each in entry.get("charges", ())
        ],
        "read": [
            {"path": _text(path), f"{_PROV}value": list(map(_text, values))}
            for path, values in entry.get("values", {}).items()
        ],
    }


def _by_hash(digest: str) -> NamedNode:
    return NamedNode(f"urn:sha256:{digest}")


def _node(iri: str | None) -> NamedNode | None:
    return NamedNode(iri) if iri else None


def _text(text: object) -> str | None:
    """RDF has no surrogates."""
    return text.encode("utf-8", "backslashreplace").decode() if isinstance(text, str) else None
