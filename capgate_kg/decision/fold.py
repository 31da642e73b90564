"""The verdict. Pure: the graph's rows and one request go in, and nothing is written.

The fold notes each fault as a code, the rule behind it and the thing compared. Putting a fault
into words is left to `findings`, for when somebody asks.
"""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from capgate_kg.conditions import Context, read
from capgate_kg.conditions.limits import lowest
from capgate_kg.decision.budgets import Books, Charge, Shortfall, UnknownLimit, fits, pot_of
from capgate_kg.decision.faults import Fault
from capgate_kg.decision.request import Request
from capgate_kg.decision.roster import Roster
from capgate_kg.rules import Budget, Capability, Grant, Principal, Restriction, Standing
from capgate_kg.syntax.numbers import EXACT, Number, as_number, total

Verdict: TypeAlias = Literal["allow", "escalate", "deny"]

SEVERITY: dict[str, int] = {"allow": 0, "escalate": 1, "deny": 2}


class Ruling:
    """The verdict for one principal, with the nearest candidate and the amount it counted."""

    __slots__ = ("amount", "faults", "grant", "standing", "verdict")

    def __init__(
        self,
        verdict: Verdict,
        standing: Standing,
        faults: list[Fault],
        grant: Grant | None = None,
        amount: Number | None = None,
    ) -> None:
        self.verdict = verdict
        self.standing = standing
        self.faults = faults
        self.grant = grant
        self.amount = amount


def fold(chain: Sequence[Standing], request: Request, books: Books) -> tuple[Verdict, list[Ruling]]:
    """Judge the request for the caller and for each one it acts for. The worst verdict stands."""
    verdict: Verdict = "allow"
    rulings = []
    for standing in chain:
        ruling = judge(standing, request, books)
        rulings.append(ruling)
        if verdict == "allow" or ruling.verdict == "deny":
            verdict = ruling.verdict
    return verdict if rulings else "deny", rulings


def fold_with(
    roster: Roster, chain: Sequence[Standing], request: Request, books: Books
) -> tuple[Verdict, list[Ruling]]:
    """As `fold`, but one who is suspended is denied before anything else is looked at."""
    stopped = {
        at: Ruling("deny", link, [("suspended", link.principal, None)])
        for at, link in enumerate(chain)
        if link.principal is not None and roster.suspends(link.principal)
    }
    if not stopped:
        return fold(chain, request, books)
    return "deny", [stopped.get(at) or judge(link, request, books) for at, link in enumerate(chain)]


def judge(standing: Standing, request: Request, books: Books) -> Ruling:
    """The verdict for one principal, as if it acted for nobody."""
    principal = standing.principal
    if principal is None:
        return Ruling("deny", standing, [("unknown-agent", None, None)])
    if principal.dates is not None and not principal.dates.include(request.at):
        return Ruling("deny", standing, [("agent-inactive", principal, None)])
    if principal.must_act_for and request.setting.requester is None:
        return Ruling("deny", standing, [("no-requester", principal, None)])
    if standing.prohibitions and (fired := firing(standing.prohibitions, principal, request)):
        return Ruling("deny", standing, fired)

    nearest, grants = None, standing.grants
    for grant in grants if standing.scopes is None else standing.scopes.select(request):
        capability = grant.capability
        if not (capability.when or capability.dates) or in_scope(capability, principal, request):
            ruling = weigh(grant, standing, principal, request, books)
            if nearest is None or _kinds(ruling) < _kinds(nearest):
                nearest = ruling
            if not ruling.faults:
                break
    if nearest is None:
        fault: Fault = ("out-of-scope", None, None) if grants else ("undeclared", None, None)
        return Ruling("deny", standing, [fault])
    if standing.guardrails and (fired := firing(standing.guardrails, principal, request)):
        return Ruling("escalate", standing, nearest.faults + fired, nearest.grant, nearest.amount)
    return nearest


def in_scope(capability: Capability, principal: Principal, request: Request) -> bool:
    """Whether a capability is a candidate: in date, and with every `cg:when` true."""
    context = Context(request, principal.own, principal.iri)
    for condition in capability.when:
        if condition.test(context) is not True:
            return False
    return capability.dates is None or capability.dates.include(request.at)


