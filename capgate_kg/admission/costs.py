"""What an approved call costs. No budget goes uncharged: what no rule can read, a human states."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from capgate_kg.decision.budgets import Charge, Pot, key_of, pot_of, pot_with
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import Ruling
from capgate_kg.rules import Budget
from capgate_kg.syntax.numbers import Number

if TYPE_CHECKING:
    from capgate_kg.admission.records import ToState

_NO_AMOUNT = frozenset(("amount-missing", "amount-invalid", "unit-mismatch"))


def must_state(decision: Decision, theirs: Decision | None = None) -> "list[ToState]":
    """What an approver has to supply. `theirs` is the call as that approver would make it."""
    lacking: dict[tuple[Literal["amount", "per"], str | None], set[str]] = {}
    for _, budget, pot, amount in _draws(decision, theirs):
        if amount is None and budget.limited:
            lacking.setdefault(("amount", budget.unit), set()).add(budget.name)
        if pot is None and budget.per is not None:
            lacking.setdefault(("per", budget.per.text), set()).add(budget.name)
    return [
        {"name": name, "budgets": sorted(budgets), "counted_in": counted_in}
        for (name, counted_in), budgets in lacking.items()
    ]


def why_uncharged(lacking: "Sequence[ToState]", amount: object, per: object) -> str | None:
    """What is wrong with approving a call on these statements, if anything is."""
    faults = []
    for name, stated, what in (("amount", amount, "an amount"), ("per", per, "a value at cg:per")):
        wanted = [each for each in lacking if each["name"] == name]
        budgets = ", ".join(budget for each in wanted for budget in each["budgets"])
        if len({(each["counted_in"] or "").casefold() for each in wanted}) > 1:
            faults.append(f"{budgets} each need {what} of their own, which the call must give")
        elif wanted and stated is None:
            how = wanted[0]["counted_in"]
            what += f" {'in' if name == 'amount' else 'of'} {how}" if how else ""
            faults.append(f'{budgets} cannot be charged without {what}: state it as "{name}"')
    return "; ".join(faults) or None


def approved_charges(
    decision: Decision, theirs: Decision, amount: Number | None = None, per: str | None = None
) -> list[Charge]:
    """The caller's budgets and the approver's, each pot once."""
    by_pot: dict[Pot, Charge] = {}
    for holder, budget, named, known in _draws(decision, theirs):
        pot = named or pot_with(budget, holder, key_of(per))
        cost = (amount or 0) if known is None else known
        if pot is not None and (pot not in by_pot or by_pot[pot].amount < cost):
            by_pot[pot] = Charge(budget, pot, cost)
    return list(by_pot.values())


def has_amount(ruling: Ruling) -> bool:
    return ruling.amount is not None and _NO_AMOUNT.isdisjoint(each[0] for each in ruling.faults)


def _draws(
    decision: Decision, theirs: Decision | None
) -> Iterator[tuple[str, Budget, Pot | None, Number | None]]:
    """Each budget that pays: its holder, and its pot and amount where the call gives them."""
    rulings = [*decision.rulings, *(theirs.rulings if theirs is not None else ())]
    # An amount that one rule read from the call stands in for another. The caller's word does not.
    read = [
        (each.grant.capability.unit or decision.request.unit, each.amount or 0)
        for each in rulings
        if each.grant and each.grant.capability.amount_from and has_amount(each)
    ]
    for ruling in rulings:
        for budget in ruling.grant.capability.budgets if ruling.grant else ():
            unit, holder = (budget.unit or "").casefold(), ruling.standing.name
            alike = (amount for its, amount in read if its is None or its.casefold() == unit)
            amount = ruling.amount if has_amount(ruling) else max(alike, default=None)
            yield holder, budget, pot_of(budget, holder, decision.request), amount
