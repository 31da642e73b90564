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
        ("/{}/src/app.py", "allow"),
        ("//{}//src/./app.py", "allow"),
        ("//", "ask"),
        ("//etc/passwd", "ask"),
        pytest.param("{}/" + "a" * 300, "ask", id="long"),
        ("{}/../other/notes.txt", "ask"),
        ("{}-old/a.py", "ask"),
        ("{}/out/notes.txt", "ask"),
        ("{}/out/../other/notes.txt", "ask"),
        ("~/notes.txt", "ask"),
        *(
            (path, "deny")
            for path in [
                "{}/.env",
                "/{}/.env",
                "/{}/policy/policy.ttl",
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


SECRETS = [
    ".env~",
    ".env-prod",
    ".env_old",
    ".env.bak",
    ".env2",
    "..env.swp",
    ".env.swp",
    "#.env#",
    ".#.env",
    "._.env",
    "prod.env",
    "prod.env.1",
    ".env.example.bak",
    ".envrc~",
    "id_rsa.bak",
    "old_id_rsa",
    "id_rsa_work",
    ".id_rsa.swp",
    "id_dsa",
    "id_ed25519_sk",
    "tls.key.orig",
    "tls.key~",
    ".tls.key.swo",
    "tls.pem-2024",
    "#tls.p12#",
    "a.ppk",
    "a.keystore",
    ".netrc.old",
    "_netrc",
    ".npmrc~",
    "terraform.tfstate.1.backup",
    "a.auto.tfvars.json",
    "secrets.prod.yaml",
    "secrets.yml.bak",
    "credentials.json~",
    "kubeconfig.yaml",
    ".htpasswd",
    "service-account.json",
    ".ssh.bak/config",
    ".git/config.bak",
]
ORDINARY = [
    ".env.example",
    ".env.sample",
    "id_rsa.pub",
    "env.py",
    "environment.yml",
    "api.key.ts",
    "vite-env.d.ts",
    "keys.py",
    "keyboard.json",
    "secrets.py",
    "credentials.ts",
    "credentials/README.md",
    "monkey.txt",
]


@pytest.mark.parametrize("tool", ["Read", "Grep", "Glob"])
def test_a_secret_under_its_other_names(call, tool):
    answers = {name: call(tool, **at(tool, name)) for name in (*SECRETS, ".env copy", *ORDINARY)}
    assert [name for name, answer in answers.items() if answer != "deny"] == ORDINARY
    assert {answers[name] for name in ORDINARY} == {"allow"}


def test_a_project_may_be_named_like_a_secret(call, monkeypatch, tmp_path):
    (root := tmp_path / "api.key-service").mkdir()
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(root))
    assert call("Glob", cwd=root, pattern="*") == "allow"


def test_a_search_by_type_reads_no_secret_of_that_type(call, project):
    (project / "web").mkdir()
    (project / "web/.env.js").touch()
    for args in ({"type": "js"}, {"glob": "**/*.js"}):
        assert call("Grep", pattern="KEY", **args) == "ask"
        assert call("Grep", pattern="KEY", path="src", **args) == "allow"


@pytest.mark.parametrize(
    ("name", "text", "wanted"),
    [
        *(
            ("guide.md", text, "ask")
            for text in [
                *("@.env", "See @./.env#top", "**@.env**", "`x`@.env", "[@.env](x)", "\ufeff@.env"),
                *("@id_rsa", "@~/.aws/credentials", "@../other/notes.txt", "@/etc/passwd"),
                *("@notes.txt", "@out/notes.txt", "@policy/policy.ttl", "@my\\ keys/a.pem"),
                *("@chain.txt", "@notes.txt*x*", "<!-- --> @note<!-- -->s.txt", "@notes.txt\r"),
            ]
        ),
        ("src/lib.py", "# @../.env", "ask"),
        ("lib.py", "@notes.txt", "ask"),
        ("guide.md", "Ask @ada or ada@example.env, and see @src/app.py and `@/parts`...", "allow"),
        ("guide.md", "```py\n@app.get('/a')\n@pytest.fixture\n```\n@.env.example", "allow"),
        ("lib.py", "@cache.key\n@credentials.setter\ndef f(a):\n    return a @ a", "allow"),
        ("lib.ts", 'import a from "@/lib/a"; // @param, @types/node', "allow"),
    ],
)
def test_an_import_may_bring_in_only_what_may_be_read(call, project, name, text, wanted):
    (project / "chain.txt").write_text("@.env")
    assert call("Write", file_path=name, content=text) == wanted
    assert call("Edit", file_path=name, old_string="", new_string=text) == wanted
    assert call("NotebookEdit", notebook_path=name, new_source=text) == wanted


@pytest.mark.parametrize(
    ("before", "edits", "wanted"),
    [
        ("@X", [("X", ".env")], "ask"),
        ("X.env", [("X", "@")], "ask"),
        ("me@.env", [("me", "")], "ask"),
        ("X", [("X", "@Y"), ("Y", ".eZ"), ("Z", "nv")], "ask"),
        ("@.eX\nnv", [("X", "")], "ask"),
        ("Xnv", [("X", "@.e ")], "ask"),
        ("\u201cX\u201d.env", [('"X"', "@")], "ask"),
        ("```\n@.env\n```\n", [("```", "")], "ask"),
        ("@~/mine.md\nOld\n", [("Old", "New")], "allow"),
        ("@.env\n", [("@.env", "")], "allow"),
    ],
)
def test_an_edit_is_judged_by_the_file_that_it_leaves(call, project, before, edits, wanted):
    (project / "pieces.md").write_text(before)
    edits = [{"old_string": old, "new_string": new, "replace_all": True} for old, new in edits]
    assert call("MultiEdit", file_path="pieces.md", edits=edits) == wanted
    if len(edits) == 1:
        assert call("Edit", file_path="pieces.md", **edits[0]) == wanted


def test_a_link_out_of_the_policys_folder_leads_to_a_gate_file(call, project):
    (project / "shared").mkdir()
    (project / "policy/shared").symlink_to("../shared")
    assert call("Write", file_path="shared/more.ttl", content="") == "deny"


def test_another_hosts_arguments_are_not_taken_for_claude_codes(call):
    assert call("Read", file_path="src/app.py", path=".env") == "ask"
    assert call("Grep", pattern="KEY", type="py", paths=["/etc"]) == "ask"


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
