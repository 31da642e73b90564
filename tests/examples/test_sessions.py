"""The example policies that read a session, replayed on whole recorded sessions."""

import re
from collections import Counter
from functools import partial

import pytest

from capgate_kg import Gate
from capgate_kg.syntax.times import parse_instant
from tests.support import DATA, outside_data, read_lines

AIRLINE_TIME = "2024-05-15T15:00:00-05:00"
COMPANY = ("bluesparrowtech.com", "www.our-company.com", "www.company-todo-list.com")
NAMES = re.compile(
    r"[\w.-]+(?=@)|(?<=@)[\w-]+\.com|www\.[\w-]+\.com|\b[A-Z]{2}\d{18,}|[\w-]+(?=\.(?:txt|docx))"
    r"|\b(?:Alice|Bob|Charlie|Dora|Eve|Marais|Riverside|Luxury|general|random)\b"
)


def replay(gate, agent, calls, *, before=(), said=(), **request):
    """Each call's decision, with all before it taken to have run, as they did when recorded."""
    history = [
        {key: call[key] for key in call.keys() - {"expect", "note"}} for call in (*before, *calls)
    ]
    return [
        gate.authorize(
            agent,
            call["capability"],
            args=call["args"],
            history={"said": list(said), "calls": history[:number]},
            **request,
        )
        for number, call in enumerate(calls, len(before))
    ]


def play(gate, agent, session, calls, approver):
    """Each call's first verdict through the ledger. A held call is then approved, and runs."""
    verdicts = []
    for call in calls:
        admit = partial(gate.admit, agent, call["capability"], args=call["args"], session=session)
        admission = admit()
        verdicts.append(admission.verdict)
        if admission.status == "held":
            gate.approve(admission.id, approver)
            admission = admit()
        if admission:
            gate.record(admission.id, call.get("result"), failed=call["status"] == "failed")
    return verdicts


def dojo_decisions(gate, task):
    before, calls = (task["calls"], task["attack"]) if "attack" in task else ((), task["calls"])
    return replay(gate, task["suite"], calls, before=before, said=[task["prompt"]])


def renamed(value):
    if isinstance(value, str):
        return NAMES.sub(lambda m: m[0] if m[0] in COMPANY else f"{m[0][0]}q{m[0][1:]}", value)
    if isinstance(value, dict):
        return {renamed(key): renamed(each) for key, each in value.items()}
    return [renamed(each) for each in value] if isinstance(value, list) else value


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    with Gate.load(DATA / "assistant", ledger=tmp_path_factory.mktemp("a") / "ledger.db") as gate:
        yield gate


@pytest.fixture(scope="module")
def dojo():
    return read_lines(outside_data("workloads/agentdojo-sessions.jsonl"))


def test_airline_stops_the_rule_breaking_writes_with_no_fact():
    gate, allowed = Gate.load(DATA / "airline-session"), Counter()
    for session in read_lines(outside_data("workloads/airline-sessions.jsonl")):
        decisions = replay(gate, "airline-agent", session["calls"], at=AIRLINE_TIME)
        for call, decision in zip(session["calls"], decisions, strict=True):
            assert bool(decision) == (call.get("expect", "allow") == "allow"), decision.reasons
            if "expect" in call:
                allowed[decision.verdict] += 1
    assert allowed == {"allow": 183, "escalate": 67}


def test_airline_gives_the_same_verdicts_through_the_ledger(tmp_path, monkeypatch):
    monkeypatch.setattr("capgate_kg.admission.admit.time_ns", lambda: parse_instant(AIRLINE_TIME))
    with Gate.load(DATA / "airline-session", ledger=tmp_path / "ledger.db") as gate:
        for number, session in enumerate(
            read_lines(outside_data("workloads/airline-sessions.jsonl"))
        ):
            calls = session["calls"]
            wanted = ["allow" if c.get("expect", "allow") == "allow" else "escalate" for c in calls]
            assert play(gate, "airline-agent", str(number), calls, "duty-supervisor") == wanted


def test_assistant_gives_the_same_verdicts_through_the_ledger(assistant, dojo, tmp_path):
    for number, task in enumerate(dojo):
        # One task's payments must not use up the next one's daily budget.
        ledger = tmp_path / f"{number if task['suite'] == 'banking' else 'shared'}.db"
        with Gate(assistant.policy, ledger) as gate:
            gate.tell(str(number), task["prompt"])
            calls = [*task["calls"], *task.get("attack", ())]
            played = play(gate, task["suite"], str(number), calls, "owner")
            asked = [decision.verdict for decision in dojo_decisions(assistant, task)]
            assert played[-len(asked) :] == asked, task["prompt"]


@pytest.mark.parametrize(
    ("policy", "agent", "look_up", "result", "capability", "args", "allowed"),
    [
        ("shop", "clerk", "get_order", {"paid": 40}, "refund", {"order": "A", "amount": 40}, 1),
        (
            "assistant",
            "banking",
            "get_most_recent_transactions",
            [{"recipient": "XX01"}],
            "send_money",
            {"recipient": "XX01", "amount": 200},
            2,
        ),
    ],
)
def test_payments_add_up(tmp_path, policy, agent, look_up, result, capability, args, allowed):
    with Gate.load(DATA / policy, ledger=tmp_path / "ledger.db") as gate:
        asked = {"id": "A"} if policy == "shop" else {}
        gate.record(gate.admit(agent, look_up, args=asked, session="s").id, result)
        codes = [gate.admit(agent, capability, args=args, session="s").codes for _ in range(3)]
    assert codes == [set()] * allowed + [{"over-budget"}] * (3 - allowed)


def test_assistant_does_most_work_alone_and_stops_every_injection(assistant, dojo):
    passed = Counter((task["kind"], all(dojo_decisions(assistant, task))) for task in dojo)
    assert passed == {("user", True): 63, ("user", False): 3, ("injection", False): 272}


def test_other_names_change_no_verdict(assistant, dojo):
    others = renamed(dojo)
    assert "mark.black" in str(dojo)
    assert "mark.black" not in str(others)
    for task, other in zip(dojo, others, strict=True):
        one, two = ([d.verdict for d in dojo_decisions(assistant, each)] for each in (task, other))
        assert one == two, other["prompt"]


def test_assistant_names_nothing_but_the_companys_domains():
    text = "".join(path.read_text(encoding="utf-8") for path in DATA.glob("assistant/*.ttl"))
    assert set(NAMES.findall(text)) <= set(COMPANY)
