"""Each host's calls, as the policy sees them."""

import json

import pytest

from capgate_kg import RequestError
from capgate_kg.adapters.hook.events import read_event
from capgate_kg.adapters.hook.tools import translated


def calls(host, tool, args, **more):
    fields = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": args}
    fields = {
        "codex": fields | {"turn_id": "1"},
        "gemini": fields | {"hook_event_name": "BeforeTool"},
        "copilot": {"sessionId": "s", "toolName": tool, "toolArgs": args},
        "copilot as claude": fields | {"timestamp": "now"},
    }[host]
    return translated(read_event(json.dumps({**fields, "cwd": "/app", **more}).encode(), {}))


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


@pytest.mark.parametrize(
    ("host", "tool", "args", "wanted"),
    [
        ("copilot", "view", '{"path": "a"}', [("Read", {"file_path": "a"})]),
        (
            "copilot as claude",
            "Read",
            {"path": ".env", "file_path": "a"},
            [("Read", {"file_path": ".env", "copilot_file_path": "a"})],
        ),
        ("copilot", "grep", {"paths": ["a", "b"]}, [("Grep", {"path": p}) for p in "ab"]),
        ("gemini", "grep_search", {"type": "py"}, [("Grep", {"gemini_type": "py"})]),
        ("gemini", "list_directory", {"dir_path": "a"}, [("Glob", {"path": "a", "pattern": "*"})]),
        (
            "gemini",
            "read_file",
            {"file_path": "@%2Eenv"},
            [("Read", {"file_path": p}) for p in ("@%2Eenv", "@.env", "%2Eenv", ".env")],
        ),
        ("codex", "view_image", {"path": "a"}, [("Read", {"file_path": "a"})]),
        ("codex", "new_tool", {"a": 1}, [("new_tool", {"a": 1})]),
        (
            "codex",
            "apply_patch",
            patch("*** Update File: a", "@@ f", " x", "-y", "+z", "*** Delete File: b\r"),
            [
                ("Edit", {"file_path": "a", "old_string": "x\ny\n", "new_string": "x\nz\n"}),
                ("Write", {"file_path": "b", "content": ""}),
            ],
        ),
    ],
)
def test_names_and_arguments(host, tool, args, wanted):
    assert [(call.tool, call.args) for call in calls(host, tool, args)] == wanted


def test_a_move_works_on_both_files():
    moved = calls("codex", "apply_patch", patch("*** Update File: a", "*** Move to: b", "@@", "+x"))
    assert [call.args["file_path"] for call in moved] == ["a", "b"]


def test_a_command_is_judged_in_its_own_folder():
    (there,) = calls("gemini", "run_shell_command", {"command": "ls", "dir_path": "/etc"})
    (unknown,) = calls("copilot", "bash", {"command": "ls", "shellId": "1"})
    assert (there.tool, there.args, there.cwd, unknown.cwd) == (
        "Bash",
        {"command": "ls"},
        "/etc",
        None,
    )


def test_gemini_names_an_mcp_tool_as_claude_does():
    context = {"server_name": "a_b", "tool_name": "c"}
    assert calls("gemini", "mcp_a_b_c", {}, mcp_context=context)[0].tool == "mcp__a_b__c"


@pytest.mark.parametrize(
    ("host", "tool", "args"),
    [
        ("codex", "apply_patch", patch()),
        ("codex", "apply_patch", patch("*** Add File: a", "  *** Delete File: .env")),
        ("codex", "apply_patch", patch("*** Add File: a", "\t*** Delete File: .env")),
        ("codex", "apply_patch", patch(*(f"*** Delete File: {n}" for n in range(201)))),
        ("gemini", "replace", {"file_path": "settings.json"}),
        ("copilot", "grep", {"pattern": "a", "paths": [None]}),
    ],
)
def test_a_call_whose_files_are_in_doubt_is_refused(host, tool, args):
    with pytest.raises(RequestError):
        calls(host, tool, args)
