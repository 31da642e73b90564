"""Putting the same requests to two policies."""

from collections.abc import Iterable, Iterator
from typing import Any

from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.request import KEYS, Request, checked_fields
from capgate_kg.questions.diff.sides import Side
from capgate_kg.questions.diff.spending import UsedUp


def replay(old: Side, new: Side, requests: Iterable[object]) -> Iterator[dict[str, Any]]:
    """Each request whose verdict flips, with nothing spent. Raises RequestError.

    A case counts as its request.
    """
    for index, given in enumerate(requests):
        fields = checked_fields(given, (*KEYS, "expect", "codes", "approvers", "note"))
        asked = {key: value for key, value in fields.items() if key in KEYS}
        request = Request(**asked)
        before, after = old.decide(request, UsedUp()), new.decide(request, UsedUp())
        if before.verdict != after.verdict:
            widens = SEVERITY[after.verdict] < SEVERITY[before.verdict]
            yield {
                "index": index,
                "effect": "widens" if widens else "narrows",
                "request": asked,
                "old": before.verdict,
                "new": after.verdict,
                "reasons": list(after.reasons),
            }
