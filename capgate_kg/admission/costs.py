"""What an approved call costs. No budget goes uncharged: what no rule can read, a human states."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

from capgate_kg.decision.budgets import Books, Charge, Pot, fits, key_of, pot_of, pot_with
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import Ruling
from capgate_kg.rules import Budget
from capgate_kg.syntax.numbers import EXACT, Number, spell, total

if TYPE_CHECKING:
    from capgate_kg.admission.records import Cost, ToState
    from capgate_kg.admission.votes import Count

_NO_AMOUNT = frozenset(("amount-missing", "amount-invalid", "unit-mismatch"))


def must_state(decision: Decision, *theirs: Decision) -> "list[ToState]":
    """What an approver has to supply. `theirs` is the call as each approver would make it."""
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
    decision: Decision,
    theirs: Sequence[Decision],
    amount: Number | None = None,
    per: str | None = None,
) -> list[Charge]:
    """The caller's budgets and the approvers', each pot once."""
    by_pot: dict[Pot, Charge] = {}
    for holder, budget, named, known in _draws(decision, theirs):
        pot = named or pot_with(budget, holder, key_of(per))
        cost = (amount or 0) if known is None else known
        if pot is not None and (pot not in by_pot or by_pot[pot].amount < cost):
            by_pot[pot] = Charge(budget, pot, cost)
    return list(by_pot.values())


def costs(
    decision: Decision, theirs: Sequence[Decision], count: "Count", books: Books
) -> "list[Cost]":
    """What each pot would hold once the call had run. `theirs` is that of one more approver."""
    others = [ruled for yes in count.standing for ruled in list(yes.ways.values())[:1]]
    anyway = {each.pot for each in approved_charges(decision, others, count.amount, count.per)}
    unknown = {pot for _, _, pot, amount in _draws(decision, [*others, *theirs]) if amount is None}
    found: list[Cost] = []
    for charge in approved_charges(decision, [*others, *theirs], count.amount, count.per):
        budget, pot, amount = charge
        usage, limit = books.usage(budget, pot, decision.request.at), budget.limit
        left = None if limit is None else EXACT.subtract(limit, total((usage.spent, amount)))
        found.append(
            {
                "budget": budget.iri,
                "name": budget.name,
                "holder": pot.holder or None,
                "key": pot.key or None,
                "own": pot not in anyway,
                "unit": budget.unit,
                "amount": None if pot in unknown and count.amount is None else spell(amount),
                "limit": None if limit is None else spell(limit),
                "spent": spell(usage.spent),
                "left_after": None if left is None else spell(left),
                "max_calls": budget.max_calls,
                "calls": usage.calls,
                "over": not fits(charge, usage),
            }
        )
    return found


def has_amount(ruling: Ruling) -> bool:
    return ruling.amount is not None and _NO_AMOUNT.isdisjoint(each[0] for each in ruling.faults)


def _draws(
    decision: Decision, theirs: Sequence[Decision]
) -> Iterator[tuple[str, Budget, Pot | None, Number | None]]:
    """Each budget that pays: its holder, and its pot and amount where the call gives them."""
    rulings = [ruling for each in (decision, *theirs) for ruling in each.rulings]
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
