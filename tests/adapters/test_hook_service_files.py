"""Under --server, the service's own files are refused even by a policy that allows everything."""

import io
import json
import shutil
import sys

import pytest

import capgate_kg
from capgate_kg.cli.plain.hook import run
from capgate_kg.errors import GateError
from capgate_kg.gate.remote.link import Link
from capgate_kg.user_folders import state_folder
from tests.support import write_policy
from tests.support.service import serving

ANYTHING = """
ex:bot a cg:Agent ; cg:hasCapability ex:All .
ex:All a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Public .
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    (folder / "pol").mkdir()
    policy = write_policy(folder / "pol", ANYTHING)
    with serving(folder / "pol", folder / "ledger.db") as service:
        (folder / "token.txt").write_text(service.token("bot"))
        # As another machine would see the same files, on a shared disk.
        shutil.copytree(folder, mirror := tmp_path_factory.mktemp("mirror"), dirs_exist_ok=True)
        yield service, folder, mirror, policy.name


@pytest.fixture(params=["agent", "host"])
def blocks(request, desk, monkeypatch):
    def blocks(cwd, tool, **args):
        event = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": args}
        data = json.dumps(event | {"cwd": str(cwd)}).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return run(agent="bot", server=service.url) == 2

    service = desk[0]
    token = service.token("bot") if request.param == "agent" else service.token(host="desk")
    monkeypatch.setenv("CAPGATE_TOKEN", token)
    return blocks


def test_its_files_are_refused_under_any_path(desk, blocks):
    _, folder, mirror, policy = desk
    own = [f"pol/{policy}", "pol/new/more.ttl", "ledger.db", "ledger.db-wal", "token.txt"]
    for cwd in (folder, mirror):
        for tool in ("Read", "Write"):
            names = [*own, "app.py", "data/people.ttl"]
            assert [name for name in names if blocks(cwd, tool, file_path=name)] == own
    for name in ("pol/notes.json", "ledger.db-mark", str(state_folder() / "mark")):
        assert blocks(folder, "Write", file_path=name)
    assert not blocks(folder / "pol", "Bash", command="ls")


def test_other_hosts_tools_are_refused_too(desk, blocks):
    _, folder, _, policy = desk
    assert blocks(folder, "apply_patch", command=f"*** Begin Patch\n*** Delete File: pol/{policy}")
    assert blocks(folder, "Write", path=f"pol/{policy}")
    assert blocks(folder, "mcp__fs__move_file", source="app.py", destination="ledger.db")
    assert not blocks(folder, "apply_patch", command="*** Add File: app.py")


def test_its_code_can_be_read_and_not_changed(desk, blocks):
    assert blocks(desk[1], "Edit", file_path=capgate_kg.__file__)
    assert not blocks(desk[1], "Read", file_path=capgate_kg.__file__)


def test_a_service_that_does_not_name_its_files_is_not_used(desk, blocks, monkeypatch):
    monkeypatch.setattr(Link, "get", lambda *_: {"kind": "host"})
    with pytest.raises(GateError, match="upgrade it"):
        blocks(desk[1], "Write", file_path="app.py")


def test_the_service_does_not_say_where_its_files_are(desk):
    assert desk[1].name not in desk[0].client("bot").get("/v1/me").text
