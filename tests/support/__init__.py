"""What tests in several folders share."""

import json
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT / "data"
COMMAND = [sys.executable, "-m", "capgate_kg"]
PREFIXES = """\
@prefix cg: <https://w3id.org/capgate#> .
@prefix ex: <https://example.org/test#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""


def write_policy(folder, turtle, name="policy.ttl"):
    """Write Turtle, with the usual prefixes, and return its path."""
    path = folder / name
    path.write_text(PREFIXES + turtle, encoding="utf-8")
    return path


def data_of(policy):
    """The file of data that an example policy reads, or None."""
    path = policy.with_name(f"{policy.stem}-data.ttl")
    return path if path.exists() else None


CASE_FILES = sorted(DATA.glob("*/cases.jsonl"))


def outside_data(name):
    """The path of a data set that is kept beside the checkout. Skips where it is absent."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"the outside data set {name} is absent")
    return path


def read_lines(path):
    """The objects of a JSON Lines file, with exact numbers."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [json.loads(line, parse_float=Decimal) for line in lines if line.strip()]


def request_of(case):
    """A case without its expectations."""
    expectations = ("expect", "codes", "approvers", "note")
    return {key: value for key, value in case.items() if key not in expectations}


def run_cli(*arguments, **options):
    """Run the real command in a child process."""
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
