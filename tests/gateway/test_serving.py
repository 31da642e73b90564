"""Who may call, what they see, and what happens when a server or a stream fails."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import MCPError

from capgate_kg import Gate
from tests.gateway.support import (
    ACCEPT,
    META,
    OPEN,
    Office,
    answer,
    connected,
    modern,
    names,
    refusal,
    said,
    until,
)

pytestmark = pytest.mark.anyio

HEADER, VARIABLE = "remote-credential-1", "local-credential-2"
POLICY = f"""{OPEN}
ex:owner a cg:Human ; cg:hasCapability ex:All .
ex:scribe a cg:Agent ; cg:hasCapability ex:Send .
ex:Send a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "near__send" ;
    cg:check [ cg:value "$.args.text" ; cg:oneOf "hello" ] .
ex:reader a cg:Agent ; cg:hasCapability ex:Read .
ex:Read a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "resources/read" ;
    cg:check [ cg:value "$.args.server" ; cg:oneOf "near" ] .
"""
PAYING = """
ex:bot a cg:Agent ; cg:hasCapability ex:Pay .
ex:owner a cg:Human ; cg:hasCapability ex:All .
ex:other a cg:Human ; cg:hasCapability ex:All .
ex:All a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
ex:Pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "desk__pay" ;
    cg:amountFrom "$.args.amount" ; cg:limit 100 ; cg:budget ex:Purse .
