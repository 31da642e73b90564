"""data/coding-agent behind the hook, in a real project folder."""

import io
import json
import sys

import pytest

from capgate_kg.cli.plain.hook import run
from tests.support import DATA

FILE_TOOLS = ["Read", "Edit", "MultiEdit", "Write", "NotebookEdit", "Glob", "Grep"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    # Named like a source file, as many projects are, and below a hidden folder.
    project = tmp_path_factory.mktemp("home").resolve() / ".work" / "Chart.js"
    for name in ("src/app.py", ".env", "policy/policy.ttl", "../other/notes.txt", "vars"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    links = {"notes.txt": ".env", "out": "../other", "rules": "policy", ".env.local": "vars"}
    for name, target in links.items():
        (project / name).symlink_to(target)
    (project / "policy/policy.ttl").write_text((DATA / "coding-agent/policy.ttl").read_text())
    return project


@pytest.fixture
def call(project, monkeypatch, capsys):
    def call(tool, cwd=project, **args):
        event = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": args}
        event |= {"cwd": str(cwd), "permission_mode": "default"}
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event).encode())))
        files = {"policy": [str(project / "policy")], "ledger": str(project / "books.db")}
        run(agent="coding-agent", approver="owner", **files)
        out = capsys.readouterr().out
        return json.loads(out)["hookSpecificOutput"]["permissionDecision"] if out else "allow"

    monkeypatch.chdir(project)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    monkeypatch.setenv("HOME", str(project.parent))
    return call


def at(tool, path):
    if tool in ("Glob", "Grep"):
        return {"path": path, "pattern": "*", **({"type": "py"} if tool == "Grep" else {})}
    return {"notebook_path" if tool == "NotebookEdit" else "file_path": path}


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ("{}/src/app.py", "allow"),
        ("src/new.py", "allow"),
        ("{}/../other/notes.txt", "ask"),
        ("{}-old/a.py", "ask"),
        ("{}/out/notes.txt", "ask"),
        ("{}/out/../other/notes.txt", "ask"),
        ("~/notes.txt", "ask"),
        *(
            (path, "deny")
            for path in [
                "{}/.env",
                "{}/.ENV",
                "{}/.env ",
                "{}/src/../.env/.",
                "{}/notes.txt",
                "{}/.env.local",
                "{}/.envrc",
                "{}/tls/Server.PEM",
                "~/.ssh",
                "{}/policy",
                "{}/POLICY/new.ttl",
                "{}/rules/policy.ttl",
                "{}/books.db-wal",
                "{}/.claude/settings.local.json",
                "~/.Claude/settings.json",
            ]
        ),
    ],
)
def test_every_file_tool(call, project, path, wanted):
    answers = {tool: call(tool, **at(tool, path.format(project))) for tool in FILE_TOOLS}
    assert answers == dict.fromkeys(FILE_TOOLS, wanted)


def test_files_that_run_by_themselves(call, project):
    for name in (".mcp.json", ".vscode/tasks.json", ".claude/agents/a.md", "HEAD", "CLAUDE.md"):
        assert call("Read", file_path=f"{project}/{name}") == "allow"
        assert call("Write", file_path=f"{project}/{name}") == "ask"
    for name in (".git/config", ".GIT/hooks/post-index-change", "src/.git"):
        assert call("Write", file_path=f"{project}/{name}") == "deny"
    assert call("Write", file_path=sys.modules["capgate_kg"].__file__) == "deny"


def test_grep_cannot_reach_a_secret_through_its_folder(call):
    for args in ({"type": "py"}, {"glob": "*.py"}, {"path": "src/app.py"}):
        assert call("Grep", pattern="KEY", **args) == "allow"
    for args in ({}, {"path": "."}, {"glob": "*"}, {"glob": "*.py .env"}, {"type": "sh"}):
        assert call("Grep", pattern="KEY", **args) == "ask"
    assert call("Grep", pattern="KEY", type="py", glob=".env") == "ask"


def test_glob_stays_in_the_project(call, project):
    for pattern in ("**/*.py", "src/**/*.{ts,tsx}", f"{project}/src/*", "src/{a,b}/*"):
        assert call("Glob", pattern=pattern) == "allow"
    for pattern in ("/*", "/etc/*", "../*", "*/../../*", "~/*", "out/*", "{/etc,a}/*", "a/.{.,}/*"):
        assert call("Glob", pattern=pattern) == "ask"
    assert call("Glob", cwd=project.parent, pattern="*") == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "git -c core.fsmonitor=./x status",
        "git diff",
        "git diff --name-only --output=.git/config",
        "git diff --no-index .env vars",
        "git log --oneline -p",
        "git status; ./x",
        "git branch -D main",
        "find . -exec ./x ;",
        "sort -o .env vars",
        "rg --pre ./x a",
        "cat .env",
        "capgate-kg approve 1 --as owner",
    ],
)
def test_other_commands_go_to_the_owner(call, command):
    assert call("Bash", command=command) == "ask"


def test_a_listed_command_runs_only_in_the_project_and_its_sandbox(call, project):
    assert call("Bash", command="git status", description="Look") == "allow"
    assert call("Bash", cwd=project.parent, command="git status") == "ask"
    assert call("Bash", command="git status", dangerouslyDisableSandbox=True) == "ask"


def test_other_tools_go_to_the_owner(call):
    assert call("mcp__mail__send", to="a") == "ask"


def test_a_call_with_no_path_is_not_allowed(call):
    assert (call("Read"), call("Write", target={"in_project": True})) == ("ask", "ask")


def test_the_project_is_where_claude_code_started(call, project, monkeypatch, tmp_path):
    other = project.parent / "other"
    assert call("Read", cwd=other, file_path="notes.txt") == "ask"
    (tmp_path / "link").symlink_to(project)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path / "link"))
    for root in (project, tmp_path / "link"):
        assert call("Write", file_path=f"{root}/src/app.py") == "allow"
        assert call("Write", file_path=f"{root}/.mcp.json") == "ask"
    monkeypatch.delenv("CLAUDE_PROJECT_DIR")
    assert call("Read", cwd=other, file_path="notes.txt") == "allow"


def test_the_home_folder_is_no_project(call, project, monkeypatch):
    for root in (project.parent, "/"):
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(root))
        assert call("Read", file_path=f"{project}/src/app.py") == "ask"
