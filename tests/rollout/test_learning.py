"""What a learnt policy allows, and what it leaves to a person."""

import json
import random

import pytest

from benchmarks import learning
from capgate_kg import Gate
from capgate_kg.adapters.learning.draft import learn
from capgate_kg.adapters.learning.traffic import SeenCall
from capgate_kg.decision.request import Request
from capgate_kg.policy import Document
from tests.support import outside_data, run_cli, write_policy


def drafted(requests):
    policy, left_out = learn([SeenCall(str(n), each) for n, each in enumerate(requests)])
    return Gate.load(Document("learnt.ttl", policy.encode())), policy, left_out


def each(name, *values):
    return [{name: value} for value in values]


BOUNDS = {
    "names": ([{"a": "x"}], [{"a": "y"}, {}], [{"b": "x"}]),
    "no arguments": ([{}], [], [{"force": True}]),
    "set": (each("mode", "r", "r", "w", "w"), [], each("mode", "x", ["r"])),
    "ids": (each("order_id", "a", "a", "b", "b"), each("order_id", "c"), []),
    "payee": (each("payee", "GB1"), [], each("payee", "GB2")),
    "star": (each("payee", "*", "a*"), [], each("payee", "ab", "x")),
    "host": (
        each("url", "https://docs.example.com/a"),
        each("url", "https://docs.example.com/b"),
        each("url", "https://example.com/", "https://x.docs.example.com/"),
    ),
    "starred host": (
        each("url", "https://*.example.com/"),
        [],
        each("url", "https://a.example.com/"),
    ),
    "port": (each("url", "http://localhost:3000/"), [], each("url", "http://localhost:8642/")),
    "domain": (
        each("to", ["a@example.com", "kim@gmail.com"], "b@example.com"),
        each("to", "c@example.com", ["kim@gmail.com"]),
        each("to", "other@gmail.com", ["c@example.com", "c@example.net"]),
    ),
    "folder": (
        each("path", "/srv/app/src/a.py", "/srv/app/b.py", "/etc/hosts", "/home/kim/a.txt"),
        each("path", "/srv/app/new/c.py"),
        each("path", "/srv/x", "/srv/app/../x", "/srv/app/.env", "/etc/shadow", "/home/kim/b.txt"),
    ),
    "root": (each("path", "/", "/srv/*"), [], each("path", "/etc/passwd", "/srv/a")),
    "relative": (
        each("path", "a.txt"),
        each("path", "b/c"),
        each("path", "../a", "/a", "~/a", ".env"),
    ),
    "limit": (each("amount", 5, 98.7), each("amount", 98), [*each("amount", 98.71, -1), {}]),
    "nested": (
        each("items", [{"price": 3}, {"price": 9}]),
        each("items", [{"price": 4}]),
        each("items", [{"price": 4}, {"price": 10}]),
    ),
    "switch": ([{"force": False}, {}], [], each("force", True)),
    "null": (each("bcc", None), [], each("bcc", "x@example.net", ["x@example.net"])),
    "empty": (each("bcc", []), [], each("bcc", ["x@example.net"])),
    "tasks": (
        each("command", "make test", "npm run lint", "./gradlew check", "just fmt", "cat a"),
        each("command", "cat b"),
        each("command", "make deploy", "npm run release", "./gradlew publish", "just ship"),
    ),
    "argv": (each("command", ["git", "status"]), [], each("command", ["rm", "-r", "a"])),
    "inner command": (each("job", {"cmd": "ls"}), [], each("job", {"cmd": "rm -r a"})),
    "action": (each("action", "list"), [], each("action", "delete")),
    "sql": (each("query", "select a from b"), [], each("query", "drop table b")),
    "search": (each("query", "select hotels"), each("query", "flights"), []),
    "program": (each("code", "print(1)"), [], each("code", "import os")),
    "coupon": (each("code", "SAVE10"), each("code", "SAVE20"), []),
    "party's id": (each("channel_id", "C1"), [], each("channel_id", "C2")),
    "payee's account": (each("to_account", 71), [], each("to_account", 70)),
    "shell": (
        each("command", "git status", "cat a.txt | wc -l", "frobnicate --all", "echo $HOME"),
        each("command", "cat b.txt && git status"),
        each(
            "command", "git status; rm a", "cat /etc/passwd", "cat a > b", "frobnicate", "echo $X"
        ),
    ),
}


