"""One set of cases gives the same verdicts through every way of asking."""

import io
import json
import subprocess
import sys
from functools import cache
from itertools import groupby

import pytest

from capgate_kg import Gate
from capgate_kg.adapters.proxy.relay import Relay
from capgate_kg.cli import main
from capgate_kg.cli.exits import EXIT_CODES
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.syntax.json_text import dumps
from tests.support import COMMAND, DATA, read_lines, request_of, run_cli
from tests.support.service import running

# How many of a policy's cases each kind of door must carry, so that none passes by carrying none.
FEWEST = {"office": (38, 34, 32), "support": (21, 21, 7), "airline": (56, 40, 40)}

load = cache(Gate.load)


@pytest.fixture(scope="module", params=FEWEST)
def policy(request):
    return DATA / request.param


@pytest.fixture(scope="module")
def questions(policy):
    cases = read_lines(policy / "cases.jsonl")
    assert len(cases) >= FEWEST[policy.name][0]
    return cases


@pytest.fixture(scope="module")
def calls(policy, questions):
    """What admits a call takes no `at`. These cases have the same verdict today."""
    now = [{key: value for key, value in case.items() if key != "at"} for case in questions]
    cases = [
        today
        for today, case in zip(now, questions, strict=True)
        if "at" not in case or load(policy).authorize(**request_of(today)).verdict == case["expect"]
    ]
    assert len(cases) >= FEWEST[policy.name][1]
    return cases


@pytest.fixture(scope="module")
def tool_calls(policy, calls):
    """A tool call has only arguments, and no `amount` or `unit` beside them."""
    cases = [case for case in calls if case.keys().isdisjoint(("amount", "unit"))]
    assert len(cases) >= FEWEST[policy.name][2]
    return cases


@pytest.fixture(scope="module")
def service(policy, tmp_path_factory):
    with running(policy, tmp_path_factory.mktemp("service") / "ledger.db") as service:
        yield service


@pytest.fixture
def cli(monkeypatch, capsys):
    """The command line in this process, which is much quicker than starting one for each case."""

    def run(*arguments, input=""):
        monkeypatch.setattr(sys, "argv", ["capgate-kg", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input.encode())))
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    return run


def options(case, keys):
    texts = {key: case[key] for key in keys if key in case}
    return [
        f"--{key.replace('_', '-')}={value if isinstance(value, str) else dumps(value)}"
        for key, value in texts.items()
    ]


def host_options(case):
    return options(case, ("agent", "acting_for", "facts"))


def assert_verdicts(cases, verdicts):
    pairs = zip(cases, verdicts, strict=True)
    assert [(case, verdict) for case, verdict in pairs if verdict != case["expect"]] == []


def assert_answers(cases, answers):
    answers = list(answers)
    assert_verdicts(cases, (answer["decision"] for answer in answers))
    for case, answer in zip(cases, answers, strict=True):
        assert {finding["code"] for finding in answer["findings"]} == set(case["codes"]), case


def verdict_in(refusal):
    return {"It needs approval": "escalate", "It is denied": "deny"}[
        refusal.partition(" did not run. ")[2].partition(":")[0]
    ]


@pytest.fixture(params=["authorize", "admit"])
def verb(request):
    return request.param


@pytest.fixture
def cases(verb, questions, calls):
    return questions if verb == "authorize" else calls


def test_python(policy, verb, cases, tmp_path):
    with Gate(load(policy).policy, tmp_path / "ledger.db") as gate:
        assert_answers(cases, (getattr(gate, verb)(**request_of(c)).to_dict() for c in cases))


def test_one_command_for_each(policy, questions, cli):
    runs = [cli("authorize", "-p", policy, *options(case, request_of(case))) for case in questions]
    assert_answers(questions, (json.loads(out) for _, out in runs))
    assert [code for code, _ in runs] == [EXIT_CODES[case["expect"]] for case in questions]


def test_a_batch(policy, verb, cases):
    lines = "".join(f"{dumps(request_of(case))}\n" for case in cases)
    done = run_cli(verb, "-p", policy, "--batch", "-", input=lines)
    assert_answers(cases, map(json.loads, done.stdout.splitlines()))


def test_http(service, verb, cases):
    client, headers = service.client(host="doors"), {"Content-Type": "application/json"}
    bodies = (dumps(request_of(case)) for case in cases)
    replies = (client.post(f"/v1/{verb}", content=body, headers=headers) for body in bodies)
    assert_answers(cases, (reply.json() for reply in replies))


def test_a_remote_gate(service, verb, cases):
    with Gate.connect(service.url, service.token(host="doors")) as remote:
        assert_answers(cases, (getattr(remote, verb)(**request_of(c)).to_dict() for c in cases))


def test_the_hook(policy, tool_calls, cli):
    def verdict(case):
        event = {"hook_event_name": "PreToolUse", "cwd": "/srv", "tool_name": case["capability"]}
        event["tool_input"] = case.get("args", {})
        code, out = cli("hook", "-p", policy, *host_options(case), input=dumps(event))
        assert code == (2 if out else 0)
        answer = out and json.loads(out)["hookSpecificOutput"]
        return verdict_in(answer["permissionDecisionReason"]) if answer else "allow"

    assert_verdicts(tool_calls, map(verdict, tool_calls))


def tool_call(case, id):
    params = {"name": case["capability"], "arguments": case.get("args", {})}
    return f"{dumps({'jsonrpc': '2.0', 'id': id, 'method': 'tools/call', 'params': params})}\n"


def verdict_of(message):
    """A call that comes out of the proxy was allowed, and anything else is its refusal."""
    return "allow" if "method" in message else verdict_in(message["result"]["content"][0]["text"])


def test_the_proxys_relay(policy, tool_calls, tmp_path):
    lines = []

    def passed(line):
        lines.append(line)
        return True

    with Gate(load(policy).policy, tmp_path / "ledger.db") as gate:
        for case in tool_calls:
            host = {key: case.get(key) for key in ("acting_for", "facts")}
            checkpoint = Checkpoint(gate, case["agent"], **host)
            relay = Relay(checkpoint, lambda _: False, passed, passed, lambda _: None)
            relay.from_client(tool_call(case, 1).encode())
    assert_verdicts(tool_calls, (verdict_of(json.loads(line)) for line in lines))


def test_the_proxy_in_front_of_cat(policy, tool_calls):
    """A proxy has one agent and one set of facts, so this takes the largest such group."""
    groups = groupby(sorted(tool_calls, key=host_options), host_options)
    cases = max((list(group) for _, group in groups), key=len)
    command = [*COMMAND, "proxy", "-p", policy, *host_options(cases[0]), "--", "cat"]
    lines = "".join(tool_call(case, id) for id, case in enumerate(cases))
    done = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=120)
    messages = [each for each in map(json.loads, done.stdout.splitlines()) if "error" not in each]
    assert_verdicts(cases, map(verdict_of, sorted(messages, key=lambda each: each["id"])))