def weigh(
    grant: Grant, standing: Standing, principal: Principal, request: Request, books: Books
) -> Ruling:
    """Everything that stands between one candidate and allow."""
    capability = grant.capability
    faults: list[Fault] = []
    if not grant.level_suffices:
        faults.append(("level-too-low", capability, principal.level))
    if grant.missing:
        faults.append(("resource-missing", capability, grant.missing))

    amount = request.amount
    if amount is None or capability.amount_from is not None:
        amount = amount_of(capability, request, faults)
    comparable = amount
    if request.unit is not None or capability.unit_from is not None:
        for unit in sorted(_units(capability, request), key=str):
            if unit is None or not _same_unit(capability, unit):
                faults.append(("unit-mismatch", capability, unit))
                comparable = None
    if comparable is not None:
        limit = capability.limit
        if limit is None and (operand := capability.limit_from) is not None:
            limit = lowest(operand, Context(request, principal.own, principal.iri))
            if limit is None:
                faults.append(("over-limit", capability, UnknownLimit(operand)))
        if limit is not None and comparable > limit:
            faults.append(("over-limit", capability, (comparable, limit)))

    if capability.checks:
        context = Context(request, principal.own, principal.iri)
        for condition in capability.checks:
            if condition.test(context) is not True:
                faults.append(("check-failed", capability, condition))
    if (
        request.args
        and (expected := capability.only_args)
        and not expected.issuperset(request.args)
    ):
        faults.append(("check-failed", capability, request.args.keys() - expected))
    for budget in capability.budgets:
        if fault := _budget_fault(budget, comparable or 0, principal, request, books):
            faults.append(fault)
    if (quorum := capability.quorum) and not faults and quorum != request.setting.quorum:
        faults.append(("needs-approvals", capability, quorum))
    return Ruling("escalate" if faults else "allow", standing, faults, grant, amount)


def _budget_fault(
    budget: Budget, amount: Number, principal: Principal, request: Request, books: Books
) -> Fault | None:
    pot = pot_of(budget, principal.name, request)
    if pot is None:
        return "over-budget", budget, None
    if (operand := budget.limit_from) is not None:
        limit = lowest(operand, Context(request, principal.own, principal.iri))
        if limit is None:
            return "over-budget", budget, UnknownLimit(operand)
        budget = budget._replace(limit=limit)
    charge, usage = Charge(budget, pot, amount), books.usage(budget, pot, request.at)
    if fits(charge, usage):
        return None
    return "over-budget", budget, Shortfall(charge, usage, books.room_at(charge, request.at))


def amount_of(capability: Capability, request: Request, faults: list[Fault]) -> Number | None:
    """The amount that counts. Where one is needed and there is none, a fault says why."""
    path = capability.amount_from
    # Only a bare question gets here with neither: a call about to run always has `args`.
    if path is None or (request.args is None and request.facts is None):
        if request.amount is None and capability.limited:
            faults.append(("amount-missing", capability, None))
        return request.amount
    values = read(path, request)
    if values is None:
        faults.append(("amount-missing", capability, path))
        return None
    terms = []
    for value in values:
        term = as_number(value)
        if term is None or term < 0:
            faults.append(("amount-invalid", capability, value))
            return None
        terms.append(term)
    amount, scale = total(terms), capability.amount_scale
    if scale is not None:
        if (scaled := as_number(EXACT.multiply(amount, scale))) is None:
            faults.append(("amount-invalid", capability, amount))
            return None
        amount = scaled
    return max(amount, request.amount or 0)


def _units(capability: Capability, request: Request) -> set[str | None]:
    """Those that the call names. None stands for one that `cg:unitFrom` fails to give."""
    units: set[str | None] = set() if request.unit is None else {request.unit}
    if capability.unit_from is not None and not (request.args is None and request.facts is None):
        (unit,) = read(capability.unit_from, request) or [None]
        units.add(unit if type(unit) is str else None)
    return units


def _same_unit(capability: Capability, unit: str) -> bool:
    if capability.unit is None:
        return not capability.limited  # A bare 500 proves nothing about 400 of some unit.
    return capability.unit.casefold() == unit.casefold()


def firing(
    restrictions: Sequence[Restriction], principal: Principal, request: Request
) -> list[Fault]:
    """A restriction fires unless a condition is false, so leaving out a value dodges nothing."""
    context = Context(request, principal.own, principal.iri)
    return [
        ("guardrail", restriction, None)
        if restriction.is_guardrail
        else ("prohibited", restriction, None)
        for restriction in restrictions
        if all(each.test(context) is not False for each in restriction.when)
    ]


def _kinds(ruling: Ruling) -> float:
    """A candidate that lacks only its approvers is nearer than one with any other fault."""
    codes = {code for code, _, _ in ruling.faults}
    return 0.5 if "needs-approvals" in codes else len(codes)