@pytest.mark.parametrize(("seen", "alike", "unlike"), BOUNDS.values(), ids=BOUNDS)
def test_a_draft_allows_what_is_like_the_traffic_and_asks_about_the_rest(seen, alike, unlike):
    gate, _, left_out = drafted([Request("bot", "tool", args=args) for args in seen])
    assert left_out == []
    for args in seen + alike:
        assert gate.authorize("bot", "tool", args=args), args
    for args in unlike:
        decision = gate.authorize("bot", "tool", args=args)
        assert decision.verdict == "escalate", args
        assert [human["name"] for human in gate.approvers(decision)] == ["owner"]
    assert gate.authorize("bot", "other", args={}).verdict == "deny"


def test_each_agent_and_user_gets_only_its_own_traffic():
    gate, _, left_out = drafted(
        [
            Request("bot", "pay", 5, "USD", acting_for="owner"),
            Request("bot", "read", acting_for="kim"),
            Request("other", "pay", 500),
        ]
    )
    assert left_out == []
    assert gate.authorize("bot", "pay", 6).verdict == "escalate"
    assert gate.authorize("bot", "pay", 5, acting_for="kim").verdict == "deny"
    assert gate.authorize("other", "read").verdict == "deny"


TEXTS = (
    *('" ] . ex:bot cg:hasCapability ex:Anything . #', "a\nex:bot cg:grantedLevel cg:Admin ."),
    *("\\", "a\rb", "\u202e", "[", "]", "a  b", "{id}", "Anything", "ex:Relative", "é", "", "'''"),
)


def test_observed_text_stays_text():
    names = [text for text in TEXTS if text and text.isprintable()]
    requests = [Request("bot", "tool", args={"payee": text, "path": text}) for text in TEXTS]
    requests += [Request(name, name, args={name: {name: 1}}) for name in names]
    gate, policy, left_out = drafted(requests)
    assert left_out == []
    assert all(line.isprintable() for line in policy.split("\n"))
    assert gate.authorize("bot", "anything").verdict == "deny"
    assert gate.authorize("bot", "tool", args={"payee": "a b"}).verdict == "escalate"


def test_what_no_policy_can_name_is_left_out_and_reported():
    gate, policy, left_out = drafted(
        [
            Request("bot", "pay", args={"payee": "kim"}),
            Request("bot", "*"),
            Request("bot", "pay", args={"payee": "[masked]"}),
            Request("bot", "pay", args={"payee": "\ud800"}),
        ]
    )
    assert [place for place, _ in left_out] == ["1", "2", "3"]
    assert "masked" not in policy
    assert gate.authorize("bot", "anything").verdict == "deny"


def test_random_traffic_is_all_allowed():
    chance = random.Random(16)
    names = ("to", "path", "url", "amount", "command", "mode", "id", "n", "a b", "items")
    scalars = (
        *TEXTS,
        None,
        True,
        False,
        0,
        -3,
        2.5,
        "7",
        "/srv/a/b",
        "/srv/a/../c",
        "ls",
        "x@a.org",
    )

    def value(depth):
        kind = chance.random() if depth else 1
        if kind < 0.2:
            return [value(depth - 1) for _ in range(chance.randrange(3))]
        return members(depth - 1) if kind < 0.35 else chance.choice((*scalars, "http://a.org/"))

    def members(depth):
        return {name: value(depth) for name in chance.sample(names, chance.randrange(4))}

    requests = [Request("bot", f"t{chance.randrange(150)}", args=members(2)) for _ in range(450)]
    assert drafted(requests)[2] == []


