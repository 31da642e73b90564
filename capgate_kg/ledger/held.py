"""Held calls. One is open, and has an expiry, while it can still bear on an admit."""

import json
from collections.abc import Mapping
from decimal import Decimal
from itertools import starmap
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from capgate_kg.decision.request import Request
from capgate_kg.ledger.clock import Clock, Reading
from capgate_kg.ledger.database import Parameters
from capgate_kg.ledger.transaction import Transaction, encode, seq_of
from capgate_kg.rules import ALONE, Quorum
from capgate_kg.syntax.times import SECOND

HeldStatus: TypeAlias = Literal[
    "held", "approved", "rejected", "used", "expired", "allowed", "denied"
]

OpenStatus: TypeAlias = Literal["held", "approved"]

TRANSITIONS: Mapping[str, tuple[HeldStatus, ...]] = {
    "held": ("approved", "rejected", "allowed", "denied", "expired"),
    "approved": ("used", "held", "approved", "rejected", "allowed", "denied", "expired"),
}
"""What each status can become. The others are final, and keep no arguments."""

PADDING = " " * 4096
"""SQLite wipes the overflow pages of a deleted row, but can leave copies of a row's first page
behind when it rebalances a tree. Blanks fill that page."""

_SUBJECT = ("id", "agent", "capability", "acting_for", "target", "amount", "unit", "call")
_LATEST = 2**63 - 1
_CLOCK_SLACK = 60 * SECOND
_parsed = json.JSONDecoder(parse_float=Decimal).decode


class Vote(NamedTuple):
    """One human's answer."""

    kind: Literal["approval", "asked", "rejection"]
    approver: str
    iri: str | None  # The approver's. Format 1 did not keep it.
    reason: str | None
    given: Reading
    lasts: int
    amount: str | None = None  # What an approver stated, since the call did not say.
    per: str | None = None
    graph_read: list[str] | None = None  # Digests of what the approver's rules read, if known.
    needed: int = 1  # How many yeses the call needed then.

    def is_in_date(self, clock: Clock) -> bool:
        """An approval must be so by every clock. A rejection stands until it is surely over."""
        if self.kind == "rejection":
            return clock.now < clock.end_of(self.given.now, self.lasts)
        return time_left(clock, self.given, self.lasts) > 0


class Body(NamedTuple):
    """What is erased when a call ends."""

    request: Request  # With its credentials masked.
    findings: list[dict[str, Any]]
    # Only if something was masked: the policy that held the real call, and who could make it.
    policy: str | None
    able: dict[str, list[Quorum]]  # With what each one's yes counts toward.
    graph_read: list[str]  # Digests of what the caller's rules read.


class HeldCall(NamedTuple):
    seq: int
    status: HeldStatus
    expires: int | None
    digest: str  # By which an admit finds it.
    owner: str  # Ties it to a policy: the IRI of its agent, or else of a capability, or a digest.
    subject: dict[str, str]  # What each audit entry about it starts with.
    facts_read: list[str]
    held_at: str
    votes: list[Vote]
    last_admit: int

    @property
    def id(self) -> str:
        return self.subject["id"]

    def body(self, transaction: Transaction) -> Body:
        return body_of(transaction, self.seq)

    def as_of(self, clock: Clock) -> Self:
        """What it is by now, whether or not a writer has come to close it."""
        if self.status == "rejected":
            vote = self.votes[-1]
            end = clock.end_of(vote.given.now, vote.lasts)
            return self._replace(expires=end if vote.is_in_date(clock) else None)
        if self.expires is not None and self.expires <= clock.now:
            return self._replace(status="expired", expires=None)
        return self

    def moved(self, transaction: Transaction, status: HeldStatus, lasts: int | None = None) -> Self:
        """Take a new status, for so long. With no time, the call is closed."""
        if status not in TRANSITIONS[self.status]:
            raise ValueError(f"a call that is {self.status} cannot become {status}")
        if status not in TRANSITIONS:
            transaction.execute("DELETE FROM capgate_arguments WHERE seq = ?", (self.seq,))
            transaction.erased = True
        expires = None if lasts is None else expiry(transaction, lasts)
        return self._replace(status=status, expires=expires).saved(transaction)

    def saved(self, transaction: Transaction) -> Self:
        transaction.execute(
            "UPDATE capgate_requests SET status = ?, expires = ?, call = ?, owner = ?, record = ?, "
            "changed = ? WHERE seq = ?",
            (*self._columns(), transaction.seq, self.seq),
        )
        return self

    def insert(self, transaction: Transaction, body: str) -> None:
        names = (encode(self.subject.get(key)) for key in ("agent", "acting_for", "capability"))
        transaction.execute(
            "INSERT INTO capgate_requests (status, expires, call, owner, record, seq, agent, "
            "acting_for, capability, size) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (*self._columns(), self.seq, *names, len(body)),
        )
        transaction.execute(
            "INSERT INTO capgate_arguments VALUES (?, ?)", (self.seq, PADDING + body)
        )

    def _columns(self) -> Parameters:
        record = encode([self.subject, self.facts_read, self.held_at, self.votes, self.last_admit])
        return self.status, self.expires, self.digest, encode(self.owner), record


