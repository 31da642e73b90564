"""Lending a role, ending a loan early, and listing the loans."""

from time import time_ns

from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.admission.records import LoanRecord, MayLend
from capgate_kg.admission.suspending import known
from capgate_kg.decision.request import checked_name
from capgate_kg.decision.roster import Roster
from capgate_kg.errors import AlreadyEnded, NotAnApprover, RequestError, UnknownId
from capgate_kg.graph.engine import Engine
from capgate_kg.graph.lending import why_not_lend, why_void
from capgate_kg.ledger import Ledger, audit, loans
from capgate_kg.ledger.details import checked_reason
from capgate_kg.ledger.loans import StoredLoan
from capgate_kg.ledger.suspensions import changing
from capgate_kg.ledger.transaction import Transaction, seq_of, stamp
from capgate_kg.rules import Lendable
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.times import SECOND, describe_duration
from capgate_kg.text import did_you_mean, quoted, shorten


def lend(
    engine: Engine, ledger: Ledger, role: str, to: str, seconds: float, by: str, reason: str
) -> LoanRecord:
    engine.refresh()
    lent, borrower = _role(engine, role), known(engine, to)
    if (lender := engine.authority.principal(checked_name("by", by))) is None:
        raise NotAnApprover(f"the policy has no human named {quoted(by)}")
    if type(seconds) not in (int, float) or not 0 < seconds * SECOND <= lent.longest:
        longest = describe_duration(lent.longest)
        raise RequestError(f"{lent.name} is lent for more than no time, and at most {longest}")
    if not (why := checked_reason(reason)) or not why.strip():
        raise RequestError("a loan needs a reason")
    with changing(ledger) as transaction:
        who = borrower.iri, lender.iri, borrower.name, lender.name
        term = round(seconds * SECOND), transaction.clock.reading
        stored = StoredLoan(transaction.new_id(), lent.iri, *who, why, *term)
        record = _record(engine, transaction, stored)
        if record["void"] is not None:
            raise NotAnApprover(record["void"])
        stored.insert(transaction)
        _log(transaction, "grant", stored, by, why, expires_at=record["expires_at"])
    return record


def revoke(
    engine: Engine | None, ledger: Ledger, loan_id: str, by: str | None, reason: str | None
) -> LoanRecord:
    """With no `by`, it is done by an operator, and needs no policy."""
    reason = checked_reason(reason)
    with changing(ledger) as transaction:
        stored = next((it for it in loans.running(transaction) if it.id == loan_id), None)
        if stored is None:
            first = audit.entry(transaction, seq_of(loan_id)) or {}
            if (first.get("event"), first.get("id")) == ("grant", loan_id):
                raise AlreadyEnded(f"grant {loan_id} has already ended")
            raise UnknownId(f"no grant has the id {quoted(str(loan_id))} in {ledger.name}")
        if engine is not None and by is not None and not _may_end(engine, transaction, stored, by):
            raise NotAnApprover(
                f"{shorten(by)} cannot revoke grant {loan_id}: that takes its lender, its borrower "
                "or a human who may lend the role"
            )
        record = _record(engine, transaction, stored)
        stored.delete(transaction)
        _log(transaction, "grant-revocation", stored, by, reason)
    return {**record, "expires_at": stamp(transaction.clock.wall), "void": "it was revoked"}


def listing(engine: Engine | None, ledger: Ledger) -> list[LoanRecord]:
    """With an engine, the loans to its policy's principals. With none, `void` is not judged."""
    with ledger.reading() as transaction:
        return [
            _record(engine, transaction, each)
            for each in loans.running(transaction)
            if engine is None or _is_ours(engine, each)
        ]


def lendable_by(engine: Engine, roster: Roster | None, name: str) -> list[MayLend]:
    lender = engine.authority.principal(name)
    return [
        {"role": role.iri, "name": role.name, "max_seconds": role.longest / SECOND}
        for role in engine.authority.rules.lendable.values()
        if lender is not None and not why_not_lend(role, lender, roster or Roster(), time_ns())
    ]


def _is_ours(engine: Engine, stored: StoredLoan) -> bool:
    try:
        engine.authority.principal_at(stored.borrower)
    except LookupError:
        return stored.role in engine.authority.rules.lendable
    return True


def _may_end(engine: Engine, transaction: Transaction, stored: StoredLoan, by: str) -> bool:
    human, roster = engine.authority.principal(by), OpenBooks(transaction).roster()
    return human is not None and (
        human.iri in (stored.lender, stored.borrower)
        or any(each["role"] == stored.role for each in lendable_by(engine, roster, by))
    )


def _role(engine: Engine, name: str) -> Lendable:
    name, roles = checked_name("role", name), engine.authority.rules.lendable.values()
    found = [each for each in roles if name in (each.iri, each.name, local_name(each.iri))]
    if len(found) > 1:
        raise RequestError(f"several roles are called {quoted(name)}: give its IRI")
    if not found:
        hint = did_you_mean(name, [each.name for each in roles]) or "it takes cg:grantableBy"
        raise RequestError(f"the policy lets nobody lend a role named {quoted(name)} ({hint})")
    return found[0]


def _record(engine: Engine | None, transaction: Transaction, stored: StoredLoan) -> LoanRecord:
    void, role, lasts = None, None, stored.lasts
    if engine is not None:
        roster, loan = OpenBooks(transaction).roster() or Roster(), stored.loan(transaction)
        void = why_void(engine.authority, loan, roster, time_ns())
        if role := engine.authority.rules.lendable.get(stored.role):
            lasts = min(lasts, role.longest)
    return {
        "id": stored.id,
        "role": stored.role,
        "name": role.name if role else local_name(stored.role),
        "to": stored.to,
        "by": stored.by,
        "reason": stored.reason,
        "granted_at": stamp(stored.given.wall),
        "expires_at": stamp(stored.given.wall + lasts),
        "void": void,
    }


def _log(
    transaction: Transaction,
    event: str,
    stored: StoredLoan,
    by: str | None,
    reason: str | None,
    **more: str,
) -> None:
    more |= {} if by is None else {"approver": by}
    about = {"id": stored.id, "agent": stored.to, "role": stored.role}
    transaction.append_command(event, "grant", reason, **about, **more)
