"""Things in a valid policy that its author probably did not mean."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from pyoxigraph import NamedNode

from capgate_kg.conditions.reads import of_test
from capgate_kg.decision.phrases import describe_limit, quantity
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.lending import lent_to_all
from capgate_kg.graph.sparql import select
from capgate_kg.policy.vocabulary import CG
from capgate_kg.questions.asking import Progress, tracked
from capgate_kg.questions.definitions import recalls_in
from capgate_kg.questions.holdings import Group, Holdings
from capgate_kg.questions.leaks import leaks
from capgate_kg.questions.names import Named, Restrictions, loosely
from capgate_kg.questions.profiles import Profiles
from capgate_kg.questions.reach import Reach, is_usable
from capgate_kg.questions.staffing import understaffed
from capgate_kg.questions.weak_patterns import weak_patterns
from capgate_kg.questions.words import some_of
from capgate_kg.rules import Capability, Principal, Restriction
from capgate_kg.rules.within import bounds_of, is_personal, voided_bounds
from capgate_kg.syntax.patterns import caseless
from capgate_kg.syntax.times import format_instant
from capgate_kg.text import did_you_mean, quoted, shorten


class Lint(NamedTuple):
    """One warning. `node` is the IRI of the rule or principal to look at."""

    code: str
    message: str
    node: str
    hint: str


def lint(authority: Authority, now: int, progress: Progress | None) -> list[Lint]:
    rules = authority.rules
    capabilities = list(map(rules.capability, _of_kind(authority, "Capability")))
    restrictions = list(map(rules.restriction, _of_kind(authority, "Prohibition", "Guardrail")))
    profiles = Profiles(authority.store)
    groups = [
        Group(names, principal)
        for names in tracked(profiles.groups(), progress)
        if (principal := authority.principal(names[0])) is not None
    ]
    holdings = Holdings(authority, groups)
    return sorted(
        {
            *_void_bounds(capabilities, holdings),
            *_unapprovable(capabilities, holdings, now),
            *(Lint(*each) for each in understaffed(capabilities, holdings)),
            *_weak_patterns([*capabilities, *restrictions]),
            *_unheld(capabilities, restrictions, holdings),
            *_expired(capabilities, holdings, now),
            *_idle_recalls(capabilities, restrictions, holdings),
            *_leaks(authority, profiles),
        }
    )


def _of_kind(authority: Authority, *kinds: str) -> list[str]:
    rows = select(authority.store, "of-kind", kind=[NamedNode(CG + kind) for kind in kinds])
    return sorted(node.value for (node,) in rows)


def _void_bounds(capabilities: list[Capability], holdings: Holdings) -> Iterator[Lint]:
    lasting = Named((r for r in capabilities if not (r.when or r.dates)), lambda r: r.covers)
    covering = cache(lambda name: {rule.iri for rule in lasting.including(name)})
    contested = {
        rule.iri: names
        for rule in capabilities
        if bounds_of(rule) and (names := [n for n in rule.covers if not covering(n) <= {rule.iri}])
    }
    rivals = set(contested).union(*map(covering, set[str]().union(*contested.values())))
    rule_at = holdings.authority.rules.capability
    voided = cache(lambda narrow, broad: voided_bounds(rule_at(narrow), rule_at(broad)))
    affected: dict[tuple[str, str], list[str]] = defaultdict(list)
    for group, held in holdings.among(rivals):
        pairs = {
            (iri, other)
            for iri in held & contested.keys()
            for name in contested[iri]
            for other in held & covering(name)
            if voided(iri, other)
        }
        grants = holdings.grants(group, {other for _, other in pairs})
        usable = {grant.capability.iri for grant in grants if is_usable(grant)}
        for pair in pairs:
            # A higher limit, granted on top of the lower one, is how tiers are written.
            raises = voided(*pair) == ["limit"] and rule_at(pair[1]).limit is not None
            if pair[1] in usable and not (raises and holdings.builds_on(group, *pair)):
                affected[pair] += group.names
    for pair, holders in affected.items():
        narrow, broad = map(rule_at, pair)
        yield Lint(
            "void-bound",
            f"the {' and '.join(voided(*pair))} of {shorten(narrow.name)} cannot hold back "
            f"{some_of(holders, 3)}: {shorten(broad.name)} allows more under the same name",
            narrow.iri,
            f"grants add up: narrow {shorten(broad.name)}, or use a guardrail or prohibition",
        )


def _unapprovable(capabilities: list[Capability], holdings: Holdings, now: int) -> Iterator[Lint]:
    if sum(len(group.names) for group in holdings.groups) == 1:
        return  # A lone agent, as in a JSON spec, escalates to people outside the policy.
    authority = holdings.authority
    humans = Named(_human_powers(holdings, now), lambda pair: pair[0].covers)
    gaps: dict[str, list[tuple[str, str]]] = {}
    for rule in capabilities:
        for name in sorted(rule.covers):
            powers = humans.overlapping(name)
            if gap := _gap(
                rule, [p for p, reach in powers if not reach.restrictions.always_stop(name)]
            ):
                gaps.setdefault(rule.iri, []).append((name, gap))

    @cache
    def guardrails(iris: frozenset[str]) -> Restrictions:
        return Restrictions(r for r in map(authority.rules.restriction, iris) if r.is_guardrail)

    reported: set[str] = set()
    for group, held in holdings.among(set(gaps)):
        if group.principal.is_human or held <= reported:
            continue
        guarded = guardrails(authority.restrictions_of(group.principal))
        for grant in holdings.grants(group, held - reported):
            rule = grant.capability
            bounded = bounds_of(rule) or not is_usable(grant)
            if open_gaps := [gap for gap in gaps[rule.iri] if bounded or guarded.on_some(gap[0])]:
                reported.add(rule.iri)
                names = some_of([name for name, gap in open_gaps if gap == open_gaps[0][1]], 3)
                yield Lint(
                    "no-approver",
                    f"no human can approve {names} {open_gaps[0][1]}",
                    rule.iri,
                    "give a cg:Human a capability that allows it",
                )


def _human_powers(holdings: Holdings, now: int) -> Iterable[tuple[Capability, Reach]]:
    """Each capability that some human can use, once for each set of rules that binds them."""
    powers = {}
    for _, human in holdings.groups:
        if human.is_human and not _ended(human, now):
            reach = Reach(holdings.authority, human)
            binding = holdings.authority.restrictions_of(human)
            for grant in reach.grants.items:
                if is_usable(grant) and not _ended(grant.capability, now):
                    powers[grant.capability.iri, binding] = (grant.capability, reach)
    return powers.values()


def _gap(rule: Capability, powers: list[Capability]) -> str | None:
    """Which escalations under `rule` none of the humans' capabilities allows."""
    if not powers:
        return "when it escalates"
    # Where several must agree, the limit is the most that anybody was meant to allow.
    limit = None if rule.quorum else rule.limit
    if limit is not None and all(p.limit is not None and p.limit <= limit for p in powers):
        return f"above {quantity(limit, rule.unit)}"
    operand = rule.limit_from
    if (
        operand
        and not is_personal(of_test(operand))
        and all(p.limit_from == operand for p in powers)
    ):
        return f"above {describe_limit(rule)}"
    for check in rule.checks:
        shared = (any(check.rule_key == c.rule_key for c in (*p.when, *p.checks)) for p in powers)
        if not is_personal(check.reads) and all(shared):
            return f"unless {check.describe()}"
    return None


