"""What one principal can do. No other agent is named, so the answer may be shown to it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, TypeAlias, TypedDict, get_args

from capgate_kg.decision.phrases import describe_dates
from capgate_kg.decision.request import Request
from capgate_kg.decision.roster import Roster
from capgate_kg.graph.authority import Authority
from capgate_kg.policy.store import UNNAMED
from capgate_kg.questions.names import common_name
from capgate_kg.questions.peers import ANOTHER_AGENT, Peers
from capgate_kg.questions.prose import Prose
from capgate_kg.questions.reach import Reach, chain_of, held_in_role, is_usable, kind_of
from capgate_kg.questions.words import budget_terms, needs_of, terms_of, title_of, trigger_of
from capgate_kg.rules import Capability, Dates, Grant, Principal, Restriction, Standing
from capgate_kg.rules.within import takes_amounts
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.numbers import spell
from capgate_kg.syntax.patterns import PatternSet
from capgate_kg.syntax.times import format_instant
from capgate_kg.text import shorten

Status: TypeAlias = Literal["allowed", "conditional", "escalates", "denied"]

STATUSES: tuple[Status, ...] = get_args(Status)
_ALLOWED, _CONDITIONAL, _ESCALATES, _DENIED = range(4)
_FOR_A_HUMAN = "denied unless the call is made for a human"


class BudgetTerms(TypedDict):
    name: str
    iri: str
    text: str


class Ability(TypedDict):
    """Some names of one capability, which all fare alike."""

    capability: str
    iri: str
    names: list[str]
    status: Status
    limit: str | None
    unit: str | None
    needs: list[str]
    terms: list[str]
    budgets: list[BudgetTerms]
    restricted_by: list[str]
    delegation: list[str]
    roles: list[str]
    arguments: list[str]  # The paths into `args` that it reads.


class Restraint(TypedDict):
    """A prohibition or guardrail that binds the principal."""

    name: str
    iri: str
    names: list[str]
    when: str
    message: str | None
    arguments: list[str]


class WhatCan(TypedDict):
    agent: str
    kind: str
    level: str
    at: str
    active: bool
    valid: str | None
    acts_for: list[str]
    capabilities: list[Ability]
    prohibitions: list[Restraint]
    guardrails: list[Restraint]


def always_denied(chain: Iterable[Standing], at: int) -> bool:
    """Whether some link denies the call at this time, whatever else the request holds."""
    chain = list(chain)
    principals = [link.principal for link in chain if link.principal is not None]
    return _lacks_a_requester(principals) or any(
        link.principal is None
        or not _in_date(link.principal.dates, at)
        or any(not rule.when for rule in link.prohibitions)
        or not any(_in_date(grant.capability.dates, at) for grant in link.grants)
        for link in chain
    )


def _lacks_a_requester(chain: Sequence[Principal]) -> bool:
    return any(link.must_act_for for link in chain) and not chain[-1].is_human


def what_can(
    authority: Authority,
    peers: Peers,
    prose: Prose,
    asker: Request,
    roster: Roster | None,
    only: Collection[str] | None = None,
    related: Collection[str] | None = None,
) -> WhatCan:
    """Raises RequestError if the policy has no such principal.

    `only` are the capabilities to list, and `related` all that share a name with those.
    """
    agent, acting_for, at = asker.agent, asker.acting_for, asker.at
    own = chain_of(authority, agent)
    theirs = [] if acting_for is None else chain_of(authority, acting_for)
    principal, *above = {each.iri: each for each in own + theirs}.values()
    chain = [Reach(authority, principal, among=only)]
    chain += (Reach(authority, link, among=related) for link in above)
    prose = prose.of("you")
    routes = _routes(authority, chain[0])
    entries = [
        entry
        for grant in chain[0].grants.items
        for entry in _entries(grant, chain, routes.get(grant.capability.iri, []), prose, at)
    ]
    for entry in entries if _lacks_a_requester(own + theirs) else ():
        status = max(STATUSES.index(entry["status"]), _DENIED if theirs else _CONDITIONAL)
        entry["status"], entry["terms"] = STATUSES[status], [_FOR_A_HUMAN, *entry["terms"]]
    suspended = roster is not None and any(map(roster.suspends, own + theirs))
    for entry in entries if suspended else ():
        entry["status"] = "denied"
        entry["terms"].insert(0, "denied while it, or one whom it acts for, is suspended")
    binding: dict[str, tuple[Restriction, list[str]]] = {}
    for link in chain:
        for rule in link.restrictions.items:
            bound = binding.setdefault(rule.iri, (rule, []))[1]
            bound.append("you" if link is chain[0] else _called(link))
    rules = [
        (rule._replace(message=rule.message and peers.hidden_from(agent, rule.message)), bound)
        for _, (rule, bound) in sorted(binding.items())
    ]
    return {
        "agent": principal.name,
        "kind": kind_of(principal),
        "level": principal.level.name,
        "at": format_instant(at),
        "active": all(_in_date(link.principal.dates, at) for link in chain),
        "valid": describe_dates(principal.dates) if principal.dates else None,
        "acts_for": [_called(link) for link in chain[1:]],
        "capabilities": sorted(entries, key=lambda entry: STATUSES.index(entry["status"])),
        "prohibitions": [_restriction(*each, prose) for each in rules if not each[0].is_guardrail],
        "guardrails": [_restriction(*each, prose) for each in rules if each[0].is_guardrail],
    }


def _routes(authority: Authority, reach: Reach) -> dict[str, list[str]]:
    """For each capability, the principal's roles that hold it directly."""
    routes, listed = defaultdict(list), {grant.capability.iri for grant in reach.grants.items}
    for role in reach.principal.roles:
        name = "an unnamed role" if role.startswith(UNNAMED) else local_name(role)
        for capability in listed.intersection(held_in_role(authority, reach.principal, role)):
            routes[capability].append(name)
    return routes


