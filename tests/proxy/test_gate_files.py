"""No policy lets a server's tools at the gate's own files."""

import pytest

from capgate_kg.adapters.proxy.gate_files import names_gate_file
from capgate_kg.gate.own_files import own_files
from tests.proxy.support import Wire, refusal


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"path": "rules/new.ttl"}, True),
        ({"destination": "rules"}, True),
        ({"edits": [{"where": "./link/a.ttl"}]}, True),
        ({"uri": "file://{root}/rul%65s/a.ttl"}, True),
        ({"repo_path": "{root}/work", "files": ["../ledger.db-wal"]}, True),
        ({"path": "work/notes.txt", "topic": "rules", "file": "\0"}, False),
        ({"repo_path": "{root}"}, False),
    ],
)
def test_each_way_of_naming_them(tmp_path, arguments, expected):
    for name in ("rules", "work"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("rules")
    own = own_files([str(tmp_path / "rules")], str(tmp_path / "ledger.db"))
    given = {k: v.format(root=tmp_path) if isinstance(v, str) else v for k, v in arguments.items()}
    assert names_gate_file(given, ["server", f"--root={tmp_path}"], lambda: own) is expected


def test_the_server_never_gets_such_a_call(tmp_path, policy):
    with Wire(tmp_path, "-p", policy, "--agent", "bot", cwd=tmp_path) as wire:
        assert "gate's own files" in refusal(wire.call("echo", {"path": "policy.ttl"}))
        wire.call("echo", {"path": "notes.txt"})
        assert [call["arguments"] for call in wire.calls()] == [{"path": "notes.txt"}]
