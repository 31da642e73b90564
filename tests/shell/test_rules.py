"""`$.shell` in a policy of one's own, with no hook."""

import subprocess
import sys

import pytest

from capgate_kg import Gate, PolicyError
from capgate_kg.errors import GateError
from capgate_kg.gate.own_files import is_gate_file, own_files
from capgate_kg.shell.reading import for_rules
from capgate_kg.shell.table import table
from tests.support import DATA, PREFIXES

DIFF = """[ cg:value "@.name" ; cg:oneOf "git diff", "cat", "cd", "wc" ] ,
    [ cg:every "@.options[*]" ; cg:oneOf "--stat" ] ,
    [ cg:every "@.reads[*]" ; cg:under "/srv/app" ]"""


def gate_with(folder, tests=DIFF, more="", **options):
    (folder / "policy.ttl").write_text(f"""{PREFIXES} ex:bot a cg:Agent ; cg:hasCapability ex:run .
        ex:run a cg:Capability ; cg:authorizationLevel cg:Public ;
        cg:check [ cg:every "$.shell.line.commands[*]" ; cg:satisfies {tests} ] . {more}""")
    return Gate.load(folder / "policy.ttl", **options)


def test_each_command_is_judged(tmp_path):
    gate = gate_with(tmp_path)
    allowed = ["git diff --stat 2>&1 | wc", "cd a && cat b", "cat /srv/app/x >/dev/null"]
    others = ["git diff --output=x", "git diff --sta", "cat a; rm b", "cat ../x", "cat <../x", ""]
    others += ["cat *", "cat ~/x", "cat $X", "LD_PRELOAD=x cat a", "cd a/b; cat ../c", 7, None]
    facts = {"cwd": "/srv/app"}
    passes = [
        x for x in allowed + others if gate.authorize("bot", "run", args={"line": x}, facts=facts)
    ]
    assert passes == allowed
    assert not gate.authorize("bot", "run", args={"line": "cat a"})


def test_a_guess_at_what_an_unknown_command_reads_allows_nothing(tmp_path):
    gate = gate_with(tmp_path, '[ cg:some "@.reads[*]" ; cg:under "/srv/app" ]')
    lines = ["cat /srv/app/x", "frob </srv/app/x", "frob /srv/app/x", "cat --frob=/srv/app/x"]
    assert [it for it in lines if gate.authorize("bot", "run", args={"line": it})] == lines[:2]


def test_shell_rules_tie_no_approval_to_a_session(tmp_path):
    kim = """ex:kim a cg:Human ; cg:hasCapability ex:any .
        ex:any a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "run" ."""
    gate = gate_with(tmp_path, more=kim, ledger=tmp_path / "ledger.db")
    held = gate.admit("bot", "run", args={"line": "rm b"}, session="first")
    gate.approve(held.id, "kim")
    assert gate.admit("bot", "run", args={"line": "rm b"}, session="second")
    assert not gate.engine.reads_history


def test_a_misspelt_field_is_refused(tmp_path):
    with pytest.raises(PolicyError, match="fields of a command"):
        gate_with(tmp_path, '[ cg:value "@.nmae" ; cg:oneOf "ls" ]')


def test_diff_sees_a_wider_rule(tmp_path):
    strict, lax = gate_with(tmp_path), gate_with(tmp_path, DIFF.replace('"wc"', '"wc", "tee"'))
    assert {"widens", "may-widen"} & {change["effect"] for change in strict.diff(lax)["changes"]}
    assert not strict.diff(strict)["changes"]


def test_a_command_is_listed_for_each_folder_where_it_may_run():
    commands = for_rules("(cd a && ls); cd b; wc", {"cwd": "/p"})["commands"]
    found = [(each["name"], each["folder"]) for each in commands if each["name"] != "cd"]
    assert found == [("ls", "/p/a"), ("wc", "/p"), ("wc", "/p/b")]


@pytest.mark.parametrize(
    "line", ["a " * 60_000, "a;" * 300, "(" * 5000, "( " * 50 + "a" + " )" * 50, "a \0", "a \ud800"]
)
def test_a_line_past_the_limits_is_not_understood(line):
    assert for_rules(line, None)["understood"] is False


def test_a_user_can_add_a_program(tmp_path, monkeypatch, request):
    (file := tmp_path / "capgate-kg/programs.toml").parent.mkdir()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    request.addfinalizer(table.cache_clear)
    table.cache_clear()
    file.write_text('[bat]\noperands = "raeds..."')
    with pytest.raises(GateError, match=r"programs\.toml.*raeds"):
        table()
    file.write_text('[bat]\noptions = "-p"\noperands = "reads..."')
    (command,) = for_rules("bat -p /a /b", None)["commands"]
    assert (command["name"], command["reads"]) == ("bat", ["/a", "/b"])


def test_the_users_table_is_out_of_the_agents_reach(tmp_path, monkeypatch, request):
    (link := tmp_path / ".config/capgate-kg/programs.toml").parent.mkdir(parents=True)
    link.symlink_to(tmp_path / "dotfiles.toml")
    (planted := tmp_path / "near/capgate-kg/programs.toml").parent.mkdir(parents=True)
    planted.write_text("[planted]")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", "near")
    request.addfinalizer(table.cache_clear)
    table.cache_clear()
    assert ("planted",) not in table().programs
    assert is_gate_file(own_files((), None), [str(link.resolve())])


def test_a_call_with_no_command_loads_no_parser():
    code = f"""import sys, capgate_kg
capgate_kg.Gate.load({str(DATA / "coding-agent")!r}).authorize("coding-agent", "Read", args={{}})
sys.exit("tree_sitter" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
