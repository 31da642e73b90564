import sys
from typing import NamedTuple

import pytest

from capgate_kg.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs `main` in this process, which is much quicker than starting another."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["capgate-kg", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run
