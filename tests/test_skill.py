"""SKILL.md is a valid Agent Skill, and the source of the command's description."""

import re
import shutil

from skills_ref import read_properties, validate

from capgate_kg.cli.app import COMMANDS
from tests.support import ROOT, run_cli


def installed(tmp_path):
    """A skill is valid only in a folder of its own name."""
    folder = tmp_path / "capgate-kg"
    folder.mkdir()
    shutil.copy(ROOT / "SKILL.md", folder)
    return folder


def test_the_reference_validator_accepts_it(tmp_path):
    assert validate(installed(tmp_path)) == []


def test_help_prints_its_description(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    result = run_cli("--help")
    assert result.returncode == 0
    assert read_properties(installed(tmp_path)).description in " ".join(result.stdout.split())


def test_it_names_only_real_commands():
    named = set(
        re.findall(r"(?:`|\$ )capgate-kg ([a-z-]+)", (ROOT / "SKILL.md").read_text("utf-8"))
    )
    assert {"authorize"} <= named <= set(COMMANDS)


def test_the_command_lines_page_leads_to_every_command():
    table = (ROOT / "docs" / "cli.md").read_text("utf-8").partition("\n## ")[0]
    assert [name for name in COMMANDS if f"`{name}`" not in table] == []