def _entries(
    grant: Grant, chain: Sequence[Reach], roles: list[str], prose: Prose, at: int
) -> list[Ability]:
    """One entry for a capability, or several if its names fare differently."""
    rule = grant.capability
    entries: dict[object, Ability] = {}
    for pattern in sorted(_passed_down(rule.covers, chain[1:])):
        status = max(
            [_status(chain[0], grant, pattern, at)]
            + [_status_above(link, rule, pattern, at) for link in chain[1:]]
        )
        restricted = {
            title_of(each): None for link in chain for each in link.restrictions.on_some(pattern)
        }
        above = [_bound_above(link, rule, pattern, prose, at) for link in chain[1:]]
        delegation = list(dict.fromkeys(filter(None, above)))
        key = (status, *restricted, *delegation)
        if key not in entries:
            entries[key] = {
                "capability": rule.name,
                "iri": rule.iri,
                "names": [],
                "status": STATUSES[status],
                "limit": None if rule.limit is None else spell(rule.limit),
                "unit": rule.unit,
                "needs": needs_of(grant),
                "terms": terms_of(rule, prose),
                "budgets": [
                    {"name": budget.name, "iri": budget.iri, "text": budget_terms(budget, prose)}
                    for budget in rule.budgets
                ],
                "restricted_by": list(restricted),
                "delegation": delegation,
                "roles": roles,
                "arguments": [],
            }
        entries[key]["names"].append(pattern)
        bearing = (grant, *(g for link in chain[1:] for g in link.grants.overlapping(pattern)))
        read = _arguments(Standing("", None, grants=bearing))
        entries[key]["arguments"] = sorted({*entries[key]["arguments"], *read})
    return list(entries.values())


def _passed_down(patterns: Iterable[str], above: Sequence[Reach]) -> Iterable[str]:
    """A wide pattern gives way to the narrower ones that are all that a delegator has within it."""
    for link in above:
        patterns = {name for pattern in patterns for name in _within(pattern, link)}
    return patterns


