"""Observing through the proxy, the gateway and the frameworks."""

import json
import subprocess

import pytest

from capgate_kg import Gate
from tests.adapters.chats import (
    EVE,
    KIM,
    LOOK_UP,
    REFUND,
    LangChainChat,
    OpenAIChat,
    PydanticChat,
    mail,
)
from tests.gateway.support import Office, connected, names, refusal
from tests.proxy.support import ECHO_SERVER
from tests.support import COMMAND, DATA, read_lines, run_cli, write_policy


@pytest.fixture
def anyio_backend():
    return "asyncio"


def calls_in(record):
    calls = (line for line in read_lines(record) if line["observed"] == "call")
    return [(call["capability"], call["would"]) for call in calls]


def test_the_proxy_needs_no_policy_and_guards_the_record(tmp_path):
    record = tmp_path / "calls.jsonl"
    options = "--record", record, "--agent", "bot", "--ledger", tmp_path / "ledger.db"
    command = [*COMMAND, "observe", "proxy", *options, "--", *ECHO_SERVER, tmp_path / "received"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as proxy:

        def ask(method, **params):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(message), file=proxy.stdin, flush=True)
            return json.loads(proxy.stdout.readline())["result"]

        assert len(ask("tools/list")["tools"]) == 4
        assert not ask("tools/call", name="refund", arguments={"amount": 5}).get("isError")
        assert ask("tools/call", name="echo", arguments={"path": str(record)})["isError"]
        assert "OBSERVING, NOT ENFORCING" in proxy.communicate(timeout=60)[1]
    assert calls_in(record) == [("refund", "deny")]
    assert read_lines(record)[1]["observed"] == "ending"


@pytest.mark.anyio
async def test_the_gateway_observes_and_its_other_routes_enforce(tmp_path):
    record = tmp_path / "calls.jsonl"
    with Office(tmp_path) as office:
        policy = 'ex:bot a cg:Agent . ex:No a cg:Prohibition ; cg:forbids "desk__pay" .'
        office.write(policy, desk=office.desk("desk"))
        service = office.serve("--record", record, before=["observe"])
        token = service.token("bot")
        async with connected(service, token) as client:
            assert "desk__send" in await names(client)
            assert await refusal(client, "desk__send", text="hello") is None
            assert "denied" in await refusal(client, "desk__pay", amount=1)
            assert "own files" in await refusal(client, "desk__send", text=str(record))
        with Gate.connect(service.url, token) as remote:
            assert remote.admit("bot", "desk__send").verdict == "deny"
        assert "OBSERVING, NOT ENFORCING" in "".join(service.log)
    assert calls_in(record) == [("desk__send", "deny"), ("desk__pay", "deny")]


@pytest.mark.parametrize("chat", [LangChainChat, OpenAIChat, PydanticChat])
def test_a_frameworks_record_replays_under_session_rules_written_since(chat, tmp_path):
    record = tmp_path / "calls.jsonl"
    first = write_policy(
        tmp_path,
        """ex:clerk a cg:Agent . ex:No a cg:Prohibition ; cg:forbids "send_email" ;
            cg:when [ cg:some "$.args.to[*]" ; cg:like "eve@*" ] .""",
    )
    with Gate.load(first, ledger=tmp_path / "ledger.db") as gate:
        observer = gate.observe(record)
        assert chat(observer).say("Refund A-1.", REFUND).ran == [40]
        said = f"Refund A-1, and mail {KIM} about it."
        assert chat(observer).say(said, LOOK_UP, REFUND, mail(KIM), mail(EVE)).ran == [40, KIM]
        assert gate.requests() == []
    done = run_cli("diff", first, DATA / "shop", "--requests", record)
    flips = json.loads(done.stdout)["replay"]["flips"]
    assert [(flip["request"]["capability"], flip["new"]) for flip in flips][:4] == [
        ("refund", "escalate"),
        ("get_order", "allow"),
        ("refund", "allow"),
        ("send_email", "allow"),
    ]
