"""Conditions, read from the graph and compiled once per policy."""

from collections.abc import Callable, Iterable
from functools import cache
from threading import RLock
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pyoxigraph import BlankNode, Literal, NamedNode, Store

from capgate_kg.conditions.condition import Combination, Condition, Selection
from capgate_kg.conditions.kinds import KINDS
from capgate_kg.conditions.tree import (
    CALLER,
    COMBINATORS,
    REQUESTER,
    SELECTORS,
    Anchor,
    Anchored,
    Constant,
    Constants,
    Constraint,
    Entity,
    Rule,
    Source,
    ValueSet,
    set_key,
    source_key,
)
from capgate_kg.errors import PolicyError, Problem
from capgate_kg.graph.sparql import Term, scalar, select
from capgate_kg.policy.vocabulary import ANNOTATIONS, CG, RDF
from capgate_kg.syntax.graph_paths import GraphPath, Node
from capgate_kg.syntax.numbers import as_number
from capgate_kg.syntax.paths import Path, parse_path
from capgate_kg.syntax.times import parse_duration

if TYPE_CHECKING:
    from capgate_kg.conditions.recalls import Recall

T = TypeVar("T")
Subject: TypeAlias = NamedNode | BlankNode
_Statements: TypeAlias = dict[str, list[Term]]
"""Values by property: one of ours by its local name, any other as `<IRI>`."""

_TYPE = f"{RDF}type"
_SET, _ENTITY = NamedNode(f"{CG}Set"), NamedNode(f"{CG}Entity")
_PARTIES: dict[Term, Anchor] = {
    NamedNode(f"{CG}Caller"): CALLER,
    NamedNode(f"{CG}Requester"): REQUESTER,
}


