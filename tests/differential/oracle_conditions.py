"""What a condition means, the slow and obvious way. A truth is True, False or None (unknown)."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from tests.differential import oracle_values
from tests.differential.lines import Line
from tests.differential.model import (
    ABSENT,
    CALLER,
    REQUESTER,
    UNKNOWN,
    Combination,
    From,
    InSet,
    Node,
    Own,
    ex,
)
from tests.differential.oracle_values import all_of, any_of, is_scalar, negated, total

MODIFIERS = ("ignoreCase", "zone")


@dataclass(slots=True)
class Scene:
    policy: Any
    request: dict
    caller: Any
    requester: Any
    focus: Any = None

    def on(self, focus):
        return Scene(self.policy, self.request, self.caller, self.requester, focus)

    def about(self, term):
        return self if term is None else self.on(_node(term, self))


def all_hold(conditions, scene):
    found = True
    for condition in conditions:
        if (its := truth(condition, scene)) is False:
            return False
        found = found and its
    return found


def truth(condition, scene):
    scene = scene.about(condition.about)
    if scene.focus is UNKNOWN:
        return None
    if scene.focus is ABSENT:
        return _if_absent(condition)
    if isinstance(condition, Combination):
        return _combined(condition, (truth(part, scene) for part in condition.parts))
    values, tests = select(condition.path, scene), condition.tests
    if values is ABSENT or (condition.selector == "value" and not values):
        return condition.if_absent
    if condition.selector == "value":
        return _passes(values[0], tests, scene) if len(values) == 1 else None
    if condition.selector in ("every", "some"):
        truths = (_passes(value, tests, scene) for value in values)
        return all_of(truths) if condition.selector == "every" else any_of(truths)
    if condition.selector == "sum":
        return _passes(total(values), tests, scene)
    counted = [None if v is UNKNOWN else _passes(v, condition.where or {}, scene) for v in values]
    return None if None in counted else _passes(sum(counted), tests, scene)


def _passes(value, tests, scene):
    return all_of([_test(test, value, tests, scene) for test in tests if test not in MODIFIERS])


def _combined(condition, parts):
    if condition.combinator == "not":
        return negated(next(parts))
    return all_of(parts) if condition.combinator == "allOf" else any_of(parts)


def _if_absent(condition):
    if isinstance(condition, Combination) and condition.if_absent is None:
        return _combined(condition, map(_if_absent, condition.parts))
    return condition.if_absent


def _test(test, value, tests, scene):
    if test in ("satisfies", "is"):
        return on_structure(test, value, tests[test], scene)
    operands = resolve(tests[test], scene, only_scalars=test != "mentionedIn")
    return oracle_values.apply_test(test, value, operands, scene.request, tests)


def on_structure(test, value, operands, scene):
    if test == "satisfies":
        return None if value is UNKNOWN else all_hold(operands, scene.on(value))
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
    named = scene.policy.named(entity.id, values[0]) if is_scalar(values[0]) else []
    return named[0] if len(named) == 1 else UNKNOWN


def select(path, scene):
    """ABSENT, or the list of values at the path, some of which may be UNKNOWN."""
    if not isinstance(path, str):
        if not isinstance(scene.focus, Node):
            return [UNKNOWN]
        return scene.policy.reach(scene.focus, path)
    root = scene.focus if path.startswith("@") else _document(path, scene)
    return ABSENT if root is ABSENT else walk(path, root)


def walk(path, root):
    value, steps = root, iter(_steps(path))
    for step in steps:
        if step in (dict, list):
            break
        if (value := _step(value, step)) is None:
            return ABSENT
    else:
        return [UNKNOWN if value is None else value]
    values = _items(value, step)
    for step in steps:
        if step in (dict, list):
            values = [item for value in values for item in _items(value, step)]
        else:
            values = [_step(value, step) for value in values]
    return [UNKNOWN if value is None else value for value in values]


@lru_cache(10_000)
def _steps(path):
    """Each is a name, an index, `dict` for `.*` or `list` for `[*]`."""
    return [
        dict if name == "*" else list if index == "*" else int(index) if index else name or quoted
        for name, quoted, index in re.findall(r"\.(\w+|\*)|\['([^']*)'\]|\[(\*|-?\d+)\]", path)
    ]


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
    if path.startswith(("$.args", "$.facts")):
        return request
    if path.startswith("$.shell"):
        name, cwd = _steps(path)[1], request.get("facts", {}).get("cwd", ".")
        if (line := request.get("args", {}).get(name)) is None:
            return ABSENT
        return {"shell": {name: line.reading(cwd) if isinstance(line, Line) else UNKNOWN}}
    document = {"now": request["at"]}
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
        if not scene.policy.is_recalled(recall.id, given["capability"]):
            continue
        status = "succeeded" if "result" in given else "running"
        call = {"args": {}, "status": status, "at": scene.request["at"]} | given
        if call["status"] == "running":
            call["result"] = UNKNOWN
        window = recall.window_seconds
        if window and now - datetime.fromisoformat(call["at"]) > timedelta(seconds=window):
            continue
        belongs = all_hold(recall.when, scene.on(call))
        if belongs is not False:
            yield call if belongs and "released" not in call else UNKNOWN
