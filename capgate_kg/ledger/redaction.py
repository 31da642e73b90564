"""What the audit log keeps of a call. Arguments can hold secrets."""

from collections.abc import Iterable
from typing import Any

from capgate_kg.conditions import read
from capgate_kg.decision.findings import Finding
from capgate_kg.decision.request import Request
from capgate_kg.ledger.credentials import masked
from capgate_kg.syntax import json_text
from capgate_kg.syntax.paths import UNKNOWN, Path

MAX_VALUE_LENGTH = 200
MAX_VALUES = 20
"""At one path."""
_SCANNED_LENGTH = 8192  # More than is kept, since half a credential would not be recognised.

# The messages of other findings can quote a whole object, with parts that no rule read.
_SAFE_TO_QUOTE = frozenset(
    (
        *("unknown-agent", "agent-inactive", "undeclared", "level-too-low", "resource-missing"),
        *("over-limit", "amount-missing", "unit-mismatch", "over-budget", "rejected"),
        *("suspended", "needs-approvals"),
    )
)


def values_read(request: Request, paths: Iterable[Path]) -> dict[str, list[str]]:
    """For each path that leads somewhere, its values as JSON text."""
    kept = {}
    for path in paths:
        values = read(path, request)
        if values is not None:
            kept[path.text] = [
                _kept(value, path.text.rstrip("[]*'\"")) for value in values[:MAX_VALUES]
            ]
            if len(values) > MAX_VALUES:
                kept[path.text].append(f"({len(values) - MAX_VALUES} more)")
    return kept


def findings_kept(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [
        {"code": code, "rule": rule, "message": message}
        if code in _SAFE_TO_QUOTE
        else {"code": code, "rule": rule}
        for code, rule, message, _ in findings
    ]


def _kept(value: Any, name: str) -> str:
    if value is UNKNOWN:
        return "(unknown)"
    if isinstance(value, dict | list):
        return "(an object)" if isinstance(value, dict) else "(a list)"
    if type(value) is str:
        value = masked(value[:_SCANNED_LENGTH], name)[: MAX_VALUE_LENGTH + 1]
    text = str(value) if type(value) is int else json_text.dumps(value)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}..."
