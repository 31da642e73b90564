"""Conditions, read from the graph and compiled once per policy."""

from collections.abc import Iterable
from functools import cache
from threading import Lock
from typing import TypeAlias

from pyoxigraph import BlankNode, Literal, NamedNode, Store

from capgate_kg.conditions import Combination, Condition, Selection
from capgate_kg.conditions.kinds import KINDS
from capgate_kg.conditions.tree import (
    COMBINATORS,
    SELECTORS,
    Constant,
    Constants,
    Constraint,
    Rule,
    ValueSet,
    set_key,
)
from capgate_kg.errors import PolicyError, Problem
from capgate_kg.graph.sparql import Term, scalar, select
from capgate_kg.policy.vocabulary import ANNOTATIONS, CG, RDF
from capgate_kg.syntax.numbers import as_number
from capgate_kg.syntax.paths import Path, parse_path
from capgate_kg.syntax.times import parse_duration

Node: TypeAlias = NamedNode | BlankNode
_Statements: TypeAlias = dict[str, list[Term]]
"""Values by property: one of ours by its local name, any other as `<IRI>`."""

_TYPE = f"{RDF}type"
_SET = NamedNode(f"{CG}Set")


class ConditionReader:
    """Threads may share one reader. Its memory is bounded by the size of the policy."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = Lock()
        self._conditions: dict[Node, Condition] = {}
        self._sets: dict[Node, ValueSet] = {}
        # Equal conditions share one compiled form, which then stays in the processor's cache.
        self._selection = cache(Selection)

    def read(self, node: Node) -> Condition:
        """Raises PolicyError for anything that it does not understand."""
        with self._lock:
            try:
                return self._condition(node)
            except ValueError as error:
                cause = str(error)
            except RecursionError:
                cause = "it contains itself, or is nested too deeply"
        raise PolicyError([Problem(f"the condition cannot be used: {cause}", node=str(node))])

    def _condition(self, term: Term) -> Condition:
        node = _node(term)
        if node not in self._conditions:
            self._conditions[node] = self._compile(self._statements(node))
        return self._conditions[node]

    def _statements(self, node: Node) -> _Statements:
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
        if kind in COMBINATORS:
            _refuse_others(said, [kind])
            return Combination(kind, [self._condition(part) for part in said[kind]], message)
        path = parse_path(_text(_only(said.pop(kind))))
        if_absent = _boolean(_only(said.pop("ifAbsent"))) if "ifAbsent" in said else None
        where: tuple[Constraint, ...] = ()
        if "where" in said:
            where = self._tests(self._statements(_node(_only(said.pop("where")))))
        return self._selection(Rule(kind, (), path, self._tests(said), where, if_absent), message)

    def _tests(self, said: _Statements) -> tuple[Constraint, ...]:
        _refuse_others(said, KINDS)
        if not said:
            raise ValueError("it has no test")
        return tuple(self._test(name, said[name]) for name in KINDS if name in said)

    def _test(self, name: str, operands: list[Term]) -> Constraint:
        if KINDS[name].takes == "duration":
            # One spelling may come under both of the duration types.
            spellings: list[Term] = list({Literal(_text(term)) for term in operands})
            return Constraint(name, (_duration(_only(spellings)),))
        if not KINDS[name].compares:
            return Constraint(name, _in_order(Constant.of(_text(term)) for term in operands))
        constants = _in_order(_constant(term) for term in operands if isinstance(term, Literal))
        others = {self._operand(term) for term in operands if not isinstance(term, Literal)}
        sets = sorted((one for one in others if isinstance(one, ValueSet)), key=set_key)
        paths = sorted(one for one in others if isinstance(one, Path))
        own = sorted(one for one in others if isinstance(one, str))
        return Constraint(name, constants, tuple(sets), tuple(paths), tuple(own))

    def _operand(self, node: Node) -> ValueSet | Path | str:
        """A set, the path of a `cg:from`, or the property IRI of a `cg:own`."""
        if node in self._sets:
            return self._sets[node]
        said = self._statements(node)
        if said.keys() == {"from"}:
            return parse_path(_text(_only(said["from"])))
        if said.keys() == {"own"} and isinstance(predicate := _only(said["own"]), NamedNode):
            return predicate.value
        if "member" not in said:
            raise ValueError(f"{node} is not a cg:Set, a [ cg:from PATH ] or a [ cg:own PROPERTY ]")
        # A set is part of the user's own graph, which may say more about it.
        _refuse_others([name for name in said if not name.startswith("<")], ["member"])
        members = Constants(map(_constant, said["member"]))
        self._sets[node] = ValueSet(node.value if isinstance(node, NamedNode) else "", members)
        return self._sets[node]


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


def _node(term: Term) -> Node:
    if not isinstance(term, Node):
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