def _within(pattern: str, link: Reach) -> set[str]:
    covers = (
        name for grant in link.grants.overlapping(pattern) for name in grant.capability.covers
    )
    theirs = {name for name in covers if common_name(name, pattern) is not None}
    narrower = pattern not in theirs and all(map(PatternSet([pattern]).matches, theirs))
    return theirs if theirs and narrower else {pattern}


def _status(link: Reach, grant: Grant, pattern: str, at: int) -> int:
    rule = grant.capability
    in_date = _in_date(link.principal.dates, at) and _in_date(rule.dates, at)
    if not in_date or link.restrictions.always_stop(pattern):
        return _DENIED
    is_guarded = link.restrictions.always_stop(pattern, by_guardrail=True)
    if not is_usable(grant) or is_guarded or rule.quorum:
        return _ESCALATES
    if _has_conditions(rule) or link.restrictions.on_some(pattern):
        return _CONDITIONAL
    return _ALLOWED


def _status_above(link: Reach, own: Capability, pattern: str, at: int) -> int:
    """The best that a principal further up the chain can do for these calls."""
    ample = _ample(link, own, pattern)
    return min(
        (
            max(_status(link, grant, pattern, at), _ALLOWED if grant in ample else _CONDITIONAL)
            for grant in link.grants.overlapping(pattern)
        ),
        default=_DENIED,
    )


def _ample(link: Reach, own: Capability, pattern: str) -> list[Grant]:
    """The grants that take every name and amount that `own` takes."""
    return [each for each in link.grants.including(pattern) if takes_amounts(each.capability, own)]


def _bound_above(link: Reach, own: Capability, pattern: str, prose: Prose, at: int) -> str | None:
    """In words, how acting for `link` narrows these calls. None if it does not."""
    who = _called(link)
    if not _in_date(link.principal.dates, at):
        return f"{who} is out of date"
    for grant in _ample(link, own, pattern):
        rule = grant.capability
        if is_usable(grant) and _in_date(rule.dates, at) and not _has_conditions(rule):
            return None
    grants = [g for g in link.grants.overlapping(pattern) if _in_date(g.capability.dates, at)]
    if grants == [Grant(own, True, ())]:
        return f"acting for {who}, who has the same terms"
    ways = "; or ".join(_way(grant, pattern, prose.of(who)) for grant in grants)
    return f"acting for {who} leaves only {ways}" if ways else f"acting for {who} rules this out"


def _way(grant: Grant, pattern: str, prose: Prose) -> str:
    rule = grant.capability
    shared = (name for name in sorted(rule.covers) if common_name(name, pattern) is not None)
    names = ", ".join(map(shorten, shared)) if "*" in pattern else shorten(pattern)
    terms = terms_of(rule, prose) if is_usable(grant) else ["always escalates"]
    return f"{names} ({', '.join(terms)})" if terms else names


def _has_conditions(rule: Capability) -> bool:
    operands = rule.limit_from or rule.unit_from or rule.quorum
    return bool(rule.when or rule.checks or rule.budgets or rule.only_args or operands)


def _called(link: Reach) -> str:
    return shorten(link.principal.name) if link.principal.is_human else ANOTHER_AGENT


def _restriction(rule: Restriction, bound: list[str], prose: Prose) -> Restraint:
    """`bound` are the links that it binds. It is judged for each, with that one as the caller."""
    triggers = dict.fromkeys(trigger_of(rule, prose.of(who)) for who in bound)
    return {
        "name": rule.name,
        "iri": rule.iri,
        "names": sorted(rule.patterns),
        "when": "; or ".join(triggers),
        "message": rule.message,
        "arguments": _arguments(Standing("", None, prohibitions=(rule,))),
    }


def _arguments(rules: Standing) -> list[str]:
    return sorted(path.text for path in rules.paths() if path.root == "args")


def _in_date(dates: Dates | None, at: int) -> bool:
    return dates is None or dates.include(at)
