"""The whole comparison, with each change said once for all the principals that it concerns."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypedDict

from capgate_kg.conditions.tree import CALLER, REQUESTER
from capgate_kg.decision.phrases import describe_budget
from capgate_kg.questions.asking import Progress, tracked
from capgate_kg.questions.diff.chains import Comparison, Suspicion
from capgate_kg.questions.diff.doubts import needs_fewer
from capgate_kg.questions.diff.groups import changed_groups
from capgate_kg.questions.diff.people import people_changes
from capgate_kg.questions.diff.sides import Side, versions
from capgate_kg.questions.diff.witnesses import Witness, WitnessSearch
from capgate_kg.questions.diff.wording import describe
from capgate_kg.questions.names import loosely
from capgate_kg.text import printable

EFFECTS = ("widens", "may-widen", "narrows", "may-narrow")

_SEARCHES_FOR_A_CHANGE = 3
_TRIED_ALONE = 12  # Of a group whose members the graph tells apart.
_WITNESSES_REUSED = 4


class Difference(TypedDict):
    effect: str
    principals: list[str]
    names: list[str]
    text: str
    witness: dict[str, Any] | None


class Diff(TypedDict):
    may_widen: bool
    changes: list[Difference]
    old: str
    new: str


def diff(old: Side, new: Side, now: int, progress: Progress | None) -> Diff:
    before, after = versions(old, new)
    tallies = [
        _Tally(Comparison(after, before), now, widening=True),
        _Tally(Comparison(before, after), now, widening=False),
    ]
    for group in tracked(changed_groups(before, after), progress):
        for tally in tallies:
            tally.add(group)
    for tally in tallies:
        tally.add_people()
    changes = [change for tally in tallies for change in tally.changes()]
    changes.sort(key=lambda c: (EFFECTS.index(c["effect"]), c["principals"][0], c["text"]))
    return {
        "may_widen": any(change["effect"] in EFFECTS[:2] for change in changes),
        "changes": changes,
        "old": old.engine.policy.digest,
        "new": new.engine.policy.digest,
    }


class _Tally:
    """The changes in one direction."""

    def __init__(self, comparison: Comparison, now: int, *, widening: bool) -> None:
        self._comparison, self._widening = comparison, widening
        self._finder = WitnessSearch(comparison, now)
        self._sure, self._unsure = EFFECTS[:2] if widening else EFFECTS[2:]
        self._changes: dict[object, Difference] = {}
        self._witnesses: dict[object, list[Witness]] = defaultdict(list)
        self._failures: dict[object, int] = defaultdict(int)

    def add(self, group: list[str]) -> None:
        agent = group[0]
        by_text = defaultdict(list)
        for suspicion in self._relevant(agent):
            by_text[printable(describe(suspicion, self._comparison, self._widening))].append(
                suspicion
            )
        for text, suspicions in by_text.items():
            names = tuple(sorted(set(map(_name, suspicions))))
            if any(needs_fewer(each.doubt) for each in suspicions):
                self._note(group, text, names, None, is_sure=True)
            elif len(group) > 1 and self._tells_apart(agent, suspicions):
                for name in group[:_TRIED_ALONE]:
                    witness = self._witness((text, names), suspicions[:1], name, _TRIED_ALONE)
                    self._note([name], text, names, witness)
                self._note(group[_TRIED_ALONE:], text, names, None)
            else:
                witness = self._witness((text, names), suspicions, agent, _SEARCHES_FOR_A_CHANGE)
                self._note(group, text, names, witness)
        new, old = self._comparison.new, self._comparison.old
        if agent in new.profiles.number and agent in old.profiles.number:
            was_human = old.link(agent).principal.is_human
            if new.link(agent).principal.is_human and not was_human:
                text = "is now a human, who can" if self._widening else "is now an agent: it cannot"
                self._note(group, f"{text} approve others' calls", (), None)

    def add_people(self) -> None:
        for names, text, is_sure in people_changes(self._comparison, self._widening):
            self._note(names, printable(text), (), None, is_sure)

    def changes(self) -> Iterator[Difference]:
        for change in self._changes.values():
            yield {**change, "principals": sorted(change["principals"])}

    def _tells_apart(self, agent: str, suspicions: list[Suspicion]) -> bool:
        """Whether a witness for one of a group proves nothing about the rest."""
        return any(
            version.reads[iri].has(CALLER) or version.reads[iri].has(REQUESTER)
            for version in (self._comparison.new, self._comparison.old)
            for link in version.profiles.chain(agent)
            for iri in version.profiles.reading[link]
            for pattern in version.patterns_of(iri)
            if any(
                each.doubt.touches(loosely(pattern)) or each.doubt.touches(pattern)
                for each in suspicions
            )
        )

    def _relevant(self, agent: str) -> Iterator[Suspicion]:
        """Leaves out a doubt about spending where one about the verdict tells of the same edit."""
        told = set()
        for suspicion in self._comparison.suspicions(agent):
            doubt = suspicion.doubt
            key = (suspicion.place, doubt.held.rule.iri)
            if doubt.kind == "grant":
                told.add(key)
            if doubt.kind != "spending" or (self._widening and key not in told):
                yield suspicion

    def _witness(
        self, key: object, suspicions: list[Suspicion], agent: str, failures: int
    ) -> Witness | None:
        for witness in self._witnesses[key][-_WITNESSES_REUSED:]:
            if self._finder.confirms(witness, agent):
                return witness
        if self._failures[key] < failures:
            searchable = [each for each in suspicions if each.doubt.kind != "spending"]
            for suspicion in searchable[:_SEARCHES_FOR_A_CHANGE]:
                if found := self._finder.find(suspicion, agent):
                    self._witnesses[key].append(found)
                    return found
            self._failures[key] += 1
        return None

    def _note(
        self,
        group: list[str],
        text: str,
        names: tuple[str, ...],
        witness: Witness | None,
        is_sure: bool = False,
    ) -> None:
        if not group:
            return
        effect = self._sure if witness or is_sure else self._unsure
        if (effect, text, names) not in self._changes:
            self._changes[effect, text, names] = {
                "effect": effect,
                "principals": [],
                "names": list(names),
                "text": text,
                "witness": self._shown(witness, group[0]) if witness else None,
            }
        self._changes[effect, text, names]["principals"] += group

    def _shown(self, witness: Witness, agent: str) -> dict[str, Any]:
        verdicts = (witness.worse, witness.better)
        old, new = verdicts if self._widening else reversed(verdicts)
        budget = witness.books.budget
        used_up = budget and {
            "iri": budget.iri,
            "text": f"{budget.name} ({describe_budget(budget)})",
        }
        request = {"agent": agent, **witness.fields}
        return {"request": request, "old": old, "new": new, "used_up": used_up}


def _name(suspicion: Suspicion) -> str:
    doubt = suspicion.doubt
    return doubt.restricted if "*" in doubt.pattern and doubt.restricted != "*" else doubt.pattern
