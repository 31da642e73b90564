"""What a condition can read, found without running it."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from capgate_kg.conditions.tree import Anchor, Anchored, Constraint, Entity, Party, Rule, Source
from capgate_kg.syntax.graph_paths import GraphPath
from capgate_kg.syntax.paths import Path, parse_path

_SHELL_FACTS = ("$.facts.cwd", "$.facts.shell.home", "$.facts.shell.globs")


class Reads(NamedTuple):
    """A path starts with `@` only if its focus is set further out."""

    paths: frozenset[Path] = frozenset()
    own: frozenset[str] = frozenset()
    links: frozenset[str] = frozenset()
    """The properties of its graph paths."""
    anchors: frozenset[Anchor] = frozenset()
    varies: bool = False
    """Whether the same values can give another outcome later, as a file's links or an age can."""

    @classmethod
    def of_all(cls, parts: Iterable["Reads"]) -> "Reads":
        paths, own, links, anchors, varies = zip(cls(), *parts, strict=True)
        sets = (frozenset().union(*each) for each in (paths, own, links, anchors))
        return cls._make((*sets, any(varies)))

    @property
    def graph(self) -> bool:
        return bool(self.links or self.anchors)

    @property
    def history(self) -> bool:
        return any(path.root in ("earlier", "session") for path in self.paths)

    @property
    def shell(self) -> bool:
        return any(path.root == "shell" for path in self.paths)

    def has(self, party: Party) -> bool:
        return party in self.anchors

    def from_focus(self, focus: Source | None) -> "Reads":
        """With `@` standing for each value at `focus`. A node has no JSON within it to read."""
        relative = {path for path in self.paths if path.root == "focus"}
        joined = map(focus.joined, relative) if isinstance(focus, Path) else ()
        return self._replace(paths=(self.paths - relative).union(joined))

    def about(self, anchor: Anchor | None) -> "Reads":
        return self if anchor is None else Reads.of_all([self.from_focus(None), _of_anchor(anchor)])


def of_source(source: Source) -> Reads:
    if isinstance(source, Anchored):
        return of_source(source.path).about(source.about)
    if isinstance(source, GraphPath):
        return Reads(links=frozenset(each.link for each in source.links()))
    if source.root == "shell":
        argument = f"$.args[{json.dumps(source.steps[0])}]"
        return Reads(frozenset([source, *map(parse_path, (argument, *_SHELL_FACTS))]))
    itself = Reads(frozenset([source]))
    return itself if source.recall is None else Reads.of_all([itself, source.recall.reads])


def of_test(test: Constraint, tested: Source | None = None) -> Reads:
    from capgate_kg.conditions.kinds import KINDS  # A policy with no tests never loads them.

    return Reads.of_all(
        [
            Reads(own=frozenset(test.own), varies=KINDS[test.name].varies),
            *map(of_source, test.paths),
            *map(_of_anchor, test.nodes),
            *(condition.reads.from_focus(tested) for condition in test.conditions),
        ]
    )


def of_selector(rule: Rule) -> Reads:
    assert rule.path is not None
    tests = (of_test(test, rule.path) for test in rule.tests + rule.where)
    return Reads.of_all([of_source(rule.path), *tests]).about(rule.about)


def _of_anchor(anchor: Anchor) -> Reads:
    itself = Reads(anchors=frozenset([anchor]))
    return Reads.of_all([itself, of_source(anchor.path)]) if isinstance(anchor, Entity) else itself