def time_left(clock: Clock, given: Reading, lasts: int) -> int:
    """Of something that widens authority, by whichever clock leaves it the least."""
    age = clock.wall - given.wall
    return lasts - max(age, clock.surely_since(given)) if age >= -_CLOCK_SLACK else 0


def subject_of(entry: Mapping[str, Any]) -> dict[str, str]:
    """The fields that say which call an entry is about."""
    return {key: entry[key] for key in _SUBJECT if key in entry}


def expiry(transaction: Transaction, lasts: int) -> int:
    return min(transaction.now + lasts, _LATEST)


def by_id(transaction: Transaction, call_id: str) -> HeldCall | None:
    found = by_seq(transaction, seq_of(call_id))
    return found if found is not None and found.id == call_id else None


def by_seq(transaction: Transaction, seq: int) -> HeldCall | None:
    found = _select(transaction, "seq = ?", (seq,))
    return found[0].as_of(transaction.clock) if found else None


def body_of(transaction: Transaction, seq: int) -> Body:
    """That of an open call. The request's time is now."""
    rows = transaction.query("SELECT body FROM capgate_arguments WHERE seq = ?", (seq,))
    stored = _parsed(rows[0][0].removeprefix(PADDING))
    fields = stored["request"]
    # These were checked once. A second check that failed would block everybody's inbox.
    args, facts = fields.pop("args"), fields.pop("facts", None)
    request = Request(**fields)
    request.args, request.facts = args, facts
    ways, graph_read = stored.get("ways", {}), stored.get("graph_read", [])
    able = {name: [*starmap(Quorum, ways.get(name, [ALONE]))] for name in stored.get("able", ())}
    return Body(request, stored["findings"], stored.get("policy"), able, graph_read)


def open_for(transaction: Transaction, digests: tuple[str, str]) -> list[HeldCall]:
    # A clock that was set back can bring a closed rejection into force again.
    if transaction.next_expiry is None and not transaction.clock.setbacks:
        return []
    where = "status IN ('held', 'approved', 'rejected') AND call IN (?, ?)"
    found = (each.as_of(transaction.clock) for each in _select(transaction, where, digests))
    return [each for each in found if each.expires is not None]


def void_approvals(transaction: Transaction) -> None:
    """End every unused approval, and take the yeses off the calls that wait for more."""
    transaction.execute(
        "UPDATE capgate_requests SET expires = 1 WHERE expires IS NOT NULL AND status = 'approved'"
    )
    for call in _select(transaction, "status = 'held' AND expires IS NOT NULL", ()):
        if call.votes:
            call._replace(votes=[]).saved(transaction)


def any_overdue(transaction: Transaction) -> bool:
    return transaction.next_expiry is not None and transaction.next_expiry <= transaction.now


def expire(transaction: Transaction) -> None:
    """Close the calls whose time is up, and erase their arguments. Only writers do."""
    if any_overdue(transaction):
        for call in _select(transaction, "expires <= ?", (transaction.now,)):
            transaction.append("expiry", {**call.subject, "was": call.status})
            if call.status == "rejected":
                call._replace(expires=None).saved(transaction)
            else:
                call.moved(transaction, "expired")


def _select(transaction: Transaction, where: str, parameters: Parameters) -> list[HeldCall]:
    sql = f"SELECT seq, status, expires, call, owner, record FROM capgate_requests WHERE {where}"
    calls = []
    for seq, status, expires, digest, owner, record in sorted(transaction.query(sql, parameters)):
        subject, facts_read, held_at, stored, last_admit = json.loads(record)
        votes = [vote._replace(given=Reading(*vote.given)) for vote in starmap(Vote, stored)]
        columns = seq, status, expires, digest, json.loads(owner)
        calls.append(HeldCall(*columns, subject, facts_read, held_at, votes, last_admit))
    return calls
