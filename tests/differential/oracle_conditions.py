"""What a condition means, the slow and obvious way. A truth is True, False or None (unknown)."""

import re
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from tests.differential import oracle_graph, oracle_values
from tests.differential.model import (
    CALLER,
    NAMESPACE,
    REQUESTER,
    Combination,
    From,
    InSet,
    Node,
    Own,
    ex,
)
from tests.differential.oracle_values import all_of, any_of, is_scalar, matches, negated, total

ABSENT = object()
UNKNOWN = object()
MODIFIERS = ("ignoreCase", "zone")


class Scene(NamedTuple):
    policy: Any
    request: dict
    caller: Any
    requester: Any
    focus: Any = None

    def about(self, term):
        return self if term is None else self._replace(focus=_node(term, self))


def truth(condition, scene):
    scene = scene.about(condition.about)
    if scene.focus is UNKNOWN:
        return None
    if scene.focus is ABSENT:
        return _if_absent(condition)
    if isinstance(condition, Combination):
        return _combined(condition, [truth(part, scene) for part in condition.parts])

    def passes(value, tests=condition.tests):
        return all_of(_test(test, value, tests, scene) for test in tests if test not in MODIFIERS)

    values = select(condition.path, scene)
    if values is ABSENT or (condition.selector == "value" and not values):
        return condition.if_absent
    if condition.selector == "value":
        return passes(values[0]) if len(values) == 1 else None
    if condition.selector in ("every", "some"):
        return (all_of if condition.selector == "every" else any_of)(map(passes, values))
    if condition.selector == "sum":
        return passes(total(values))
    counted = [None if v is UNKNOWN else passes(v, condition.where or {}) for v in values]
    return None if None in counted else passes(sum(counted))


def _combined(condition, parts):
    if condition.combinator == "not":
        return negated(parts[0])
    return all_of(parts) if condition.combinator == "allOf" else any_of(parts)


def _if_absent(condition):
    if isinstance(condition, Combination) and condition.if_absent is None:
        return _combined(condition, list(map(_if_absent, condition.parts)))
    return condition.if_absent


def _test(test, value, tests, scene):
    if test in ("satisfies", "is"):
        return on_structure(test, value, tests[test], scene)
    operands = resolve(tests[test], scene, only_scalars=test != "mentionedIn")
    return oracle_values.apply_test(test, value, operands, scene.request, tests)


def on_structure(test, value, operands, scene):
    if test == "satisfies":
        inner = scene._replace(focus=value)
        return None if value is UNKNOWN else all_of(truth(each, inner) for each in operands)
    if not isinstance(value, Node):
        return None
    nodes = [_node(each, scene) for each in operands]
    return any_of(value == node if isinstance(node, Node) else None for node in nodes)


def resolve(operands, scene, only_scalars=True):
    """The operands' values, or None if one cannot be had."""
    resolved = []
    for operand in operands:
        match operand:
            case InSet():
                values = scene.policy.sets[operand.id]
            case From():
                inner = scene.about(operand.about)
                lost = inner.focus is ABSENT or inner.focus is UNKNOWN
                values = ABSENT if lost else select(operand.path, inner)
                if not values and not isinstance(operand.path, str):
                    return None
            case Own():
                values = scene.caller.own.get(operand.property) or ABSENT
            case _:
                resolved.append(operand)
                continue
        if values is ABSENT or UNKNOWN in values:
            return None
        if only_scalars and not all(map(is_scalar, values)):
            return None
        resolved += values
    return resolved


def _node(term, scene):
    """The node that a party, an entity or an IRI stands for, or ABSENT or UNKNOWN."""
    if term in (CALLER, REQUESTER):
        principal = scene.caller if term == CALLER else scene.requester
        return ex(principal.id) if principal else UNKNOWN
    entity = scene.policy.entities.get(term.spelt.removeprefix("ex:"))
    if entity is None:
        return term
    values = select(entity.path, scene)
    if values is ABSENT:
        return ABSENT
    triples = oracle_graph.triples_of(scene.policy)

    def is_named(node):
        if entity.key is None:
            return node.spelt.startswith("ex:") and values[0] == NAMESPACE + node.spelt[3:]
        keys = oracle_graph.reach(triples, node, entity.key)
        return is_scalar(values[0]) and oracle_values.one_of(values[0], keys)

    named = list(filter(is_named, oracle_graph.members(triples, entity.of_class)))
    return named[0] if len(named) == 1 else UNKNOWN


def select(path, scene):
    """ABSENT, or the list of values at the path, some of which may be UNKNOWN."""
    if not isinstance(path, str):
        if not isinstance(scene.focus, Node):
            return [UNKNOWN]
        return list(oracle_graph.reach(oracle_graph.triples_of(scene.policy), scene.focus, path))
    root = scene.focus if path.startswith("@") else _document(path, scene)
    return ABSENT if root is ABSENT else walk(path, root)


def walk(path, root):
    values, fanned_out = [root], False
    for name, quoted, index in re.findall(r"\.(\w+|\*)|\['([^']*)'\]|\[(\*|-?\d+)\]", path):
        if "*" in (name, index):
            values = [item for value in values for item in _items(value, dict if name else list)]
            fanned_out = True
            continue
        values = [_step(value, int(index) if index else name or quoted) for value in values]
        if not fanned_out and values[0] is None:
            return ABSENT
    return [UNKNOWN if value is None else value for value in values]


def _items(value, kind):
    if not isinstance(value, kind):
        return [UNKNOWN]
    return value.values() if kind is dict else value


def _step(value, key):
    if isinstance(key, str):
        return value.get(key) if isinstance(value, dict) else UNKNOWN
    if not isinstance(value, list):
        return UNKNOWN
    if not -len(value) <= key < len(value):
        return None
    on_the_way = value[: key + 1] if key >= 0 else value[key:]
    return UNKNOWN if any(item is UNKNOWN for item in on_the_way) else value[key]


def _document(path, scene):
    """What `$` stands for, with only the recall that the path names."""
    request = scene.request
    document = {"args": request.get("args"), "facts": request.get("facts"), "now": request["at"]}
    if (history := request.get("history")) is not None:
        name = request.get("session", "(a given history)")
        document["session"] = {"id": name, "said": history["said"]}
        document["earlier"] = {
            recall.called: list(_recalled(recall, history["calls"], scene))
            for recall in scene.policy.recalls.values()
            if path.startswith(f"$.earlier.{recall.called}[")
        }
    return document


def _recalled(recall, calls, scene):
    now = datetime.fromisoformat(scene.request["at"])
    for given in calls:
        status = "succeeded" if "result" in given else "running"
        call = {"args": {}, "status": status, "at": scene.request["at"]} | given
        if call["status"] == "running":
            call["result"] = UNKNOWN
        name, window = call["capability"].strip().casefold(), recall.window_seconds
        if not any(matches(pattern.casefold(), name) for pattern in recall.patterns):
            continue
        if window and now - datetime.fromisoformat(call["at"]) > timedelta(seconds=window):
            continue
        belongs = all_of(truth(each, scene._replace(focus=call)) for each in recall.when)
        if belongs is not False:
            yield call if belongs and "released" not in call else UNKNOWN
