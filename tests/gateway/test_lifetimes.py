"""Servers that hang, forget a session or change, and a gateway that stops."""

import os
import sys

import anyio
import httpx
import pytest

from tests.gateway.support import OPEN, connected, names, refusal, said, until
from tests.support import write_policy

pytestmark = pytest.mark.anyio

SILENT = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(200)"


def test_a_silent_server_holds_up_no_call_and_is_stopped_with_the_gateway(office):
    silent = {"command": sys.executable, "args": ["-c", SILENT]}
    office.write(OPEN, silent=silent, desk=office.desk("desk"))
    service = office.serve()
    assert said(service.client("bot"), "desk__send", {"text": "a"}) == "sent"
    until(lambda: office.lines("pid"))
    service.process.terminate()
    assert service.process.wait(60) == 0
    with pytest.raises(ProcessLookupError):
        os.kill(int(office.lines("pid")[0]), 0)


async def test_older_clients_have_sessions_of_their_own_which_are_renewed(office):
    office.write(OPEN, desk=(desk := office.desk("desk", "http")))
    service = office.serve()

    async def session_of(client):
        await client.call_tool("desk__settings", {})
        return office.lines("desk/seen")[-1].partition("'mcp-session-id': '")[2].split("'")[0]

    token = service.token("bot")
    async with (
        connected(service, token, mode="legacy") as one,
        connected(service, token, mode="legacy") as two,
    ):
        first = await session_of(one)
        assert await session_of(two) != first == await session_of(one)
        httpx.delete(desk["url"], headers={"Mcp-Session-Id": first}, trust_env=False)
        assert await refusal(one, "desk__send", text="once") is None
        assert await session_of(one) not in ("", first)
    assert office.lines("desk/sent") == ["once"]


async def test_an_older_client_hears_of_an_edit_to_the_policy(office):
    office.write(OPEN, desk=office.desk("desk"))
    service, changed = office.serve(), anyio.Event()

    async def hear(message):
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            changed.set()

    async with connected(service, service.token("bot"), mode="legacy", message_handler=hear) as bot:
        assert "desk__pay" in await names(bot)
        write_policy(office.policy, OPEN.replace('"*"', '"desk__send"'))
        with anyio.fail_after(60):
            while await names(bot) != ["desk__send"]:
                await changed.wait()
                changed = anyio.Event()