class ConditionReader:
    """Threads may share one reader. Its memory is bounded by the size of the policy."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = RLock()
        self._conditions: dict[Subject, Condition] = {}
        self._recalls: dict[str, Recall] = {}
        self._sets: dict[Subject, ValueSet] = {}
        # Equal conditions share one compiled form, which then stays in the processor's cache.
        self._selection = cache(Selection)

    def read(self, node: Subject) -> Condition:
        """Raises PolicyError for anything that it does not understand, as the next three do."""
        return self._guarded(node, self._condition)

    def limit(self, node: Subject) -> Constraint:
        """The operand that a `cg:limit` is."""
        return self._guarded(node, lambda operand: self._test("atMost", [operand]))

    def path(self, text: Literal) -> Path:
        return self._guarded(text, self._json_path)

    def recall(self, name: str) -> "Recall":
        return self._guarded(Literal(name), lambda term: self._recall(term.value))

    def _guarded(self, term: Term, read: Callable[[Term], T]) -> T:
        with self._lock:
            try:
                return read(term)
            except ValueError as error:
                cause = str(error)
            except RecursionError:
                cause = "it contains itself, or is nested too deeply"
        raise PolicyError([Problem(f"the condition cannot be used: {cause}", node=str(term))])

    def _condition(self, term: Term) -> Condition:
        node = _node(term)
        if node not in self._conditions:
            self._conditions[node] = self._compile(self._statements(node))
        return self._conditions[node]

    def _statements(self, node: Subject) -> _Statements:
        said: _Statements = {}
        for _, predicate, value in select(self._store, "condition", node=node):
            iri = predicate.value
            if iri.startswith(CG):
                said.setdefault(iri.removeprefix(CG), []).append(value)
            elif iri == _TYPE:
                if value == _SET:  # A set may be empty. No other type has a bearing.
                    said.setdefault("member", [])
            elif not iri.startswith(ANNOTATIONS):
                said.setdefault(f"<{iri}>", []).append(value)
        return said

    def _compile(self, said: _Statements) -> Condition:
        kinds = [kind for kind in COMBINATORS + SELECTORS if kind in said]
        if len(kinds) != 1:
            raise ValueError("it needs exactly one combinator or selector")
        kind = kinds[0]
        message = " ".join(sorted(term.value for term in said.pop("message", ()))) or None
        about = self._anchor(_only(said.pop("about"))) if "about" in said else None
        if_absent = _boolean(_only(said.pop("ifAbsent"))) if "ifAbsent" in said else None
        if kind in COMBINATORS:
            _refuse_others(said, [kind])
            if about is None and if_absent is not None:
                raise ValueError("cg:ifAbsent has no meaning there")
            return Combination(kind, map(self._condition, said[kind]), message, about, if_absent)
        path = self._path(_only(said.pop(kind)))
        where: tuple[Constraint, ...] = ()
        if "where" in said:
            where = self._tests(self._statements(_node(_only(said.pop("where")))))
        rule = Rule(kind, (), path, self._tests(said), where, if_absent, about)
        return self._selection(rule, message)

    def _tests(self, said: _Statements) -> tuple[Constraint, ...]:
        names = [name for name in KINDS if name in said]
        _refuse_others(said, [*names, *(KINDS[name].modifier or name for name in names)])
        if not names:
            raise ValueError("it has no test")
        modified: dict[str | None, dict[str, Any]] = {}
        if "ignoreCase" in said:
            modified["ignoreCase"] = {"ignore_case": _boolean(_only(said["ignoreCase"]))}
        if "zone" in said:
            modified["zone"] = {"zone": _text(_only(said["zone"]))}
        return tuple(
            self._test(name, said[name])._replace(**modified.get(KINDS[name].modifier, {}))
            for name in names
        )

    def _test(self, name: str, operands: list[Term]) -> Constraint:
        if KINDS[name].takes == "duration":
            # One spelling may come under both of the duration types.
            spellings: list[Term] = list({Literal(_text(term)) for term in operands})
            return Constraint(name, (_duration(_only(spellings)),))
        if KINDS[name].takes == "nodes":
            return Constraint(name, nodes=tuple(sorted(map(self._anchor, operands), key=repr)))
        if KINDS[name].takes == "conditions":
            nested = sorted(map(self._condition, operands), key=lambda each: each.sort_key)
            return Constraint(name, conditions=tuple(nested))
        if not KINDS[name].compares:
            return Constraint(name, _in_order(Constant.of(_text(term)) for term in operands))
        constants = _in_order(_constant(term) for term in operands if isinstance(term, Literal))
        others = {self._operand(term) for term in operands if not isinstance(term, Literal)}
        sets = sorted((one for one in others if isinstance(one, ValueSet)), key=set_key)
        paths = sorted((one for one in others if isinstance(one, Source)), key=source_key)
        own = sorted(one for one in others if isinstance(one, str))
        return Constraint(name, constants, tuple(sets), tuple(paths), tuple(own))

    def _operand(self, node: Subject) -> ValueSet | Source | str:
        """A set, the path of a `cg:from`, or the property IRI of a `cg:own`."""
        if node in self._sets:
            return self._sets[node]
        said = self._statements(node)
        if said.keys() == {"from"}:
            return self._path(_only(said["from"]))
        if said.keys() == {"from", "about"}:
            return Anchored(self._anchor(_only(said["about"])), self._path(_only(said["from"])))
        if said.keys() == {"own"} and isinstance(predicate := _only(said["own"]), NamedNode):
            return predicate.value
        if "member" not in said:
            raise ValueError(f"{node} is not a cg:Set, a [ cg:from PATH ] or a [ cg:own PROPERTY ]")
        # A set is part of the user's own graph, which may say more about it.
        _refuse_others([name for name in said if not name.startswith("<")], ["member"])
        members = Constants(map(_constant, said["member"]))
        self._sets[node] = ValueSet(node.value if isinstance(node, NamedNode) else "", members)
        return self._sets[node]

    def _anchor(self, term: Term) -> Anchor:
        node = _node(term)
        if party := _PARTIES.get(node):
            return party
        if (node, NamedNode(_TYPE), _ENTITY) not in select(self._store, "condition", node=node):
            return Node.of(_iri(node))
        said = self._statements(node)
        _refuse_others(said, ("from", "class", "key"))
        path = self._json_path(_only(said.get("from", [])))
        if path.plural:
            raise ValueError("an entity is named by one value")
        key = _iri(_only(said["key"])) if "key" in said else None
        iri = node.value if isinstance(node, NamedNode) else ""
        return Entity(iri, path, _iri(_only(said.get("class", []))), key)

    def _path(self, term: Term) -> Path | GraphPath:
        if isinstance(term, Literal):
            return self._json_path(term)
        from capgate_kg.policy.shacl_paths import graph_path

        return graph_path(term, self._values)

    def _values(self, node: Term, predicate: str) -> list[Term]:
        rows = select(self._store, "condition", node=node)
        return [value for _, key, value in rows if key.value == predicate]

    def _json_path(self, term: Term) -> Path:
        path = parse_path(_text(term))
        if path.root != "earlier":
            return path
        return path._replace(recall=self._recall(str(path.steps[0])))

    def _recall(self, name: str) -> "Recall":
        from capgate_kg.conditions.recalls import Recall

        if name not in self._recalls:
            rows = select(self._store, "recalls")
            node = _only([node for node, called in rows if called.value == name])
            said = self._statements(_node(node))
            _refuse_others(said, ("name", "calls", "when", "window"))
            when = sorted(map(self._condition, said.get("when", ())), key=lambda c: c.sort_key)
            window = int(_duration(said["window"][0]).value) if "window" in said else None
            patterns = map(_text, said.get("calls", ()))
            self._recalls[name] = Recall(node.value, name, patterns, when, window)
        return self._recalls[name]


def _iri(term: Term) -> str:
    if not isinstance(term, NamedNode):
        raise ValueError(f"{term} is not an IRI")
    return term.value


def _refuse_others(names: Iterable[str], expected: Iterable[str]) -> None:
    others = set(names).difference(expected)
    if others:
        name = min(others)
        raise ValueError(f"{name if name.startswith('<') else f'cg:{name}'} has no meaning there")


def _in_order(constants: Iterable[Constant]) -> tuple[Constant, ...]:
    return tuple(sorted(set(constants)))


def _only(terms: list[Term]) -> Term:
    if len(terms) != 1:
        raise ValueError(f"one value is expected, not {', '.join(sorted(map(str, terms)))}")
    return terms[0]


def _node(term: Term) -> Subject:
    if not isinstance(term, Subject):
        raise ValueError(f"{term} is not a node")
    return term


def _constant(term: Term) -> Constant:
    if not isinstance(term, Literal):
        raise ValueError(f"{term} is not a literal")
    constant = Constant.of(scalar(term))
    if constant.type == "number" and as_number(constant.value) is None:
        raise ValueError(f"{term} is not a finite number within the limit on digits")
    return constant


def _text(term: Term) -> str:
    value = _constant(term).value
    if not isinstance(value, str):
        raise ValueError(f"{term} is not text")
    return value


def _boolean(term: Term) -> bool:
    value = _constant(term).value
    if not isinstance(value, bool):
        raise ValueError(f"{term} is not true or false")
    return value


def _duration(term: Term) -> Constant:
    nanoseconds = parse_duration(_text(term))
    if nanoseconds is None:
        raise ValueError(f"{term} is not a duration such as PT24H")
    return Constant("duration", nanoseconds)
