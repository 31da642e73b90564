"""What coding agents send their hook: events, patches and shell lines. Nothing here is run."""

import json
import re
import shlex

from capgate_kg.adapters.hook.events import read_event
from capgate_kg.adapters.hook.patches import calls_in
from capgate_kg.adapters.hook.tools import translated
from capgate_kg.errors import RequestError
from capgate_kg.shell.reading import for_rules
from tests.fuzz.target import as_bytes, reshaped, target
from tests.shell.test_against_bash import JOINTS, NOISE, WORDS

_PATCH = (
    "*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b\n*** Move to: c\n@@\n y\n-z\n+w\n"
    "*** Delete File: d\n*** End Patch"
)
_CALL = {"hook_event_name": "PreToolUse", "cwd": "/w", "tool_name": "Bash"}
_EVENTS = [
    _CALL | {"tool_input": {"command": "ls"}, "permission_mode": "default", "session_id": "s"},
    _CALL | {"turn_id": "1", "tool_name": "apply_patch", "tool_input": {"command": _PATCH}},
    _CALL | {"workspace_roots": ["/w"], "tool_input": {}, "hook_event_name": "preToolUse"},
    {"sessionId": "s", "cwd": "/w", "toolName": "grep", "toolArgs": {"paths": ["a"], "path": "b"}},
    {"sessionId": "s", "toolName": "view", "toolArgs": '{"path":"a"}', "toolResult": {}},
    {"hook_event_name": "UserPromptSubmit", "prompt": "hi", "source": "user"},
    *(
        _CALL | {"hook_event_name": name, "tool_name": tool, "tool_input": args, **more}
        for name, tool, args, more in [
            ("BeforeTool", "read_file", {"file_path": "@a%2Fb"}, {}),
            ("BeforeTool", "run_shell_command", {"command": "ls", "dir_path": "a"}, {}),
            ("BeforeTool", "web_fetch", {"prompt": "see a://b"}, {}),
            ("BeforeTool", "s_t", {}, {"mcp_context": {"server_name": "s", "tool_name": "t"}}),
            ("AfterTool", "glob", {"pattern": "*"}, {"tool_response": {"llmContent": "a"}}),
        ]
    ),
]


@target(
    [*map(json.dumps, _EVENTS), r'{"sessionId":"s","toolName":"view","toolArgs":"\ud800"}'],
    [*'{}[]",:', "null", "\\u0000", "\\ud800", "%00", "file://"],
)
def events(text):
    """An event is refused, or gives a call to judge. Only Claude Code is trusted to prompt."""
    try:
        event = read_event(as_bytes(text), {})
        calls = translated(event)
    except RequestError:
        return False
    fields = json.loads(as_bytes(text))
    assert calls and all(type(call.tool) is str and type(call.args) is dict for call in calls)
    assert all(call.cwd is None or call.cwd.startswith("/") for call in calls)
    if event.why_unprompted(()) is None:
        assert fields["permission_mode"] in ("default", "acceptEdits", "plan")
        assert fields.keys().isdisjoint({"turn_id", "timestamp", "workspace_roots"})
        assert [(call.tool, call.args) for call in calls] == [(event.tool, event.args)]
    return True


@target([chr(number) for number in range(len(_EVENTS))], ["\0"])
def event_values(text):
    """The same, with sound JSON around values of the wrong kind."""
    return events(reshaped(_EVENTS, text))


@target(
    [_PATCH, _PATCH.replace("\n", "\r\n")],
    ["*** Add File: ", "*** Update File: ", "*** Move to: ", "*** End of File", *"\n\r\t +-@\xa0"],
)
def patches(text):
    """Each file is judged that a host would see, if it trimmed every line first."""
    try:
        judged = [args["file_path"] for _, args in calls_in(text)]
    except RequestError:
        return False
    headers = ("*** Add File", "*** Delete File", "*** Update File", "*** Move to")
    lines = (line.strip().partition(": ") for line in text.split("\n"))
    assert list(filter(None, judged)) == [
        path.strip() for verb, _, path in lines if verb in headers
    ]
    return True


@target(
    [
        "git log -n 3 | head && cat 'a b' \"c\"; ls a\\ b",
        "cd a && (V=1 rm -r b >c)",
        "cat <<'E'\na\nE",
    ],
    [*JOINTS, *NOISE, *WORDS, "sed -n ", "find . ", "grep -r ", "git ", "cp ", "sort -o "],
)
def shell_lines(text):
    """No line raises. One that has only words, quotes and joints has the words of `shlex`."""
    line = for_rules(text, {"cwd": "/w", "shell": {"home": "/h"}})
    if not line["understood"]:
        return False
    if not re.search(r"[<>$`#~=\n]|\\[;&|()]", text) and not re.search(r"""["'].*[;&|()]""", text):
        parts = [shlex.split(part) for part in re.split("[;&|()]", text)]
        seen = {tuple(command["words"]) for command in line["commands"]}
        assert seen == {tuple(words) for words in parts if words}
    return True
