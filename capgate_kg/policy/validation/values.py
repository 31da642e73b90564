"""Values in small languages of their own (paths, hosts, commands), operands and budgets."""

from collections.abc import Callable, Iterator
from functools import partial

from rdflib import Literal

from capgate_kg.conditions.kinds import KINDS
from capgate_kg.policy.documents import RELATIVE_ROOT
from capgate_kg.policy.validation.literals import is_scalar, is_text, is_time, number_of, text_of
from capgate_kg.policy.validation.ontology import COMPARISONS
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term, is_blank, is_ours, key_of
from capgate_kg.policy.validation.stances import paths_of
from capgate_kg.syntax.local_times import zone_named
from capgate_kg.syntax.numbers import MAX_DIGITS
from capgate_kg.syntax.paths import parse_path
from capgate_kg.syntax.times import parse_duration
from capgate_kg.text import quoted

_NOT_SCALAR = (
    f"this must be text, true, false, or a number of at most {MAX_DIGITS} digits "
    "(in plain digits, if floating point would round it)"
)


def _check_path(
    text: str, plural: bool | None, otherwise: str = "", roots: tuple[str, ...] = ()
) -> None:
    path = parse_path(text)
    if roots and path.root not in roots:
        starts = ", ".join(f"$.{root}" for root in roots)
        raise ValueError(f"this path must start with one of {starts}")
    if plural is not None and path.plural != plural:
        raise ValueError(otherwise)


def _check_kept(text: str) -> None:
    if not text.startswith("$") or parse_path(text).root != "args" or not parse_path(text).steps:
        raise ValueError('this must be the path of an argument, such as "$.args.order"')


_OF_A_CALL = ("args", "facts", "earlier")
_ONE_VALUE = partial(_check_path, plural=False, otherwise="this names one value, so no [*]")
_ANY_PATH = partial(_check_path, plural=None)
_LIST_PATH = partial(
    _check_path, plural=True, otherwise="this selector needs [*] in its path; cg:value takes none"
)
_LANGUAGES: dict[str, Callable[[str], object]] = {
    "value": partial(
        _check_path, plural=False, otherwise="a path with [*] needs cg:every or cg:some"
    ),
    "per": partial(
        _ONE_VALUE,
        otherwise="a pot is named by one value, so no [*]",
        roots=(*_OF_A_CALL, "session"),
    ),
    "amountFrom": partial(_ANY_PATH, roots=_OF_A_CALL),
    "unitFrom": partial(_ONE_VALUE, roots=_OF_A_CALL),
    "keepInLog": _check_kept,
    **dict.fromkeys(("every", "some", "count", "sum"), _LIST_PATH),
    "from": _ANY_PATH,
    "zone": zone_named,
}


def faults(graph: Parsed) -> Iterator[Fault]:
    """Faults in values that the shapes cannot see into."""
    operands = {name: kind.checked for name, kind in KINDS.items() if kind.takes == "text"}
    for key, check in (_LANGUAGES | operands).items():
        for value, users in graph.uses(key).items():
            try:
                if (text := text_of(value)) is not None:
                    check(text)
            except ValueError as error:
                yield from (Fault(str(error), node, key, value) for node in users)
    for key in ("requires", "grantedResource", "own"):
        for value, users in graph.uses(key).items():
            if is_blank(value) or (key != "own" and is_ours(value)):
                yield from (Fault("this needs an IRI of your own", n, key, value) for n in users)
    yield from _operands(graph)
    yield from _entities(graph)
    yield from _own_values(graph)
    yield from _budgets(graph)
    for node, key, value in graph.statements("maxDuration"):
        if parse_duration(str(value)) == 0:
            yield Fault("a role cannot be lent for no time", node, key, value)


