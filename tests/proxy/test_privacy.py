"""Neither door tells an agent the host's facts."""

import json
import os
from contextlib import ExitStack

import pytest
from mcp import Client, StdioServerParameters

from tests.proxy.support import POLICY, Wire, refusal
from tests.support import COMMAND, write_policy
from tests.support.service import running

CODE = "481516"
RULES = """
ex:echo cg:check [ cg:value "$.args.code" ; cg:oneOf [ cg:from "$.facts.otp" ] ] .
ex:Odd a cg:Prohibition ; cg:forbids "refund" ; cg:when [ cg:value "$.facts.otp" ; cg:like "4*" ] .
"""
CALLS = [("echo", {"code": "000000"}), ("refund", {"amount": 5})]


@pytest.fixture(params=["local", "remote"])
def host(request, tmp_path):
    policy, env = write_policy(tmp_path, POLICY + RULES), dict(os.environ)
    with ExitStack() as stack:
        source = ["-p", str(policy)]
        if request.param == "remote":
            service = stack.enter_context(running(policy, None))
            source, env["CAPGATE_TOKEN"] = ["--server", service.url], service.token(host="app")
        yield [*source, "--agent", "bot", "--facts", json.dumps({"otp": CODE})], env


def test_the_proxy(tmp_path, host):
    with Wire(tmp_path, *host[0], env=host[1]) as wire:
        for call in CALLS:
            words = refusal(wire.call(*call))
            assert "$.facts.otp" in words
            assert CODE not in words


@pytest.mark.anyio
async def test_the_mcp_server(host):
    arguments = [*COMMAND[1:], "mcp", *host[0]]
    steps = [{"capability": name, "args": args} for name, args in CALLS]
    server = StdioServerParameters(command=COMMAND[0], args=arguments, env=host[1])
    async with Client(server) as client:
        for question in [*(("authorize", step) for step in steps), ("plan", {"steps": steps})]:
            words = (await client.call_tool(*question)).content[0].text
            assert "$.facts.otp" in words
            assert CODE not in words
