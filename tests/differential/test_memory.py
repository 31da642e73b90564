"""A history that grows, or that keeps only some values, answers as the whole one does."""

import json
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from capgate_kg import Gate
from capgate_kg.conditions.history import EarlierCall, History
from capgate_kg.conditions.keeping import kept, restored
from capgate_kg.decision.request import Request
from capgate_kg.syntax.paths import UNKNOWN, parse_path
from capgate_kg.syntax.times import parse_instant
from tests.differential import oracle, sessions
from tests.differential.books import ListBooks
from tests.differential.compare import load
from tests.differential.model import Capability, Holder, Selection
from tests.differential.one_by_one import policy_of_checks, questions
from tests.differential.oracle_policy import Reading
from tests.differential.pools import NOW, TOOLS

NAMES = ["a", "b", "all", "some"]  # The last two are words of the kept form.
STEPS = [*(f".{name}" for name in NAMES), ".a", "[*]", ".*", "[0]", "[1]", "[-1]"]
BY_ENDING = [
    Selection("value", "@.status", {"oneOf": ["succeeded"]}),
    Selection("value", "@.status", {"oneOf": ["running"]}),
    Selection("value", "@.result.number", {"atMost": [5]}, if_absent=False),
]


class SessionBooks(ListBooks):
    def __init__(self, history):
        super().__init__()
        self.history = lambda *_: history


def grow(rng, history, given):
    """One more call starts, or one that is running ends. `given` is the same as a `history`."""
    running = [at for at, call in enumerate(given) if call["status"] == "running"]
    call = {"args": {}, "at": NOW.isoformat()} | sessions.random_call(rng)
    if running and rng.random() < 0.45:
        at, result = rng.choice(running), call.get("result")
        given[at] |= {"status": "failed" if result is None else "succeeded", "result": result}
        history.finish(at, given[at]["status"], result)
        return
    if given and rng.random() < 0.95:  # Clocks seldom go back.
        call["at"] = max(call["at"], given[-1]["at"]) if len(given) > 1 else "2030-05-31T00:00:00Z"
    given.append({key: call[key] for key in ("capability", "args", "at")} | {"status": "running"})
    history.add(EarlierCall(call["capability"], parse_instant(call["at"]), call["args"], "running"))


@pytest.mark.parametrize("seed", range(1, 12, 2))
def test_a_growing_history_answers_as_a_fresh_one_and_as_the_oracle(seed, tmp_path):
    rng, policy = random.Random(seed), policy_of_checks(seed)
    recall = policy.recalls["seen0"]  # A call joins this one or leaves it when it ends.
    recall.patterns, recall.when = ["*"], [BY_ENDING[seed // 2 % 3]]
    for name, capability in policy.capabilities.items():
        if "$.earlier" not in repr(capability):
            policy.holders["Everybody"].capabilities.remove(name)
    gate, history, given = load(policy, tmp_path), History("one"), []
    reading = Reading(policy)
    for _ in range(40):
        for _ in range(rng.choice([1, 1, 3])):
            grow(rng, history, given)
        for request in questions(rng, policy, 1):
            if request["capability"] in policy.holders["Everybody"].capabilities:
                request |= {"session": "one", "history": {"said": [], "calls": given}}
                grown = gate.decide(Request(**request | {"history": None}), SessionBooks(history))
                assert grown.to_dict() == gate.authorize(**request).to_dict()
                assert grown.verdict == oracle.decide(reading, request).verdict


@pytest.mark.parametrize("seed", range(1, 9, 2))
def test_a_session_in_the_ledger_answers_as_the_oracle_does_on_all_of_it(seed, tmp_path):
    """The ledger keeps only what rules read, and that must be enough."""
    rng, policy = random.Random(seed), policy_of_checks(seed)
    policy.capabilities["Tools"] = Capability("Tools", "Public", covers=TOOLS)
    policy.holders["player"] = Holder("player", "Agent", capabilities=["Tools"])
    gate = Gate(load(policy, tmp_path).policy, tmp_path / "ledger.db")
    history, reading = {"said": [], "calls": []}, Reading(policy)
    for _ in range(8):
        call = {"args": {}} | sessions.random_call(rng) | {"capability": rng.choice(TOOLS)}
        call |= {"at": datetime.now(UTC).isoformat(), "status": "running"}
        admitted = gate.admit("player", call["capability"], args=call["args"], session="one")
        if "result" in call:
            call["status"] = "succeeded"
            gate.record(admitted.id, result=call["result"])
        history["calls"].append(call)
        history["said"].append(rng.choice(sessions.SAID[:-1]))
        gate.tell("one", history["said"][-1])
        at = (datetime.now(UTC) + timedelta(minutes=rng.choice([10, 90]))).isoformat()
        for request in questions(rng, policy, 1):
            request |= {"session": "one", "history": None, "at": at}
            expected = oracle.decide(reading, request | {"history": history}).verdict
            assert gate.authorize(**request).verdict == expected, request


def random_value(rng, depth=3):
    draw = rng.random() if depth else 0
    if draw < 0.25:
        return rng.choice([None, 0, True, "", "text", Decimal("0.5")])
    members = [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return members if draw < 0.55 else dict(zip(rng.sample(NAMES, 3), members, strict=False))


def random_path(rng):
    return parse_path("@" + "".join(rng.choices(STEPS, k=rng.randint(0, 3))))


def seen(path, value):
    """What a test could tell of each value at a path: of a list or object, only that it is one."""
    values = path.select(value)
    return values and ["group" if isinstance(each, dict | list) else each for each in values]


def test_what_is_kept_reads_the_same_and_the_rest_is_unknown():
    rng, lost = random.Random(0), 0
    for _ in range(3000):
        value, wanted = random_value(rng), [random_path(rng) for _ in range(rng.randint(0, 3))]
        written = json.dumps(kept(value, [path.steps for path in wanted]), default=float)
        back = restored(json.loads(written, parse_float=Decimal))
        for path in wanted:
            assert seen(path, back) == seen(path, value), (value, wanted)
        for path in (random_path(rng) for _ in range(5)):
            ours, whole = seen(path, back), seen(path, value)
            if ours != whole:
                lost += 1
                assert ours is not None and UNKNOWN in ours, (value, wanted, path)
                assert all(each is UNKNOWN or each in whole for each in ours), (value, wanted, path)
    assert lost > 1000
