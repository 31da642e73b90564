"""The graph around one capability, as a few lines for a model."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from pyoxigraph import NamedNode

from capgate_kg.conditions.tree import CALLER
from capgate_kg.decision.roster import Roster
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.sparql import select
from capgate_kg.policy.vocabulary import CG
from capgate_kg.questions.lookup.calls import ValueProbe, sentence_for
from capgate_kg.questions.lookup.descriptions import Description
from capgate_kg.questions.names import Named, Restrictions, common_name
from capgate_kg.questions.peers import Peers
from capgate_kg.questions.prose import Prose
from capgate_kg.questions.reach import is_usable
from capgate_kg.questions.what_can import always_denied
from capgate_kg.questions.words import MAX_LISTED, bounded, some_of, terms_of, title_of, trigger_of
from capgate_kg.rules import Capability, Grant, Principal, Restriction, Standing
from capgate_kg.text import shorten

_MAX_QUOTED = 500
_AGENT, _HUMAN = NamedNode(f"{CG}Agent"), NamedNode(f"{CG}Human")
_CALLER = NamedNode(f"{CG}Caller")
_STANDINGS = {
    "allowed": "allowed",
    "conditional": "allowed on conditions",
    "escalates": "needs a human's approval",
    "denied": "denied",
}


class _Sharing(NamedTuple):
    """The capabilities that cover some of the same names, and the humans who hold them."""

    names: Mapping[str, set[str]]
    humans: list[str]
    is_routed: bool  # Some ask the graph about their holder, and are left out of the two above.


class Moment(NamedTuple):
    at: int
    authority: Authority  # With the roles that are on loan then.
    roster: Roster


class Passages:
    def __init__(self, authority: Authority, peers: Peers) -> None:
        self._peers = peers
        self._authority = authority
        # These list principals, of whom there may be very many.
        self._sharing = lru_cache(256)(self._read_sharing)
        self._held_by = lru_cache(256)(lambda iri: some_of(self._holders([iri], _AGENT, _HUMAN)))

    def write(
        self,
        iri: str,
        said: Description,
        own: Mapping[str, Any] | None,
        calls: list[ValueProbe],
        prose: Prose,
        now: Moment,
    ) -> tuple[str, list[str]]:
        """A passage, and the IRIs of what it mentions. `own` is the asker's `what_can`, if any."""
        rule = self._authority.rules.capability(iri)
        agent = None if own is None else own["agent"]

        def quote(text: str) -> str:
            shown = text if agent is None else self._peers.hidden_from(agent, text)
            return shorten(" ".join(shown.split()), _MAX_QUOTED)

        restrictions = self._restrictions_on(rule, own)
        entries = [each for each in own["capabilities"] if each["iri"] == iri] if own else []
        terms = entries[0]["terms"] if entries else terms_of(rule, prose)
        binding = (*own["prohibitions"], *own["guardrails"]) if own else ()
        triggers = {each["iri"]: each["when"] for each in binding}
        lines = list(_about(rule, said, terms, quote))
        for each in restrictions[:MAX_LISTED]:
            trigger = triggers.get(each.iri) or trigger_of(each, prose)
            lines.append(_restriction(each, trigger, quote, own is not None))
        if left_out := restrictions[MAX_LISTED:]:
            lines.append(f"{len(left_out):,} more prohibitions or guardrails apply.")
        if own is None:
            lines.append(f"Held by: {self._held_by(iri) or 'nobody'}.")
            lent = now.authority
            if names := [it.name for it in lent.borrowers() if iri in lent.capabilities_of(it)]:
                lines.append(f"Held, with a role on loan, by: {some_of(names)}.")
        else:
            lines += _standing(entries, sorted(rule.covers), own)
        if calls:
            lines += map(sentence_for, calls)
            names = sorted({name for call in calls for name in call["approvers"]})[:MAX_LISTED]
            approvers = list(filter(None, map(self._authority.principal, names)))
        elif {entry["status"] for entry in entries} == {"denied"}:
            approvers = []
            lines.append("No approval overrides a deny.")
        else:
            sharing = self._sharing(rule.covers)
            approvers = list(islice(self._approvers(sharing, agent, now), MAX_LISTED + 1))
            lines.append(_who_approves(approvers, sharing.is_routed))
        needs = (rule.level, *rule.requires, *rule.budgets)
        parts: list[Any] = [rule, *needs, *restrictions, *approvers[:MAX_LISTED]]
        return "\n".join(map(bounded, lines)), list(dict.fromkeys(part.iri for part in parts))

    def related(self, iris: Iterable[str]) -> set[str]:
        """The capabilities that share a name with one of these."""
        patterns = {each for iri in iris for each in self._authority.rules.capability(iri).covers}
        return {iri for pattern in patterns for iri, _ in self._covers.overlapping(pattern)}

    def _restrictions_on(
        self, rule: Capability, own: Mapping[str, Any] | None
    ) -> list[Restriction]:
        found = {r.iri: r for name in rule.covers for r in self._restrictions.on_some(name)}
        if own is not None:
            binding = {each["iri"] for each in (*own["prohibitions"], *own["guardrails"])}
            found = {iri: each for iri, each in found.items() if iri in binding}
        return sorted(found.values(), key=lambda each: (each.is_guardrail, each.iri))

    def _holders(self, capabilities: Iterable[str], *kinds: NamedNode) -> set[str]:
        held = map(NamedNode, capabilities)
        rows = select(self._authority.store, "holders", capability=held, kind=kinds)
        return {name.value for (name,) in rows}

    def _read_sharing(self, patterns: frozenset[str]) -> _Sharing:
        authority, shared = self._authority, defaultdict(set)
        for pattern in patterns:
            for iri, other in self._covers.overlapping(pattern):
                shared[iri].add(common_name(pattern, other) or other)
        routed = set()
        if next(authority.store.quads_for_pattern(None, None, _CALLER), None) is not None:
            routed = {iri for iri in shared if authority.rules.capability(iri).reads.has(CALLER)}
        plain = {iri: names for iri, names in shared.items() if iri not in routed}
        ranked = select(authority.store, "ranked-humans", capability=map(NamedNode, plain))
        is_routed = bool(routed and self._holders(routed, _HUMAN))
        return _Sharing(plain, [row[0].value for row in ranked], is_routed)

    def _approvers(self, sharing: _Sharing, agent: str | None, now: Moment) -> Iterator[Principal]:
        """The humans who could make some of these calls themselves, lowest level first."""
        authority, shared = now.authority, sharing.names
        parties = {link.name for link in authority.chain(agent, "*")} if agent else set()
        borrowers = (each.name for each in authority.borrowers() if each.is_human)
        others = (name for name in dict.fromkeys([*sharing.humans, *borrowers]) if name != agent)
        for human in filter(None, map(authority.principal, others)):
            names = (n for iri in authority.capabilities_of(human) for n in shared.get(iri, ()))
            chains = (authority.chain(human.name, name) for name in names)
            if any(_may_approve(chain, parties, now) for chain in chains):
                yield human

    @cached_property
    def _covers(self) -> Named[tuple[str, str]]:
        rows = select(self._authority.store, "covers")
        return Named(((iri.value, name.value) for iri, name in rows), lambda pair: pair[1:])

    @cached_property
    def _restrictions(self) -> Restrictions:
        iris = {rule.value for rule, _ in select(self._authority.store, "restrictions")}
        return Restrictions(map(self._authority.rules.restriction, sorted(iris)))


