"""`proxy --url`, between the official client and a real HTTP server."""

import os

import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult

from tests.gateway.support import names, refusal
from tests.gateway.test_serving import PAYING, spent
from tests.support import COMMAND, read_lines, run_cli

pytestmark = pytest.mark.anyio

SECRET = "remote-credential-1"
LOOKING = """
ex:bot cg:hasCapability ex:Look .
ex:Look a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "settings" .
"""


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_a_remote_server_is_gated(office, mode, version):
    office.write(PAYING.replace("desk__", "") + LOOKING)
    options = ["proxy", "-p", str(office.policy), "--ledger", office.ledger, "--agent", "bot"]
    options += ["--approver", "owner", "--url", office.desk("desk", "http")["url"]]
    options += ["--header", "Authorization: Bearer ${DESK_TOKEN}"]
    env = {**os.environ, "DESK_TOKEN": SECRET}
    proxy = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *options], env=env)

    async def human(_, params):
        return ElicitResult(action="accept" if "500" in params.message else "decline")

    async with Client(proxy, mode=mode, elicitation_callback=human) as client:
        assert client.protocol_version == version
        assert await names(client) == ["pay", "settings"]
        assert await refusal(client, "pay", amount=0.5) is None
        assert await refusal(client, "pay", amount=500) is None
        assert "rejected by owner" in await refusal(client, "pay", amount=600)
        assert "It is denied" in await refusal(client, "send", text="no")
        assert "Bearer ***" in (await client.call_tool("settings", {})).content[0].text
        assert SECRET in office.lines("desk/seen")[0]
        assert (office.lines("desk/paid"), office.lines("desk/sent")) == (["0.5", "500.0"], [])

        office.processes["desk"].kill()
        office.processes["desk"].wait()
        with pytest.raises(MCPError, match="did not reach"):
            await client.call_tool("pay", {"amount": 7})
    assert spent(office) == 500.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either"),
        (["--url", "http://127.0.0.1/mcp", "--", "cat"], "either"),
        (["--header", "A: b", "--", "cat"], "--header needs --url"),
        (["--url", f"127.0.0.1/{SECRET}"], "a URL looks like"),
        (["--url", "http://127.0.0.1/mcp", "--header", SECRET], "NAME: VALUE"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_repeated(office, options, cause):
    office.write(PAYING)
    done = run_cli("proxy", "-p", office.policy, "--agent", "bot", *options, input="")
    assert done.returncode in (1, 2)
    assert cause in done.stderr
    assert SECRET not in done.stderr


async def test_a_remote_server_is_observed(office, location):
    office.write('ex:bot a cg:Agent . ex:No a cg:Prohibition ; cg:forbids "pay" .')
    record = office.folder / "calls.jsonl"
    options = ["observe", "proxy", "--record", str(record), "-p", str(office.policy)]
    options += ["--ledger", location, "--agent", "bot", "--url", office.desk("desk", "http")["url"]]
    proxy = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], *options], env=os.environ)
    async with Client(proxy) as client:
        assert await refusal(client, "send", text="seen") is None
        assert "It is denied" in await refusal(client, "pay", amount=1)
    assert (office.lines("desk/sent"), office.lines("desk/paid")) == (["seen"], [])
    kept = [(line["observed"], line.get("would")) for line in read_lines(record)]
    assert kept == [("call", "deny"), ("ending", None), ("call", "deny")]