def _idle_recalls(
    capabilities: list[Capability], restrictions: list[Restriction], holdings: Holdings
) -> Iterator[Lint]:
    if not (recalls := holdings.authority.rules.recalls):
        return
    rules: list[Capability | Restriction] = [*capabilities, *restrictions]
    read = {name for rule in rules for name in recalls_in(rule.reads)}
    # An approver's "*" says nothing of which names are in use.
    vague = {rule.iri for rule in capabilities if "*" in rule.covers}
    vague.difference_update(*(h for g, h in holdings.among(vague) if not g.principal.is_human))
    names = {name for rule in capabilities if rule.iri not in vague for name in rule.covers}
    covered = Named(names, lambda name: [loosely(name)])
    for recall in recalls:
        if recall.name not in read:
            hint = f"read it as $.earlier.{shorten(recall.name)}[*], or delete it"
            message = f"no rule reads recall {shorten(recall.name)}"
            yield Lint("unread-recall", message, recall.iri, hint)
        for pattern in recall.patterns:
            if not covered.overlapping(caseless(pattern)):
                sought = f"recall {shorten(recall.name)} looks for {quoted(pattern)}"
                message = f"{sought}, which no capability covers"
                hint = did_you_mean(pattern, names) or "correct the name, or delete it"
                yield Lint("empty-recall", message, recall.iri, hint)


def _leaks(authority: Authority, profiles: Profiles) -> Iterator[Lint]:
    for agents, untrusted, private, send in leaks(authority, profiles):
        yield Lint(
            "open-leak",
            f"{some_of(agents, 3)} can read strangers' text ({shorten(untrusted)}), read private "
            f"data ({shorten(private)}) and send ({shorten(send)}), with no rule between them",
            profiles.iri(agents[0]),
            "add a cg:Guardrail on sending, with a cg:Recall for each kind of reading",
        )


def _weak_patterns(owners: list[Capability | Restriction]) -> Iterator[Lint]:
    for owner, noun, pattern, hint in weak_patterns(owners):
        message = (
            f"{shorten(owner.name)} tests {noun} with cg:like {quoted(pattern)}, "
            "which another spelling gets past"
        )
        yield Lint("weak-pattern", message, owner.iri, hint)


def _unheld(
    capabilities: list[Capability], restrictions: list[Restriction], holdings: Holdings
) -> Iterator[Lint]:
    direct = (group.principal.capabilities for group in holdings.groups)
    held = set[str]().union(*holdings.in_role.values(), *direct)
    if lendable := holdings.authority.rules.lendable:
        lent = lent_to_all(holdings.authority, lendable)
        held.update(lent.capabilities_of(lent.principal_at(holdings.groups[0].principal.iri)))
    # A capability may only declare that a restricted name is meant.
    restricted = {caseless(name) for rule in restrictions for name in rule.patterns}
    for rule in capabilities:
        if rule.iri not in held and not restricted.issuperset(map(str.casefold, rule.covers)):
            message = f"no principal holds {shorten(rule.name)}"
            yield Lint("unheld", message, rule.iri, "grant it, or delete it")


def _expired(capabilities: list[Capability], holdings: Holdings, now: int) -> Iterator[Lint]:
    names = (name for group in holdings.groups if _ended(group.principal, now) for name in group[0])
    owners: list[Capability | Principal] = [*capabilities]
    owners += filter(None, map(holdings.authority.principal, names))
    for owner in owners:
        if end := _ended(owner, now):
            message = f"{shorten(owner.name)} expired at {end}"
            yield Lint("expired", message, owner.iri, "move cg:validUntil, or delete it")


def _ended(owner: Capability | Principal, now: int) -> str | None:
    """When it expired, if it has."""
    end = owner.dates and owner.dates.end
    return format_instant(end) if isinstance(end, int) and end <= now else None