def _about(
    rule: Capability, said: Description, terms: list[str], quote: Callable[[str], str]
) -> Iterator[str]:
    label = f": {quote(' / '.join(said.labels))}" if said.labels else ""
    yield shorten(said.names[0]) + label
    if said.comments:
        yield f"About: {quote(' '.join(said.comments))}"
    if rule.covers != {said.names[0]}:
        yield f"Covers: {some_of(rule.covers)}."
    resources = [f"resource {shorten(resource.name)}" for resource in rule.requires]
    yield f"Needs: {', '.join([f'level {shorten(rule.level.name)}', *resources])}."
    if terms:
        yield f"Limits: {'; '.join(terms)}."


def _restriction(rule: Restriction, trigger: str, quote: Callable[[str], str], binds: bool) -> str:
    effect = "needs a human's approval" if rule.is_guardrail else "is denied"
    whom = "" if binds else " for those it binds"
    message = f" {quote(rule.message)}" if rule.message else ""
    calls = some_of(rule.patterns)
    when = f" {trigger}" if rule.when else ""
    return f"By {title_of(rule)}{whom}, a call to {calls} {effect}{when}.{message}"


def _standing(
    entries: list[dict[str, Any]], covers: list[str], own: Mapping[str, Any]
) -> list[str]:
    lines = []
    for entry in entries[:MAX_LISTED]:
        notes = [_STANDINGS[entry["status"]]]
        if entry["status"] in ("allowed", "conditional") and entry["limit"] is not None:
            notes.append("a larger amount needs a human's approval")
        if entry["needs"]:
            notes.append(f"lacks {' and '.join(entry['needs'])}")
        notes += entry["delegation"] if own["active"] else ["the authority is out of date"]
        names = f", for {some_of(entry['names'])}" if entry["names"] != covers else ""
        lines.append(f"Standing of {shorten(own['agent'])}{names}: {'; '.join(notes)}.")
    if left_out := entries[MAX_LISTED:]:
        lines.append(
            f"Not shown: the standing for {some_of([n for e in left_out for n in e['names']])}."
        )
    return lines


def _may_approve(chain: tuple[Standing, ...], parties: set[str], now: Moment) -> bool:
    has_a_part = any(link.name in parties for link in chain)

    def serves(grant: Grant) -> bool:
        quorum = grant.capability.quorum
        return is_usable(grant) and not (has_a_part and quorum and quorum.independent)

    if any(link.principal and now.roster.suspends(link.principal) for link in chain):
        return False
    usable = (link._replace(grants=tuple(filter(serves, link.grants))) for link in chain)
    return not always_denied(usable, now.at)


def _who_approves(humans: list[Principal], is_routed: bool) -> str:
    routed = "the graph picks for the call (authorize names them)"
    if not humans:
        return f"Approvers: {f'those whom {routed}' if is_routed else 'no human in this policy'}."
    names = ", ".join(shorten(human.name) for human in humans[:MAX_LISTED])
    more = " and others" if humans[MAX_LISTED:] else ""
    more += f", and any whom {routed}" if is_routed else ""
    return f"Approvers, each within their own authority: {names}{more}."
