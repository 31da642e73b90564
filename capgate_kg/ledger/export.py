"""The audit log as JSON Lines, or as PROV-O that joins with the authority graph."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pyoxigraph import Literal, NamedNode

from capgate_kg.errors import RequestError
from capgate_kg.ledger import audit
from capgate_kg.ledger.connections import Connections
from capgate_kg.ledger.records import Entry
from capgate_kg.ledger.schema import GENESIS
from capgate_kg.ledger.transaction import encode

_PREFIXES = """\
@prefix audit: <https://w3id.org/capgate/audit#> .
@prefix prov: <http://www.w3.org/ns/prov#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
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
    if format == "jsonl":
        return (
            f"{encode(entry | {'details': kept} if details and kept else entry)}\n"
            for entry, kept in audit.stored(ledger, **filters)
        )
    raise RequestError('the format of an export is "jsonl" or "turtle"')


def _as_turtle(entries: Iterable[Entry], iri_of: IriOf) -> Iterator[str]:
    """Each entry is a `prov:Activity`, named by its hash."""
    yield _PREFIXES
    for entry in entries:
        pairs = " ;\n    ".join(f"{verb} {term}" for verb, term in _described(entry, iri_of))
        yield f"\n{_by_hash(entry['hash'])} a prov:Activity ;\n    {pairs} .\n"


def _described(entry: Entry, iri_of: IriOf) -> Iterator[tuple[str, object]]:
    yield "audit:seq", int(entry["seq"])
    yield "prov:endedAtTime", f"{_text(entry['at'])}^^xsd:dateTime"
    if entry["previous"] != GENESIS:
        yield "audit:previous", _by_hash(entry["previous"])
    if "policy" in entry:
        yield "prov:used", NamedNode(f"urn:{entry['policy']}")
    for key, name in _TEXTS.items():
        if isinstance(text := entry.get(key), str):
            yield f"audit:{name}", _text(text)
    if "amount" in entry:
        yield "audit:amount", _decimal(entry["amount"])
    actor = entry["agent"] if entry["event"] == "admit" else entry.get("approver")
    # Somebody who was only asked has done nothing.
    if actor and entry["event"] != "asked" and (iri := iri_of(actor)):
        yield "prov:wasAssociatedWith", NamedNode(iri)
    if "grant" in entry:
        yield "audit:grant", NamedNode(entry["grant"])
    for finding in entry.get("findings", ()):
        rule = f" ; audit:rule {NamedNode(finding['rule'])}" if finding["rule"] else ""
        yield "audit:finding", f"[ audit:code {_text(finding['code'])}{rule} ]"
    for charge in entry.get("charges", ()):
        budget, amount = NamedNode(charge["budget"]), _decimal(charge["amount"])
        yield "audit:charge", f"[ audit:chargedTo {budget} ; audit:amount {amount} ]"
    for path, values in entry.get("values", {}).items():
        listed = "".join(f" ; prov:value {_text(value)}" for value in values)
        yield "audit:read", f"[ audit:path {_text(path)}{listed} ]"


def _by_hash(digest: str) -> NamedNode:
    return NamedNode(f"urn:sha256:{digest}")


def _decimal(amount: str) -> str:
    return f"{_text(amount)}^^xsd:decimal"


def _text(text: str) -> Literal:
    return Literal(text.encode("utf-8", "backslashreplace").decode())  # RDF has no surrogates.
