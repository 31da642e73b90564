"""Rules that read the graph or the session, in words that a model can plan from."""

import re
from copy import copy

from capgate_kg.conditions import Constraint, Rule, wording
from capgate_kg.conditions.context import Graph
from capgate_kg.conditions.tree import CALLER, Anchor, Anchored, Entity, Party, Source
from capgate_kg.syntax.graph_paths import GraphPath, in_words
from capgate_kg.syntax.paths import EACH, Path
from capgate_kg.syntax.times import describe_duration
from capgate_kg.text import shorten

_RELATES = re.compile(r"\b(of|by|to|in|on|at|from|with|for|under|within)$")
_IS_VERB = re.compile(r"(\w*[^\Wsu]s|can|may)\b")
_REPEATS = {"*": "zero or more times", "+": "one or more times", "?": "once or not at all"}
_QUANTITIES = {
    "value": "the one value among {}",
    "every": "each of {}",
    "some": "one of {}",
    "count": "the number of {}",
    "sum": "the sum of {}",
}


class Prose:
    """Of the graph it reads only the labels of the terms that a rule names."""

    def __init__(self, graph: Graph | None, caller: str = "the caller") -> None:
        self._graph, self._caller = graph, caller

    def of(self, caller: str) -> "Prose":
        """For the rules of another principal, who is called this."""
        other = copy(self)
        other._caller = caller
        return other

    def condition(self, rule: Rule, focus: str | None = None) -> str:
        focus = focus if rule.about is None else self._anchor(rule.about)
        parts = [self.condition(part, focus) for part in rule.parts]
        if rule.kind == "not":
            words = f"not ({parts[0]})"
        elif len(parts) > 1:
            joint = " and " if rule.kind == "allOf" else " or "
            words = wording.listed((f"({part})" for part in parts), len(parts), joint)
        else:
            words = parts[0] if parts else self._selection(rule, focus)
        if rule.if_absent is None:
            return words
        return f"{words} ({wording.show(rule.if_absent)} if absent)"

    def limit(self, operand: Constraint) -> str:
        return self._operands(operand, None)[0]

    def _selection(self, rule: Rule, focus: str | None) -> str:
        assert rule.path is not None
        place, tests = self._source(rule.path, focus), self._tests(rule.tests, focus)
        if rule.path.root in ("args", "facts"):
            subject = wording.describe_subject(rule._replace(where=()))
        elif rule.kind == "value" and (isinstance(rule.path, Path) or self._noun(rule.path)):
            subject = self._source(rule.path, focus, is_one=True)
        elif rule.kind == "some" and [test.name for test in rule.tests] == ["is"]:
            return f"{tests} {'are' if tests == 'you' else 'is'} among {place}"
        else:
            subject = _QUANTITIES[rule.kind].format(place)
        where = f" that are {self._tests(rule.where, focus)}" if rule.where else ""
        return f"{subject}{where} is {tests}"

    def _tests(self, tests: tuple[Constraint, ...], focus: str | None) -> str:
        return " and ".join(wording.describe_test(t, self._operands(t, focus)) for t in tests)

    def _operands(self, test: Constraint, focus: str | None) -> list[str]:
        return [
            *(self._source(path, focus, is_one=True) for path in test.paths),
            *map(self._anchor, test.nodes),
            *(f"({self.condition(each.tree)})" for each in test.conditions[: wording.MAX_LISTED]),
            *wording.describe_operands(test._replace(paths=(), nodes=(), conditions=())),
        ]

    def _anchor(self, anchor: Anchor) -> str:
        if isinstance(anchor, Entity):
            return f"the {self._term(anchor.of_class)} named by {self._source(anchor.path, None)}"
        if isinstance(anchor, Party):
            return self._caller if anchor == CALLER else "the human whom the call is for"
        return self._label(anchor.iri) or shorten(anchor.name)

    def _source(self, source: Source, focus: str | None, is_one: bool = False) -> str:
        if isinstance(source, Anchored):
            return self._source(source.path, self._anchor(source.about), is_one)
        if isinstance(source, GraphPath):
            if noun := self._noun(source):
                return _part_of(noun if is_one else f"{noun} values", focus)
            things = "value" if is_one else "things"
            return f"the {things} reached from {focus or 'it'} ({self._walk(source)})"
        match source.root:
            case "focus":
                field = shorten(source.text[1:].removeprefix("."), 200)
                return _part_of(field, focus) if field else focus or "it"
            case "now":
                return "the time of the call"
            case "session" if source.steps[1:] in ((EACH,), (-1,)):
                return f"the user's {'messages' if source.plural else 'last message'}"
            case "earlier" if source.recall is not None:
                return self._recalled(source)
        return shorten(source.text, 200)

    def _recalled(self, path: Path) -> str:
        recall, index = path.recall, path.steps[1]
        which = {EACH: "the earlier calls", -1: "the latest call", 0: "the first call"}
        words = which.get(index, f"call [{index}] among those")
        words += f" to {' or '.join(map(shorten, sorted(recall.patterns)))} in this session"
        if recall.window:
            words += f", within the last {describe_duration(recall.window)}"
        if recall.when:
            words += (
                f" (only calls where {' and '.join(self.condition(c.tree) for c in recall.when)})"
            )
        field = shorten(path.text.split("]", 1)[1].removeprefix("."), 200)
        return f"the {field}{' values' * path.plural} of {words}" if field else words

    def _walk(self, path: GraphPath, is_part: bool = False) -> str:
        if path.form == "link":
            return f'follow "{self._term(path.link)}"'
        if path.form == "^":
            words = self._term(path.link)
            if _IS_VERB.match(words):
                return f"go to whatever {words} that"
            if _RELATES.search(words):
                return f"go to whatever is {words} that"
            return f"go to whatever has that as its {words}"
        parts = [self._walk(part, path.form != "/") for part in path.parts]
        if path.form in _REPEATS:
            words = f"{parts[0]} {_REPEATS[path.form]}"
        else:
            words = ", then ".join(parts) if path.form == "/" else f"either {' or '.join(parts)}"
        return f"({words})" if is_part else words

    def _noun(self, path: GraphPath) -> str | None:
        """The words for a single link, if they can follow "its"."""
        words = self._term(path.link) if path.form == "link" else None
        return None if not words or _IS_VERB.match(words) or _RELATES.search(words) else words

    def _term(self, iri: str) -> str:
        return self._label(iri) or shorten(in_words(iri))

    def _label(self, iri: str | None) -> str | None:
        label = None if iri is None or self._graph is None else self._graph.label(iri)
        return label and shorten(" ".join(label.split()))


def _part_of(noun: str, whole: str | None) -> str:
    if whole in (None, "you"):
        return f"{'your' if whole else 'its'} {noun}"
    return f"the {noun} of {whole}"
