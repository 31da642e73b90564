"""The quick route and Typer's read a line alike, and each imports no more than it needs."""

import os
import subprocess
import sys

import pytest

from capgate_kg.cli import plain
from capgate_kg.cli.app import COMMANDS, load_command
from capgate_kg.version import VERSION
from tests.support import DATA, run_cli

SUPPORT = str(DATA / "support")
ASK = ["authorize", "-p", SUPPORT, "--agent", "Senior-Support-Agent", "--capability=Process-Refund"]
NAMES = list(COMMANDS)


@pytest.mark.parametrize("name", plain.COMMANDS)
def test_the_quick_route_reads_every_option_that_typer_knows(name):
    for option in load_command(name).params:
        text = "codex" if option.name == "host" else "json"
        value = [] if option.is_flag else [text]
        for spelling in option.opts:
            (read,) = plain.command_for([name, spelling, *value]).keywords.items()
            assert read == (option.name, option.is_flag or (value if option.multiple else text))


@pytest.mark.parametrize(
    "rest",
    [
        ["--amount", "400"],
        ["--amount=600", "--format", "text"],
        ["--amount", "-1"],
        ["--amount="],
        ["--amount", "1", "--unit=--help"],
        ["--amount", "1", "--unit=a=b", "--approvers", "--approvers"],
        ["--policy", str(DATA / "devops"), "--acting-for", "on-call-lead", "--args", "{}"],
        ["--batch", "-"],
    ],
)
def test_both_routes_give_the_same_answer(cli, monkeypatch, rest):
    assert plain.command_for(ASK + rest) is not None
    quick = cli(*ASK, *rest)
    monkeypatch.setattr(plain, "command_for", lambda arguments: None)
    assert cli(*ASK, *rest) == quick


@pytest.mark.parametrize(
    "rest",
    [
        ["--help"],
        ["--amount"],
        ["--unit", "--explain"],
        ["--amou", "1"],
        ["--amount", "600", "--amount", "1"],
        ["--explain=no"],
        ["--format", "yaml"],
        ["--acting_for", "x"],
        ["-p=x"],
        ["stray"],
    ],
)
def test_any_doubt_goes_to_typer(rest):
    assert plain.command_for(ASK + rest) is None


def imported_by(*arguments):
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "import capgate_kg.__main__"
    )
    child = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert child.returncode == 0
    return set(child.stderr.decode().split())


def test_authorize_writes_only_its_stamp(tmp_path):
    folders = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), str(tmp_path))
    assert run_cli(*ASK, "--amount", 1, env=os.environ | folders, cwd=tmp_path).returncode == 0
    assert [path.suffix for path in tmp_path.rglob("*") if path.is_file()] == [".stamp"]


def test_help_imports_no_command():
    modules = {f"capgate_kg.cli.panels.{panel.module}" for panel in COMMANDS.values()}
    assert imported_by("--help") & {*modules, "pyoxigraph"} == set()


@pytest.mark.parametrize("name", NAMES)
def test_every_command_has_help(cli, name):
    code, out, _ = cli(name, "--help")
    assert code == 0
    assert f"capgate-kg {name}" in out
    assert not any(clutter in out for clutter in ("<bool>", "...}", "...]...", "[["))


def test_help_has_a_short_option(cli):
    assert cli("-h") == cli("--help")
    assert "<bool>" not in cli("-h").out
    assert cli("audit", "verify", "-h") == cli("audit", "verify", "--help")


def test_version(cli):
    assert cli("--version") == (0, f"capgate-kg {VERSION}\n", "")


@pytest.mark.parametrize(
    ("typed", "offered"), [("vali", "validate"), ("authorize --cap", "--capability")]
)
def test_shell_completion(typed, offered):
    asked = {
        "_CAPGATE_KG_COMPLETE": "complete_bash",
        "COMP_WORDS": f"capgate-kg {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert run_cli(env=os.environ | asked).stdout.split() == [offered]