ex:Purse a cg:Budget ; cg:limit 10000 .
"""
HELLO = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {}}
PING = {"jsonrpc": "2.0", "id": 2, "method": "ping"}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Office(tmp_path_factory.mktemp("office")) as office:
        office.write(
            POLICY,
            near=office.desk("near", env={"DESK_TOKEN": VARIABLE, "COLOUR": "purple"}),
            far=office.desk("far", "http", headers={"Authorization": f"Bearer {HEADER}"}),
            old=office.desk("old", "sse"),
            absent={"command": str(office.folder / "absent")},
            broken={"command": sys.executable, "args": ["-c", "raise SystemExit(3)"]},
        )
        yield office, office.serve()


def spent(office):
    with Gate.load(office.policy, ledger=office.ledger) as gate:
        return sum(float(pot["spent"]) for pot in gate.budgets())


def unanswered(service):
    with service.ledger.reading() as transaction:
        return transaction.query("SELECT 1 FROM capgate_notes WHERE body NOT LIKE '[%'")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_grant_is_for_one_servers_tool(running, mode):
    office, service = running
    async with connected(service, service.token("scribe"), mode=mode) as client:
        assert await names(client) == ["near__send"]
        assert (await client.list_prompts()).prompts == []
        assert await refusal(client, "near__send", text="hello") is None
        assert "It is denied" in await refusal(client, "far__send", text="hello")
        with pytest.raises(MCPError, match="SERVER__NAME"):
            await client.call_tool("send", {"text": "hello"})
        with pytest.raises(MCPError, match="denied"):
            await client.read_resource("desk://near/one")
    async with connected(service, service.token("scribe"), "/mcp/far", mode=mode) as client:
        assert await names(client) == []
        assert "far__send did not run" in await refusal(client, "send", text="hello")
    assert "hello" in office.lines("near/sent")
    assert "hello" not in office.lines("far/sent")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("name", ["near", "far", "old"])
async def test_each_kind_of_request_finds_its_server(running, mode, name):
    service, steps = running[1], []

    async def progress(done, total, _):
        steps.append((done, total))

    async with connected(service, service.token("bot"), mode=mode) as client:
        paid = await client.call_tool(f"{name}__pay", {"amount": 0.1}, progress_callback=progress)
        assert (json.loads(paid.content[0].text), steps) == ({"paid": 0.1}, [(1, 2)])
        page = await client.read_resource(f"desk://{name}/one")
        assert page.contents[0].text == f"one of {name}"
        prompt = await client.get_prompt(f"{name}__greet")
        assert prompt.messages[0].content.text == f"Hello from {name}"


def test_credentials_go_to_their_server_and_nowhere_else(running):
    office, service = running
    token = service.token("bot")
    http = service.client(token=token)
    answers = said(http, "near__settings", {}) + said(http, "far__settings", {})
    near, far = (office.lines(f"{name}/seen")[-1] for name in ("near", "far"))
    assert (VARIABLE in near, HEADER in near) == (True, False)
    assert (VARIABLE in far, HEADER in far) == (False, True)
    assert token not in near + far
    until(lambda: "purple" in "".join(service.log))
    # To close one of these files here would drop this process's locks on the open ledger.
    stored = subprocess.check_output(["cat", *office.folder.glob("ledger.db*")])
    everything = answers + "".join(service.log) + stored.decode("latin-1")
    assert "purple" in answers
    assert VARIABLE not in everything
    assert HEADER not in everything


def test_a_failed_server_leaves_the_others_working_and_is_started_again(running):
    http = running[1].client("bot")
    assert "absent is unavailable: no such file" in said(http, "absent__send", {})
    assert "broken is unavailable" in said(http, "broken__send", {})
    crashed = answer(http, "near__crash", {})
    assert "may have run" in crashed["error"]["message"]
    assert said(http, "far__send", {"text": "still"}) == "sent"
    assert said(http, "near__send", {"text": "again"}) == "sent"


def test_a_remote_server_that_ends_during_a_call_says_that_it_may_have_run(office):
    office.write(OPEN, far=office.desk("far", "http"))
    crashed = answer(office.serve().client("bot"), "far__crash", {})
    assert "may have run" in crashed["error"]["message"]


async def test_a_grant_of_resources_can_name_their_server(running):
    service = running[1]
    token = service.token("reader")
    async with connected(service, token) as client:
        assert (await client.read_resource("desk://near/one")).contents[0].text == "one of near"
    async with connected(service, token, "/mcp/far") as client:
        with pytest.raises(MCPError, match="needs approval"):
            await client.read_resource("desk://near/one")


def test_it_takes_a_principals_token_and_a_session_is_its_owners(running):
    service = running[1]
    assert service.client().post("/mcp", json=HELLO, headers=ACCEPT).status_code == 401
    assert service.client(host="h").post("/mcp", json=HELLO, headers=ACCEPT).status_code == 403
    bot = service.client("bot")
    id = bot.post("/mcp", json=HELLO, headers=ACCEPT).headers["mcp-session-id"]

    def status(http, id):
        return http.post("/mcp", json=PING, headers=ACCEPT | {"Mcp-Session-Id": id}).status_code

    assert [status(bot, id), status(service.client("scribe"), id)] == [200, 404]
    assert status(bot, "made-up") == 404


def test_no_client_is_asked_unless_the_operator_trusts_it(running):
    http = running[1].client(token=running[1].token("scribe", acting_for="owner"))
    assert "It is held as request" in said(http, "near__send", {"text": "other"})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ('{"amount": 1, "amount": 2}', "twice"),
        ('{"amount": 1, "Amount": 2}', "spelt"),
        ('{"amount": 100.000000000000000000001}', "lose digits"),
        ('{"amount": 1e999}', "lose digits"),
        ('{"amount": 1, "note": "\\ud800"}', "not passed on"),
    ],
)
def test_what_a_server_could_read_otherwise_is_refused(running, arguments, cause):
    office, service = running
    call, before = modern("near__pay", "HERE"), office.lines("near/paid")
    body = json.dumps(call["json"]).replace('"HERE"', arguments)
    headers = call["headers"] | {"Content-Type": "application/json"}
    assert cause in service.client("bot").post("/mcp", content=body, headers=headers).text
    assert office.lines("near/paid") == before


def test_a_call_that_cannot_reach_its_server_is_not_charged(office):
    office.write(PAYING, desk=office.desk("desk", "http"))
    http = office.serve().client("bot")
    assert "paid" in said(http, "desk__pay", {"amount": 5})
    office.processes["desk"].kill()
    office.processes["desk"].wait()
    assert "desk is unavailable" in said(http, "desk__pay", {"amount": 7})
    assert spent(office) == 5


def test_replicas_share_prompts_sessions_and_broken_streams(office, location):
    office.ledger = location
    office.write(PAYING, desk=office.desk("desk", "http"))
    replicas = [office.serve("--ask-user", "bot") for _ in range(2)]
    token = replicas[0].token("bot", acting_for="owner")
    one, two = (replica.client(token=token) for replica in replicas)
    stranger = replicas[1].client(token=replicas[0].token("bot", acting_for="other"))

    def result(http, **retry):
        return answer(http, "desk__pay", {"amount": 500}, **retry)["result"]

    yes = {"capgate-approval": {"action": "accept", "content": {}}}
    retry = {"requestState": result(one)["requestState"], "inputResponses": yes}
    assert result(stranger, **retry)["resultType"] == "input_required"
    assert result(two, **retry)["resultType"] == "complete"
    until(lambda: not unanswered(replicas[0]))
    assert result(one, **retry)["resultType"] == "input_required"
    assert office.lines("desk/paid") == ["500.0"]

    id = one.post("/mcp", json=HELLO, headers=ACCEPT).headers["mcp-session-id"]
    assert two.post("/mcp", json=PING, headers=ACCEPT | {"Mcp-Session-Id": id}).status_code == 200

    slow = {"amount": 7, "seconds": 1}
    with one.stream("POST", "/mcp", **modern("desk__pay", slow, _meta=META | {"progressToken": 1})):
        pass  # The first report of progress has come, so the server has the call.

    assert "it may have run" in said(two, "desk__pay", slow)
    assert (office.lines("desk/paid"), spent(office)) == (["500.0", "7.0"], 507)
    assert "paid" in said(two, "desk__pay", slow)
    assert spent(office) == 514


def test_a_call_whose_replica_was_killed_does_not_run_again_unnoticed(office, location):
    office.ledger = location
    office.write(PAYING, desk=office.desk("desk", "http"))
    doomed, other = office.serve(), office.serve()
    token = other.token("bot")
    one, two = doomed.client(token=token), other.client(token=token)
    slow = {"amount": 7, "seconds": 3}
    with one.stream("POST", "/mcp", **modern("desk__pay", slow, _meta=META | {"progressToken": 1})):
        doomed.process.kill()
    assert "it may have run" in said(two, "desk__pay", slow)
    assert (office.lines("desk/paid"), spent(office)) == (["7.0"], 7)
    assert "paid" in said(two, "desk__pay", slow)


def test_calls_that_are_alike_all_run_while_their_clients_wait(running):
    office, service = running
    http, before = service.client("bot"), len(office.lines("far/paid"))
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(said, http, "far__pay", {"amount": 1, "seconds": 1}) for _ in range(3)]
    assert all("paid" in call.result() for call in calls)
    assert "paid" in said(http, "far__pay", {"amount": 1, "seconds": 1})
    assert len(office.lines("far/paid")) == before + 4


async def test_a_suspension_stops_a_client_that_is_connected(running):
    _, service = running
    async with connected(service, service.token("scribe")) as client:
        assert await refusal(client, "near__send", text="hello") is None
        service.ledger.suspend("scribe")
        try:
            assert "scribe is suspended" in await refusal(client, "near__send", text="hello")
        finally:
            service.ledger.resume("scribe")


async def test_its_verdicts_are_in_the_metrics(office):
    office.write(f"{OPEN} ex:owner a cg:Human .", desk=office.desk("desk"))
    service = office.serve()
    async with connected(service, service.token("bot")) as client:
        assert await refusal(client, "desk__settings") is None
    metrics = service.client("owner").get("/metrics").text
    assert 'capgate_decisions_total{api="admit",verdict="allow"} 1.0' in metrics
