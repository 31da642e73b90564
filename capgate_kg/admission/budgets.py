"""What each pot holds, and giving back the charges of a call that never ran."""

from decimal import Decimal
from functools import partial
from time import time_ns
from typing import cast

from pyoxigraph import QuerySolutions

from capgate_kg.admission.records import Meter, Release
from capgate_kg.admission.sessions.writing import allowed_call, note_release
from capgate_kg.decision.budgets import Usage
from capgate_kg.decision.phrases import describe_budget, describe_limit
from capgate_kg.errors import AlreadyEnded, RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.spending import Spending, StoredPot
from capgate_kg.ledger.transaction import stamp
from capgate_kg.policy.vocabulary import CG
from capgate_kg.rules import Budget
from capgate_kg.syntax.numbers import EXACT, spell
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import quoted

_DRAWN_ON = f"SELECT DISTINCT ?budget WHERE {{ ?capability <{CG}budget> ?budget }}"


def meters(engine: Engine, ledger: Ledger, agent: str | None) -> list[Meter]:
    found = []
    for iri, holders in sorted(_holders_by_budget(engine, agent).items()):
        budget = engine.authority.rules.budget(iri)
        in_use = []
        with ledger.reading() as transaction:
            spending = Spending(transaction)
            for pot in sorted(spending.pots(budget), key=lambda pot: (pot.holder, pot.key)):
                is_known = not pot.holder or engine.authority.principal(pot.holder) is not None
                if is_known and _counts(pot, budget, holders):
                    usage = spending.usage_of(budget, pot.ids)
                    returns = spending.first_time(budget, pot.ids, partial(_roomier, budget, usage))
                    room_at = None if returns is None else stamp(returns)
                    in_use.append(_meter(budget, pot, usage, room_at))
        found += in_use or [_meter(budget, StoredPot((), "", ""), Usage(0, 0), None)]
    return found


def _roomier(budget: Budget, now: Usage, later: Usage) -> bool:
    """Whether a pot would have room under each of its bounds, and more than it has now."""
    limit, calls = budget.limit, budget.max_calls
    if budget.limit_from is not None:  # Each call brings its own limit, so no time is sure.
        return False
    if (limit is not None and later.spent >= limit) or (calls is not None and later.calls >= calls):
        return False
    return (limit is not None and later.spent < now.spent) or (
        calls is not None and later.calls < now.calls
    )


def _holders_by_budget(engine: Engine, agent: str | None) -> dict[str, set[str]]:
    """Each budget to show, and whose pots. No names means everybody's."""
    authority = engine.authority_at(time_ns(), engine.books)
    if agent is None:
        rows = cast(QuerySolutions, engine.policy.store.query(_DRAWN_ON))
        return {row[0].value: set() for row in rows}
    principal = authority.principal(agent)
    if principal is None:
        raise RequestError(f"the policy has no principal named {quoted(agent)}")
    holders: dict[str, set[str]] = {}
    while principal is not None:
        for capability in authority.capabilities_of(principal):
            for budget in authority.rules.capability(capability).budgets:
                holders.setdefault(budget.iri, set()).add(principal.name)
        principal = authority.principal_at(principal.acts_for) if principal.acts_for else None
    return holders


def _counts(pot: StoredPot, budget: Budget, holders: set[str]) -> bool:
    """Whether calls still draw on a pot, which may date from before an edit."""
    if budget.shared == bool(pot.holder) or (pot.key and budget.per is None):
        return False
    return budget.shared or not holders or pot.holder in holders


def _meter(budget: Budget, pot: StoredPot, usage: Usage, room_at: str | None) -> Meter:
    limit, calls = budget.limit, budget.max_calls
    return {
        "budget": budget.iri,
        "name": budget.name,
        "terms": describe_budget(budget),
        "shared": budget.shared,
        "holder": pot.holder or None,
        "per": budget.per.text if budget.per else None,
        "key": pot.key if budget.per and pot.ids else None,
        "window_seconds": budget.window and budget.window / SECOND,
        "unit": budget.unit,
        "limit": None if limit is None else spell(limit),
        "limit_from": budget.limit_from and describe_limit(budget),
        "spent": spell(usage.spent),
        "left": None if limit is None else spell(EXACT.subtract(limit, min(limit, usage.spent))),
        "max_calls": calls,
        "calls": usage.calls,
        "calls_left": None if calls is None else max(calls - usage.calls, 0),
        "room_at": room_at,
    }


def release(ledger: Ledger, call_id: str, engine: Engine | None) -> Release:
    """With no engine, any policy's call is released, and logged under the one that admitted it."""
    admit = allowed_call(ledger, call_id, engine)
    policy = admit["policy"] if engine is None else engine.policy.digest
    released = cast(Release, {**held.subject_of(admit), "charges": admit.get("charges", [])})
    with ledger.writing() as transaction:
        held.expire(transaction)
        spending = Spending(transaction)
        if spending.mark_released(admit["seq"]):
            for charge in released["charges"]:
                spending.release(charge["pot"], int(admit["clock"]), Decimal(charge["amount"]))
            transaction.append("release", {**released, "policy": policy})
            note_release(transaction, ledger, admit["seq"])
            return released
    raise AlreadyEnded(f"call {call_id} was already released")
