"""What stands in the way where no addition to the policy would help."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from capgate_kg.conditions import Context, read
from capgate_kg.conditions.condition import Condition
from capgate_kg.conditions.reads import Reads, of_test
from capgate_kg.conditions.tree import REQUESTER
from capgate_kg.conditions.wording import describe_operands
from capgate_kg.decision.budgets import Shortfall, UnknownLimit
from capgate_kg.decision.fault_words import context_of, findings_of
from capgate_kg.decision.faults import Fault
from capgate_kg.decision.fold import Ruling
from capgate_kg.decision.phrases import describe_limit, describe_quorum, quantity
from capgate_kg.decision.request import Request
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.sparql import select
from capgate_kg.questions.definitions import describe_recall, entities_in, recalls_in
from capgate_kg.questions.remedy.retries import Change
from capgate_kg.questions.words import title_of
from capgate_kg.rules import Budget, Capability, Quorum, Restriction
from capgate_kg.syntax.numbers import Number, total
from capgate_kg.syntax.paths import EACH, Path
from capgate_kg.text import nearest_name, quoted, shorten

FINAL = ("unknown-agent", "agent-inactive", "no-requester", "prohibited", "needs-approvals")
"""The faults that no grant gets past, or should."""

_MAX_QUOTED = 160  # Of a rule's words. The findings have them in full.
_LEAST_LIKENESS = 0.8  # One wrong letter in five.


def misspelling(authority: Authority, rulings: Sequence[Ruling], request: Request) -> Change | None:
    """The name that was probably meant, if no rule knows this one. The caller's come first."""
    name, standing, rules = request.capability, rulings[0].standing, authority.rules
    if (principal := standing.principal) is None or standing.grants:
        return None
    if any(name in rules.capability(iri).covers for iri in rules.all_names.find(name)):
        return None
    held = list(map(rules.capability, authority.capabilities_of(principal)))
    names = {each for rule in held for each in rule.covers if "*" not in each}
    own = [each for rule in held if rule.name == name for each in sorted(rule.covers & names)]
    known = {pattern.value for _, pattern in select(authority.store, "covers")}
    meant = own[0] if own else _slip_for(name, names) or _slip_for(name, known)
    if meant is None:
        return None
    text = f"call {quoted(meant)}: no capability names {quoted(name)}"
    return _obstacle(text, "undeclared", None, principal.name)


def _slip_for(name: str, known: set[str]) -> str | None:
    nearest = nearest_name(name, (each for each in known if "*" not in each))
    return nearest if nearest and _likeness(name, nearest) >= _LEAST_LIKENESS else None


def _likeness(one: str, other: str) -> float:
    ours, theirs = (re.sub(r"[\W_]", "", each[:200].casefold()) for each in (one, other))
    is_shuffled = sorted(ours) == sorted(theirs)
    return 1 if is_shuffled else SequenceMatcher(None, ours, theirs).ratio()


def obstacles(ruling: Ruling, request: Request, nearest: Ruling | None = None) -> Iterator[Change]:
    """For each fault of a ruling, what would have to change.

    `nearest` is the call under the capability that would serve best, if it were held.
    """
    for fault in ruling.faults:
        code, rule, _ = fault
        for text in _steps(fault, ruling, request, nearest):
            yield _obstacle(text, code, rule.iri if rule else None, ruling.standing.name)


def _obstacle(text: str, code: str, rule: str | None, principal: str) -> Change:
    return {"kind": "obstacle", "text": text, "code": code, "rule": rule, "principal": principal}


def in_brief(rule: Capability) -> str:
    limit = describe_limit(rule)
    return shorten(rule.name) + (f" (up to {limit} a call)" if limit else "")