def _operands(graph: Parsed) -> Iterator[Fault]:
    for node, key, value in graph.statements("member"):
        if not is_scalar(value):
            yield Fault(_NOT_SCALAR, node, key, value)
    members = {node: graph.values(node, "member") for node in graph.instances("Set")}
    numeric_sets: dict[Term, bool] = {}
    for node, key, value in graph.statements(*COMPARISONS):
        is_bound = KINDS[key].takes == "numbers"
        needs_number = is_bound or graph.has(node, "count", "sum")
        if isinstance(value, Literal):
            if KINDS[key].takes == "times":
                continue
            if not is_scalar(value):
                yield Fault(_NOT_SCALAR, node, key, value)
            elif KINDS[key].takes == "texts" and not is_text(value):
                yield Fault("only text can be searched", node, key, value, "put it in quotes")
            elif needs_number and number_of(value) is None:
                yield Fault("only a number can be compared here", node, key, value)
        elif value in members:
            if needs_number and value not in numeric_sets:
                numeric_sets[value] = all(number_of(each) is not None for each in members[value])
            if needs_number and not (numeric_sets[value] and (members[value] or not is_bound)):
                yield Fault("only a set of numbers can be compared here", node, key, value)
        elif not graph.has(value, "from", "own"):
            message = "an operand is a literal, a declared cg:Set, [ cg:from … ] or [ cg:own … ]"
            hint = None if graph.instances("Set") else "to compare nodes, use cg:is"
            yield Fault(message, node, key, value, hint)
    for key in (name for name, kind in KINDS.items() if kind.takes == "numbers"):
        for node in graph.subjects.get(key, ()):
            if sum(isinstance(value, Literal) for value in graph.values(node, key)) > 1:
                hint = "to Turtle, 1,000 is two values: write 1000"
                yield Fault("only one number can be the bound", node, key, None, hint)


def _entities(graph: Parsed) -> Iterator[Fault]:
    for entity in graph.instances("Entity"):
        if any(path.plural for path in paths_of(graph, entity, "from")):
            hint = 'for each item of a list, use cg:every with cg:satisfies, and cg:from "@"'
            yield Fault("an entity is named by one value, so no [*]", entity, "from", None, hint)
        for key in (*COMPARISONS, "limit"):
            for node in graph.uses(key).get(entity, ()):
                hint = "test a node with cg:is, or read its values: [ cg:about … ; cg:from … ]"
                yield Fault("an entity is a node, and no operand", node, key, entity, hint)


def _own_values(graph: Parsed) -> Iterator[Fault]:
    others = [graph.uses(name) for name in COMPARISONS if KINDS[name].takes != "times"]
    for predicate, readers in graph.uses("own").items():
        takes_times = not any(reader in uses for reader in readers for uses in others)
        key = key_of(str(predicate))
        ours = ((node, value) for node, _, value in graph.statements(key))
        for node, value in graph.others.get(key) or ours:
            unusable = isinstance(value, Literal) and not (
                is_scalar(value) or (takes_times and is_time(value))
            )
            if unusable and not {"Agent", "Human"}.isdisjoint(graph.kinds(node)):
                yield Fault(_NOT_SCALAR, node, key, value, "a condition reads it with cg:own")


def _budgets(graph: Parsed) -> Iterator[Fault]:
    for node in graph.instances("Budget"):
        if is_blank(node) or str.startswith(node, RELATIVE_ROOT):
            hint = "the ledger knows it by that IRI, which must outlive edits and moves"
            yield Fault("a budget needs an absolute IRI", node, hint=hint)
    for node, key, value in graph.statements("window"):
        if parse_duration(str(value)) == 0:
            yield Fault("in a window of no length, nothing would ever count", node, key, value)
    for node, key, budget in graph.statements("budget"):
        ours, theirs = graph.texts(node, "unit")[:1], graph.texts(budget, "unit")[:1]
        differ = [unit.casefold() for unit in ours] != [unit.casefold() for unit in theirs]
        if differ and graph.has(budget, "limit", "unit"):
            mine, its = (quoted(units[0]) if units else "no unit" for units in (ours, theirs))
            message = f"the capability has {mine}, but the budget has {its}"
            yield Fault(message, node, key, budget, "give both the same cg:unit")
