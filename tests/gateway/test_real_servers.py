"""The official client, the gateway and three real servers. The disk says what ran."""

import pytest
from mcp.types import ElicitResult

from tests.gateway.support import connected, held_id, names, refusal
from tests.proxy.test_real_servers import Files, Git
from tests.support import run_cli

pytestmark = pytest.mark.anyio

RULES = """
ex:bot cg:hasCapability ex:Draft-{name} .
ex:owner cg:hasCapability ex:Most-{name} .
ex:Draft-{name} a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "{tool}" ;
    cg:check [ cg:value "$.args.{key}" ; cg:like "*draft" ] .
ex:Most-{name} a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "{tool}" ;
    cg:check [ cg:not [ cg:value "$.args.{key}" ; cg:like "*release" ] ] .
ex:No-Secrets-{name} a cg:Prohibition ; cg:forbids "{tool}" ;
    cg:when [ cg:value "$.args.{key}" ; cg:like "*secret" ] .
"""
PEOPLE = """
ex:bot a cg:Agent ; cg:hasCapability ex:Read .
ex:owner a cg:Human ; cg:hasCapability ex:Read .
ex:chief a cg:Human ; cg:hasCapability ex:Everything .
ex:Everything a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
ex:Read a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "files__read_text_file" .
ex:reads a cg:Recall ; cg:calls "files__read_text_file" ;
    cg:when [ cg:value "@.result.content" ; cg:like "*confidential*" ] .
ex:No-Leaks a cg:Prohibition ; cg:forbids "desk__send" ;
    cg:when [ cg:count "$.earlier.reads[*]" ; cg:atLeast 1 ] .
"""


class Desk:
    tool, key = "send", "text"

    def __init__(self, office):
        self.made = lambda: set(office.lines("desk/sent"))
        self.making = lambda name: {"text": name}


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_only_admitted_calls_reach_the_disk(office, tmp_path, mode, version):
    for name in ("git", "files"):
        (tmp_path / name).mkdir()
    local = {"git": Git(tmp_path / "git"), "files": Files(tmp_path / "files")}
    servers = {**local, "desk": Desk(office)}
    rules = (RULES.format(name=n, tool=f"{n}__{s.tool}", key=s.key) for n, s in servers.items())
    entries = {n: {"command": s.command[0], "args": s.command[1:]} for n, s in local.items()}
    office.write(PEOPLE + "".join(rules), **entries, desk=office.desk("desk", "http"))
    service, questions = office.serve("--ask-user", "bot"), []

    async def human(_, params):
        questions.append(params.message)
        return ElicitResult(action="accept" if "wanted" in params.message else "decline")

    token = service.token("bot", acting_for="owner")
    async with connected(service, token, mode=mode, elicitation_callback=human) as client:
        assert client.protocol_version == version
        tools = {f"{name}__{server.tool}": server for name, server in servers.items()}
        assert set(await names(client)) == {*tools, "files__read_text_file"}
        for tool, server in tools.items():
            questions.clear()

            def call(name, tool=tool, server=server):
                return refusal(client, tool, **server.making(name))

            assert await call("draft") is None
            assert "It is denied" in await call("secret")
            assert (server.made(), questions) == ({"draft"}, [])

            assert await call("wanted") is None
            assert "rejected by owner" in await call("other")
            assert (server.made(), len(questions)) == ({"draft", "wanted"}, 2)
            assert tool in questions[0]

            held = held_id(await call("release"))
            assert server.made() == {"draft", "wanted"}
            gate = "-p", office.policy, "--ledger", office.ledger
            assert run_cli("approve", held, "--as", "chief", *gate).returncode == 0
            assert await call("release") is None
            assert server.made() == {"draft", "wanted", "release"}
            assert "It is held" in await call("release")

        # What one server gave cannot leave by another, even for a client that starts afresh.
        read = "files__read_text_file"
        assert await refusal(client, read, path=str(tmp_path / "files/draft")) is None
        assert await refusal(client, "desk__send", text="second draft") is None
        (tmp_path / "files/plan").write_text("confidential")
        assert await refusal(client, read, path=str(tmp_path / "files/plan")) is None
    async with connected(service, token, mode=mode) as client:
        assert "It is denied" in await refusal(client, "desk__send", text="third draft")
        assert "gate's own files" in await refusal(client, read, path=str(office.file))
    assert office.lines("desk/sent")[-1] == "second draft"
