"""What stands in the way where no addition to the policy would help."""

from collections.abc import Iterator

from capgate_kg.decision.budgets import Shortfall
from capgate_kg.decision.findings import findings_of, quantity
from capgate_kg.decision.fold import Ruling
from capgate_kg.decision.request import Request
from capgate_kg.questions.remedy.retries import Change
from capgate_kg.questions.words import title_of, with_terms
from capgate_kg.rules import Budget, Restriction
from capgate_kg.syntax.numbers import Number, total
from capgate_kg.text import quoted, shorten

FINAL = ("unknown-agent", "agent-inactive", "no-requester", "prohibited")
"""The faults that no grant gets past."""


def obstacles(ruling: Ruling, request: Request, nearest: Ruling | None = None) -> Iterator[Change]:
    """For each fault of a ruling, what would have to change.

    `nearest` is the call under the capability that would serve best, if it were held.
    """
    who = shorten(ruling.standing.name)
    for fault in ruling.faults:
        code, rule, compared = fault
        if code == "unknown-agent":
            texts = [f"check the name {quoted(ruling.standing.name)}, or declare that principal"]
        elif code == "agent-inactive":
            texts = [f"change cg:validFrom or cg:validUntil of {who}"]
        elif isinstance(rule, Restriction):
            texts = [_restriction(rule)]
        elif code == "undeclared" and nearest and nearest.grant and "*" not in request.capability:
            model = nearest.grant.capability
            texts = [
                f"give {who} a capability such as {with_terms(model.name, model)}, "
                "and make a call that meets its terms"
            ]
        elif isinstance(compared, Shortfall):
            spent = total((compared.usage.spent, compared.charge.amount))
            texts = [_budget(compared.charge.budget, spent, compared.usage.calls + 1)]
        else:
            alone = Ruling(ruling.verdict, ruling.standing, [fault])
            texts = [
                f"change the call or the policy to clear this: {finding.message}"
                for finding in findings_of(alone, request)
            ]
        for text in texts:
            yield {
                "kind": "obstacle",
                "text": text,
                "code": code,
                "rule": rule and rule.iri,
                "principal": ruling.standing.name,
            }


def _restriction(rule: Restriction) -> str:
    ways = ["have a human approve the call"] if rule.is_guardrail else []
    ways += [f"make it plainly false that {condition.describe()}" for condition in rule.when]
    ways.append("have the policy's owner narrow it, remove it or give it a cg:except")
    overriders = "grant" if rule.is_guardrail else "grant or approval"
    return f"no {overriders} overrides {title_of(rule)}: {', or '.join(ways)}"


def _budget(budget: Budget, spent: Number, calls: int) -> str:
    raises = []
    if budget.limit is not None and budget.limit < spent:
        raises.append(f"cg:limit to {quantity(spent, budget.unit)}")
    if budget.max_calls is not None and budget.max_calls < calls:
        raises.append(f"cg:maxCalls to {calls}")
    return f"in budget {shorten(budget.name)}, raise {' and '.join(raises)}"
