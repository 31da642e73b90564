"""The official client, the proxy and two real servers. The disk says what ran."""

import os
import re
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from tests.support import COMMAND, ROOT, run_cli, write_policy

pytestmark = pytest.mark.anyio

POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:Make .
ex:owner a cg:Human ; cg:hasCapability ex:Anything .
ex:chief a cg:Human ; cg:hasCapability ex:Everything .
ex:Make a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "{tool}" ;
    cg:check [ cg:value "$.args.{key}" ; cg:like "*draft" ] .
ex:Anything a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "{tool}" ;
    cg:check [ cg:not [ cg:value "$.args.{key}" ; cg:like "*release" ] ] .
ex:Everything a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
ex:No-Secrets a cg:Prohibition ; cg:forbids "{tool}" ;
    cg:when [ cg:value "$.args.{key}" ; cg:like "*secret" ] .
"""


class Git:
    tool, key = "git_create_branch", "branch_name"

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-m", "mcp_server_git", "--repository", str(folder)]
        git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], check=True)
        subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", "Start"], check=True)

    def making(self, name):
        return {"repo_path": str(self.folder), "branch_name": name}

    def made(self):
        return {path.name for path in (self.folder / ".git/refs/heads").iterdir()} - {"main"}


class Files:
    tool, key = "write_file", "path"

    def __init__(self, folder):
        program = ROOT / ".tools/mcp-servers/node_modules/.bin/mcp-server-filesystem"
        if not program.exists():
            pytest.skip("mcp-server-filesystem is absent: run .ci/install-mcp-servers")
        self.folder = folder
        self.command = [str(program), str(folder)]

    def making(self, name):
        return {"path": str(self.folder / name), "content": "text"}

    def made(self):
        return {path.name for path in self.folder.iterdir()}


@pytest.mark.parametrize(
    ("kind", "mode", "version"),
    [(Git, "auto", "2026-07-28"), (Git, "legacy", "2025-11-25"), (Files, "auto", "2025-11-25")],
)
async def test_only_admitted_calls_reach_the_disk(tmp_path, kind, mode, version):
    (tmp_path / "work").mkdir()
    server = kind(tmp_path / "work")
    policy = write_policy(tmp_path, POLICY.format(tool=server.tool, key=server.key))
    questions = []

    async def human(_, params):
        questions.append(params.message)
        return ElicitResult(action="accept" if "wanted" in params.message else "decline")

    options = ["proxy", "-p", str(policy), "--agent", "bot", "--approver", "owner", "--"]
    proxy = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], *options, *server.command], env=dict(os.environ)
    )
    async with Client(proxy, mode=mode, elicitation_callback=human) as client:

        async def refusal_of(name):
            result = await client.call_tool(server.tool, server.making(name))
            return result.content[0].text if result.is_error else None

        assert client.protocol_version == version
        assert [tool.name for tool in (await client.list_tools()).tools] == [server.tool]

        assert await refusal_of("draft") is None
        assert "It is denied" in await refusal_of("secret")
        assert (server.made(), questions) == ({"draft"}, [])

        assert await refusal_of("wanted") is None
        assert "rejected by owner" in await refusal_of("other")
        assert "rejected by owner" in await refusal_of("other")
        assert (server.made(), len(questions)) == ({"draft", "wanted"}, 2)

        held = re.search(
            r"approve: chief\. It is held as request (\S+)\.", await refusal_of("release")
        )
        assert server.made() == {"draft", "wanted"}
        assert run_cli("approve", held[1], "--as", "chief", "-p", policy).returncode == 0
        assert await refusal_of("release") is None
        assert (server.made(), len(questions)) == ({"draft", "wanted", "release"}, 2)
        assert "It is held" in await refusal_of("release")
