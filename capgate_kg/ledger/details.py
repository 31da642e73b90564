"""The text of an entry that can quote a call. It is kept beside the chain, so it can be erased.

The chained entry holds `sealed`, the SHA-256 of these details. They include a random salt, so once
they are erased that digest confirms no guess.
"""

import os
from functools import lru_cache
from typing import Any

from capgate_kg.errors import RequestError
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.entries import OPERATOR

MAX_REASON_LENGTH = 2000

_NAMES = ("agent", "capability", "acting_for", "unit")

masked_name = lru_cache(maxsize=1024)(masked)


def checked_reason(reason: object) -> str | None:
    """A human's words, with any credentials masked. Raises RequestError."""
    if reason is not None and (not isinstance(reason, str) or len(reason) > MAX_REASON_LENGTH):
        raise RequestError(f"a reason must be text of at most {MAX_REASON_LENGTH:,} characters")
    return masked(reason) if reason else None


def split(event: str, fields: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What is chained for good, and the details. `values` come masked from `values_read`."""
    if fields["agent"] == OPERATOR and "call" not in fields:
        return fields, {}
    chained, details = dict(fields), {}
    for key in _NAMES:
        if key in chained:
            chained[key] = masked_name(chained[key])
    if event == "expiry":  # It can come long after the call, whose own entry has the target.
        chained.pop("target", None)
    if "values" in chained:
        details["values"] = chained.pop("values")
    for key in ("session", "reason", "target"):
        if chained.get(key) is not None:
            details[key] = masked(chained.pop(key))
    if any("message" in finding for finding in chained.get("findings", ())):
        chained["findings"] = findings = [dict(finding) for finding in chained["findings"]]
        details["messages"] = masked([finding.pop("message", None) for finding in findings])
    return chained, details and {"salt": os.urandom(16).hex(), **details}


def merged(entry: dict[str, Any], details: dict[str, Any] | None) -> dict[str, Any]:
    """A chained entry with its details back in their places, or marked as having lost them."""
    if details is None:
        return {**entry, "erased": True} if "sealed" in entry else entry
    for finding, message in zip(
        entry.get("findings", ()), details.get("messages", ()), strict=False
    ):
        if message is not None:
            finding["message"] = message
    return entry | {key: details[key] for key in details if key not in ("salt", "messages")}
