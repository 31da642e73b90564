"""The graph around one capability, as a few lines for a model."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

from pyoxigraph import NamedNode

from capgate_kg.decision.rules import Capability, Principal, Restriction, Standing
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.sparql import select
from capgate_kg.policy.vocabulary import CG
from capgate_kg.questions.lookup.descriptions import Description
from capgate_kg.questions.names import Restrictions
from capgate_kg.questions.reach import is_usable
from capgate_kg.questions.what_can import always_denied
from capgate_kg.questions.words import MAX_LISTED, some_of, terms_of, title_of, trigger_of
from capgate_kg.text import shorten

_MAX_PROSE = 500
_MAX_LINE = 1200
_AGENT, _HUMAN = NamedNode(f"{CG}Agent"), NamedNode(f"{CG}Human")
_STANDINGS = {
    "allowed": "allowed",
    "conditional": "allowed on conditions",
    "escalates": "needs a human's approval",
    "denied": "denied",
}


class Passages:
    def __init__(self, authority: Authority, descriptions: Mapping[str, Description]) -> None:
        self._authority = authority
        self._descriptions = descriptions

    def write(self, iri: str, own: Mapping[str, Any] | None, at: int) -> tuple[str, list[str]]:
        """A passage, and the IRIs of what it mentions. `own` is the asker's `what_can`, if any."""
        rule = self._authority.rules.capability(iri)
        agent = None if own is None else own["agent"]

        def prose(text: str) -> str:
            return shorten(" ".join(self._without_peers(text, agent).split()), _MAX_PROSE)

        restrictions = self._restrictions_on(rule, own)
        approvers = list(islice(self._approvers(rule, agent, at), MAX_LISTED + 1))
        lines = [
            *_about(rule, self._descriptions[iri], prose),
            *(_restriction(each, prose, own is not None) for each in restrictions[:MAX_LISTED]),
        ]
        if left_out := restrictions[MAX_LISTED:]:
            lines.append(f"{len(left_out):,} more prohibitions or guardrails apply.")
        lines += [self._holders(iri)] if own is None else _standing(iri, own)
        lines.append(_who_approves(approvers))
        needs = (rule.level, *rule.requires, *rule.budgets)
        parts: list[Any] = [rule, *needs, *restrictions, *approvers[:MAX_LISTED]]
        return "\n".join(map(_bounded, lines)), list(dict.fromkeys(part.iri for part in parts))

    def _restrictions_on(
        self, rule: Capability, own: Mapping[str, Any] | None
    ) -> list[Restriction]:
        found = {r.iri: r for name in rule.covers for r in self._restrictions.on_some(name)}
        if own is not None:
            binding = {each["iri"] for each in (*own["prohibitions"], *own["guardrails"])}
            found = {iri: each for iri, each in found.items() if iri in binding}
        return sorted(found.values(), key=lambda each: (each.is_guardrail, each.iri))

    def _holders(self, iri: str) -> str:
        rows = select(
            self._authority.store, "holders", capability=[NamedNode(iri)], kind=[_AGENT, _HUMAN]
        )
        return f"Held by: {some_of([name.value for (name,) in rows]) or 'nobody'}."

    def _approvers(self, rule: Capability, agent: str | None, at: int) -> Iterator[Principal]:
        """The humans who could make some of these calls themselves, lowest level first."""
        authority = self._authority
        names = {h for name in rule.covers for h in authority.holders(name, humans_only=True)}
        humans = filter(None, map(authority.principal, names - {agent or ""}))
        for human in sorted(humans, key=lambda human: (human.level.rank, human.name)):
            if any(_may_be_allowed(authority.chain(human.name, n), at) for n in rule.covers):
                yield human

    def _without_peers(self, text: str, agent: str | None) -> str:
        """An author's note may say which agent can do more, and a misled one would go to it."""
        named = [] if agent is None else [name for name in self._agents if name in text]
        if not named:
            return text
        pattern = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))
        return re.sub(
            rf"(?<!\w)(?:{pattern})(?!\w)",
            lambda found: found[0] if found[0] == agent else "another agent",
            text,
        )

    @cached_property
    def _agents(self) -> list[str]:
        return [name.value for (name,) in select(self._authority.store, "agent-names")]

    @cached_property
    def _restrictions(self) -> Restrictions:
        iris = {rule.value for rule, _ in select(self._authority.store, "restrictions")}
        return Restrictions(map(self._authority.rules.restriction, sorted(iris)))


def _about(rule: Capability, said: Description, prose: Callable[[str], str]) -> Iterator[str]:
    label = f": {prose(' / '.join(said.labels))}" if said.labels else ""
    yield shorten(said.names[0]) + label
    if said.comments:
        yield f"About: {prose(' '.join(said.comments))}"
    if rule.covers != {said.names[0]}:
        yield f"Covers: {some_of(rule.covers)}."
    resources = [f"resource {shorten(resource.name)}" for resource in rule.requires]
    yield f"Needs: {', '.join([f'level {shorten(rule.level.name)}', *resources])}."
    if terms := terms_of(rule):
        yield f"Limits: {'; '.join(terms)}."


def _restriction(rule: Restriction, prose: Callable[[str], str], binds: bool) -> str:
    effect = "needs a human's approval" if rule.is_guardrail else "is denied"
    whom = "" if binds else " for those it binds"
    message = f" {prose(rule.message)}" if rule.message else ""
    calls = some_of(rule.patterns)
    when = f" {trigger_of(rule)}" if rule.when else ""
    return f"By {title_of(rule)}{whom}, a call to {calls} {effect}{when}.{message}"


def _standing(iri: str, own: Mapping[str, Any]) -> list[str]:
    entries = [entry for entry in own["capabilities"] if entry["iri"] == iri]
    lines = []
    for entry in entries[:MAX_LISTED]:
        notes = [_STANDINGS[entry["status"]]]
        if entry["status"] in ("allowed", "conditional") and entry["limit"] is not None:
            notes.append("a larger amount needs a human's approval")
        if entry["needs"]:
            notes.append(f"lacks {' and '.join(entry['needs'])}")
        notes += entry["delegation"] if own["active"] else ["the authority is out of date"]
        names = f", for {some_of(entry['names'])}" if len(entries) > 1 else ""
        lines.append(f"Standing of {shorten(own['agent'])}{names}: {'; '.join(notes)}.")
    return lines


def _may_be_allowed(chain: tuple[Standing, ...], at: int) -> bool:
    usable = (link._replace(grants=tuple(filter(is_usable, link.grants))) for link in chain)
    return not always_denied(usable, at)


def _who_approves(humans: list[Principal]) -> str:
    if not humans:
        return "Approvers: no human in this policy."
    names = ", ".join(shorten(human.name) for human in humans[:MAX_LISTED])
    more = " and others" if humans[MAX_LISTED:] else ""
    return f"Approvers, each within their own authority: {names}{more}."


def _bounded(line: str) -> str:
    return line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}… (cut short: more applies)"