def _steps(fault: Fault, ruling: Ruling, request: Request, nearest: Ruling | None) -> list[str]:
    code, rule, compared = fault
    who, context = shorten(ruling.standing.name), context_of(ruling.standing, request)
    model = nearest.grant.capability if nearest and nearest.grant else None
    if code == "unknown-agent":
        return [f"check the name {quoted(ruling.standing.name)}, or declare that principal"]
    if code == "agent-inactive":
        return [f"change cg:validFrom or cg:validUntil of {who}"]
    if code == "suspended":
        return [f"end the suspension of {who}, with capgate-kg resume"]
    if isinstance(compared, Quorum):
        return [f"hold the call with admit, and get {describe_quorum(compared)}"]
    if code == "no-requester":
        return [f"name the human whom the call is for in acting_for, or give {who} a cg:actsFor"]
    if isinstance(rule, Restriction):
        return [*_lacking(rule.reads, context, calls=False), _restriction(rule)]
    if code == "undeclared" and model and "*" not in request.capability:
        return [f"give {who} a capability such as {in_brief(model)}, and meet its terms"]
    if isinstance(compared, Shortfall):
        spent = total((compared.usage.spent, compared.charge.amount))
        return [_budget(compared.charge.budget, spent, compared.usage.calls + 1)]
    if isinstance(compared, UnknownLimit):
        reads, place = of_test(compared.operand), describe_operands(compared.operand)[0]
        where = "add a number to the data as" if reads.links else "make sure of a number at"
        return list(_lacking(reads, context)) or [f"{where} {place}, which is the limit"]
    unmet = [compared] if isinstance(compared, Condition) else []
    if code == "out-of-scope" and model:
        unmet = [each for each in model.when if each.test(context) is not True]
    if unmet:
        return [step for each in unmet for step in _meeting(each, context)]
    findings = findings_of(Ruling(ruling.verdict, ruling.standing, [fault]), request)
    return [f"clear this: {shorten(each.message, _MAX_QUOTED)}" for each in findings]


def _meeting(condition: Condition, context: Context) -> list[str]:
    rule = shorten(condition.describe(), _MAX_QUOTED)
    reads, opening = condition.reads, "change the call so"
    if reads.history:
        opening = "make sure"
    elif reads.graph:
        opening = "change the call or the data so"
    elif any(path.root == "now" for path in reads.paths):
        opening = "make the call at a time such"
    # Of several recalls, the rule may want one to stay empty.
    lacking = _lacking(reads, context, calls=len(recalls_in(reads)) == 1)
    return list(lacking) or [f"{opening} that {rule}"]


def _lacking(reads: Reads, context: Context, calls: bool = True) -> Iterator[str]:
    """How to supply what a rule reads and cannot find: a session, an earlier call or a node."""
    has_session = context.setting.history is not None
    if reads.history and not has_session:
        yield "make the call in a session, since the rule reads what came before it"
    for name, recall in recalls_in(reads).items() if calls else ():
        every = Path(f"$.earlier.{name}[*]", "earlier", (name, EACH), True, recall)
        if not read(every, context):
            yield f"first call {shorten(describe_recall(recall), _MAX_QUOTED)}"
    for entity in entities_in(reads):
        try:
            if entity.path.root != "focus" and context.resolve(entity) is None:
                yield f"give {shorten(entity.path.text)}, which names {shorten(entity.name)}"
        except ValueError as error:
            yield f"correct the call or the data: {error}"
    if reads.has(REQUESTER) and context.setting.requester is None:
        yield "name the human whom the call is for in acting_for"


def _restriction(rule: Restriction) -> str:
    if rule.is_guardrail:
        return f"have a human approve the call, since no grant overrides {title_of(rule)}"
    ways = "make a call that it does not describe, or " if rule.when else ""
    return (
        f"no grant or approval overrides {title_of(rule)}: {ways}have the policy's owner "
        "narrow it, remove it or give it a cg:except"
    )


def _budget(budget: Budget, spent: Number, calls: int) -> str:
    raises = []
    if budget.limit is not None and budget.limit < spent:
        place = describe_operands(budget.limit_from)[0] if budget.limit_from else "cg:limit"
        raises.append(f"{place} to {quantity(spent, budget.unit)}")
    if budget.max_calls is not None and budget.max_calls < calls:
        raises.append(f"cg:maxCalls to {calls}")
    return f"in budget {shorten(budget.name)}, raise {' and '.join(raises)}"