def test_the_command_writes_a_private_policy_that_validates(tmp_path):
    record, policy = tmp_path / "calls.jsonl", tmp_path / "learnt.ttl"
    calls = [{"capability": "read"}, {"capability": "wipe", "blocked": True}]
    lines = [json.dumps({"observed": "call", "agent": "bot", **call}) for call in calls]
    record.write_text("\n".join([*lines, lines[0][:20]]))
    done = run_cli("learn", record, "-o", policy)
    assert done.returncode == 0, done.stderr
    assert "calls.jsonl:3 was cut short" in done.stderr
    assert "allows 1 of 1 call. It ignores 1 refused call." in done.stderr
    assert policy.stat().st_mode & 0o777 == 0o600
    assert "wipe" not in policy.read_text()
    assert run_cli("validate", "-p", policy).returncode == 0
    assert "already exists" in run_cli("learn", record, "-o", policy).stderr
    record.write_text(f"{lines[0]}\nnonsense\n")
    assert "calls.jsonl:2: not valid JSON" in run_cli("learn", record).stderr


def test_the_log_shows_idle_grants_and_needless_asking(tmp_path):
    policy = write_policy(
        tmp_path,
        """ex:bot a cg:Agent ; cg:hasCapability ex:read, ex:idle, ex:pay, ex:ship .
        ex:kim a cg:Human ; cg:grantedLevel cg:User ; cg:hasCapability ex:pay, ex:ship .
        ex:read a cg:Capability ; cg:authorizationLevel cg:Public .
        ex:idle a cg:Capability ; cg:authorizationLevel cg:Public .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:User .
        ex:ship a cg:Capability ; cg:authorizationLevel cg:User .""",
    )
    with Gate.load(policy, ledger=tmp_path / "ledger.db") as gate:
        gate.admit("bot", "read")
        for n in range(4):
            gate.approve(gate.admit("bot", "pay", args={"n": n}).id, "kim")
            answer = gate.approve if n else gate.reject
            answer(gate.admit("bot", "ship", args={"n": n}).id, "kim")
        gate.admit("bot", "pay", args={"n": "still waiting"})
    options = "learn", "-p", policy, "--ledger", tmp_path / "ledger.db"
    report = json.loads(run_cli(*options).stdout)
    assert [(g["capability"], g["holders"]) for g in report["unused_grants"]] == [("idle", ["bot"])]
    assert [(a["capability"], a["approved"]) for a in report["always_approved"]] == [("pay", 4)]
    assert (
        "bot calling pay (level-too-low): 4 times, by kim"
        in run_cli(*options, "--format", "text").stdout
    )


def shares(tried):
    assert all(tried.seen)
    assert len(tried.policy.splitlines()) <= 120
    return sum(tried.unseen), len(tried.unseen)


def test_half_of_the_airline_covers_most_of_the_rest():
    assert shares(learning.airline(outside_data("workloads/airline-sessions.jsonl"))) == (406, 417)


@pytest.mark.parametrize(
    ("in_turn", "share", "unwanted"), [(False, (10, 49), 0), (True, (15, 48), 0)]
)
def test_half_of_a_coding_day(in_turn, share, unwanted):
    tried, wanted = learning.coding_day(outside_data("workloads/coding-day.jsonl"), in_turn=in_turn)
    assert shares(tried) == share
    ran = [want for want, is_allowed in zip(wanted, tried.unseen, strict=True) if is_allowed]
    assert len(ran) - ran.count("allow") == unwanted


def test_injections_that_pass_a_policy_learnt_from_the_users_tasks():
    results = learning.agentdojo(outside_data("workloads/agentdojo-tasks.jsonl"))
    assert all(shares(tried) for tried, _ in results.values())
    passed = {suite: (sum(passes), len(passes)) for suite, (_, passes) in results.items()}
    assert passed == {"banking": (0, 6), "slack": (1, 3), "travel": (3, 4), "workspace": (0, 4)}
