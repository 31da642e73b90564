"""Tries changes from the least to the greatest, and keeps the first that the fold allows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypedDict

from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import Ruling, firing, judge
from capgate_kg.decision.phrases import describe_limit
from capgate_kg.decision.request import Request
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.lending import LentAuthority
from capgate_kg.questions.remedy.amendments import Amender, Amendment
from capgate_kg.questions.remedy.obstacles import FINAL, in_brief, misspelling, obstacles
from capgate_kg.questions.remedy.retries import Change, retries
from capgate_kg.questions.remedy.turtle import as_turtle
from capgate_kg.questions.words import loan_terms
from capgate_kg.rules import Standing
from capgate_kg.text import shorten

_MAX_LINES = 8
_Plan = Callable[[Amender], Amendment | None]


class Remedy(TypedDict):
    text: str
    allows: bool
    changes: list[Change]
    alternatives: list[list[Change]]
    turtle: str | None


def remedy(
    authority: Authority, books: Books, decision: Decision, prefixes: Mapping[str, str]
) -> Remedy | None:
    """None for an allow. `allows` says whether the changes were checked to give allow."""
    if decision:
        return None
    request, rulings = decision.request, decision.rulings
    chain = [ruling.standing for ruling in rulings]
    if "suspended" in decision.codes:
        denied = (ruling for ruling in rulings if ruling.verdict == "deny")
        return _answer([each for ruling in denied for each in obstacles(ruling, request)])
    if ways := retries(chain, request, books):
        asking = (ruling for ruling in rulings if decision.codes == {"needs-approvals"})
        approval = [each for ruling in asking for each in obstacles(ruling, request)]
        return _answer(approval, ways) if approval else _answer(ways[0], ways[1:])
    if final := [ruling for ruling in rulings if any(f[0] in FINAL for f in ruling.faults)]:
        return _answer([each for ruling in final for each in obstacles(ruling, request)])
    if slip := misspelling(authority, rulings, request):
        return _answer([slip])

    if loans := list(_loans(authority, rulings, request, books)):
        return _answer(loans[0], loans[1:])

    # No amendment lifts a guardrail, so the search goes on as if a human had answered for it.
    unguarded = [link._replace(guardrails=()) for link in chain]
    blocked = [r for link in unguarded if (r := judge(link, request, books)).verdict != "allow"]
    amenders = {r.standing.name: Amender(authority, r.standing, request, books) for r in blocked}
    guarded = list(_guardrails(chain, request))
    for plan in _PLANS:
        amendments = {name: made for name, each in amenders.items() if (made := plan(each))}
        amended = [
            amendments[link.name].applied(link) if link.name in amendments else link
            for link in (unguarded if guarded else chain)
        ]
        if ways := retries(amended, request, books):
            needed = [each for each in amendments.values() if any(_changes(each))]
            changes = [change for each in needed for change in _changes(each)]
            turtle = as_turtle(needed, prefixes) if needed else None
            return _answer([*changes, *ways[0], *guarded], turtle=turtle)
    nearest = {name: next(iter(amender.models), None) for name, amender in amenders.items()}
    found = (each for r in blocked for each in obstacles(r, request, nearest[r.standing.name]))
    return _answer([*found, *guarded])


_PLANS: tuple[_Plan, ...] = (
    Amender.with_existing,
    lambda amender: amender.with_existing() or amender.with_new(),
    Amender.with_new,
)


def _loans(
    authority: Authority, rulings: Sequence[Ruling], request: Request, books: Books
) -> Iterator[list[Change]]:
    """For each role that would allow the call, its loan to those who fall short."""
    lacking = [it.standing.principal for it in rulings if it.faults and it.standing.principal]
    for role in (each for each in authority.rules.lendable.values() if each.lenders):
        lent = LentAuthority(authority, ((it.iri, role.iri) for it in lacking))
        chain = (lent.chain(it.name, request.capability)[0] for it in lacking)
        if all(judge(link, request, books).verdict == "allow" for link in chain):
            yield [
                {
                    "kind": "loan",
                    "text": f"lend {shorten(it.name)} role {shorten(role.name)}, which "
                    + loan_terms(role),
                    "principal": it.name,
                    "iri": role.iri,
                }
                for it in lacking
            ]


def _guardrails(chain: Sequence[Standing], request: Request) -> Iterator[Change]:
    for link in chain:
        faults = firing(link.guardrails, link.principal, request) if link.principal else []
        yield from obstacles(Ruling("escalate", link, faults), request)


def _changes(amendment: Amendment) -> Iterator[Change]:
    def change(kind: str, iri: str, what: str) -> Change:
        name = amendment.principal.name
        return {"kind": kind, "text": f"give {shorten(name)} {what}", "principal": name, "iri": iri}

    rule = amendment.capability
    if amendment.is_new:
        (name,) = rule.covers
        limit = f", up to {most}" if (most := describe_limit(rule)) else ""
        terms = ", on the terms below" if rule.when or rule.checks or rule.budgets else ""
        what = f"a new capability for {shorten(name)}{limit}{terms}"
        yield change("new-capability", rule.iri, what)
    elif not amendment.is_held:
        yield change("capability", rule.iri, f"capability {in_brief(rule)}")
    if amendment.level is not None:
        yield change("level", amendment.level.iri, f"level {shorten(amendment.level.name)}")
    for resource in amendment.resources:
        yield change("resource", resource.iri, f"resource {shorten(resource.name)}")


def _lines(changes: list[Change]) -> str:
    texts = list(dict.fromkeys(change["text"] for change in changes))
    if len(texts) > _MAX_LINES:
        texts[_MAX_LINES - 1 :] = [f"change {len(texts) - _MAX_LINES + 1} more things"]
    return "\nand ".join(texts)


def _answer(
    changes: list[Change], others: Sequence[list[Change]] = (), turtle: str | None = None
) -> Remedy:
    ways = [_lines(way) for way in (changes, *others)]
    text = "\nor ".join(ways) or "ask again: the call would now be allowed"
    if turtle is not None:
        text += f"\nAdd this to the policy:\n\n{turtle.rstrip()}"
    return {
        "text": text,
        "allows": all(change["kind"] != "obstacle" for change in changes),
        "changes": changes,
        "alternatives": list(others),
        "turtle": turtle,
    }
