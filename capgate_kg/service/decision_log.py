"""Decisions as JSON lines on standard output."""

import os
from typing import Any

from capgate_kg.gate.listeners import LISTENERS
from capgate_kg.ledger.transaction import stamp
from capgate_kg.syntax import json_text


def log_decisions() -> None:
    LISTENERS.append(_write)


def _write(summary: dict[str, Any], began: int, ended: int) -> None:
    line = {"at": stamp(ended), **summary, "microseconds": (ended - began) // 1000}
    os.write(1, f"{json_text.dumps(line)}\n".encode())  # One write, so that lines do not mix.
