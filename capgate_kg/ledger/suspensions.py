"""Suspensions. They need no policy, so a broken one cannot keep anybody from being stopped."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import TYPE_CHECKING, NamedTuple

from capgate_kg.decision.request import checked_name
from capgate_kg.decision.roster import REMEMBERED_SECONDS
from capgate_kg.errors import AlreadyEnded
from capgate_kg.ledger.details import checked_reason
from capgate_kg.ledger.records import Suspension
from capgate_kg.ledger.transaction import Transaction, encode, stamp
from capgate_kg.text import did_you_mean, quoted

if TYPE_CHECKING:
    from capgate_kg.ledger.connections import Connections


class SuspensionRow(NamedTuple):
    seq: int
    iri: str | None  # Where it was known, so that a new name does not lift the suspension.
    record: Suspension


@contextmanager
def changing(ledger: "Connections") -> Iterator[Transaction]:
    """A write to the roster. Once the block has ended, every gate goes by it."""
    with ledger.writing() as transaction:
        yield transaction
    sleep(REMEMBERED_SECONDS)


def standing(transaction: Transaction) -> list[SuspensionRow]:
    """Oldest first."""
    if not transaction.has_suspensions:
        return []
    rows = transaction.query("SELECT seq, record FROM capgate_suspensions ORDER BY seq")
    return [SuspensionRow(seq, *json.loads(record)) for seq, record in rows]


def listing(ledger: "Connections") -> list[Suspension]:
    with ledger.reading() as transaction:
        return [each.record for each in standing(transaction)]


def suspend(
    transaction: Transaction, name: str, by: str | None, reason: str | None, iri: str | None = None
) -> Suspension:
    """If they are suspended already, that suspension stands."""
    name, reason = checked_name("name", name), checked_reason(reason)
    if found := _of(transaction, name, None):
        return found[0].record
    _log(transaction, "suspension", "suspend", name, by, reason)
    when = stamp(transaction.clock.wall)
    record: Suspension = {"name": name, "by": by, "reason": reason, "suspended_at": when}
    row = transaction.seq, encode([iri, record])
    transaction.execute("INSERT INTO capgate_suspensions VALUES (?, ?)", row)
    return record


def resume(
    transaction: Transaction, name: str, by: str | None, reason: str | None, iri: str | None = None
) -> Suspension:
    """Gives the suspension that has ended."""
    name, reason = checked_name("name", name), checked_reason(reason)
    if not (found := _of(transaction, name, iri)):
        hint = did_you_mean(name, [each.record["name"] for each in standing(transaction)])
        raise AlreadyEnded(f"{quoted(name)} is not suspended{f' ({hint})' if hint else ''}")
    _log(transaction, "resumption", "resume", name, by, reason)
    for each in found:
        transaction.execute("DELETE FROM capgate_suspensions WHERE seq = ?", (each.seq,))
    return found[0].record


def erase_reason(transaction: Transaction, seq: int) -> None:
    for each in standing(transaction):
        if each.seq == seq:
            bare = encode([each.iri, {**each.record, "reason": None}])
            transaction.execute(
                "UPDATE capgate_suspensions SET record = ? WHERE seq = ?", (bare, seq)
            )


def _of(transaction: Transaction, name: str, iri: str | None) -> list[SuspensionRow]:
    stored = standing(transaction)
    return [each for each in stored if each.record["name"] == name or (iri and each.iri == iri)]


def _log(
    transaction: Transaction,
    event: str,
    command: str,
    name: str,
    by: str | None,
    reason: str | None,
) -> None:
    who = {} if by is None else {"approver": checked_name("by", by)}
    transaction.append_command(event, command, reason, agent=name, **who)
