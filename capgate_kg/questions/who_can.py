"""Who could make a call."""

from typing import TypedDict

from capgate_kg.decision.budgets import Books
from capgate_kg.decision.fold import SEVERITY, Verdict
from capgate_kg.decision.request import Request
from capgate_kg.graph.authority import Authority
from capgate_kg.questions.asking import Decide, Progress, tracked
from capgate_kg.questions.reach import kind_of


class Able(TypedDict):
    """A principal that would not be denied a call."""

    name: str
    kind: str
    level: str
    decision: Verdict
    codes: list[str]
    reasons: list[str]


def who_can(
    authority: Authority, decide: Decide, books: Books, call: Request, progress: Progress | None
) -> list[Able]:
    """Every principal that would not be denied `call`, whose own `agent` is ignored."""
    ranked = []
    for name in tracked(authority.holders(call.capability), progress):
        decision = decide(call.asked_by(name, call.acting_for), books)
        principal = decision.rulings[0].standing.principal
        if principal is not None and decision.verdict != "deny":
            entry: Able = {
                "name": name,
                "kind": kind_of(principal),
                "level": principal.level.name,
                "decision": decision.verdict,
                "codes": sorted(decision.codes),
                "reasons": list(decision.reasons),
            }
            ranked.append(((SEVERITY[decision.verdict], principal.level.rank, name), entry))
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]
