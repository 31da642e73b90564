"""Telling the operator's monitoring of each decision. With no listener, it costs one test."""

from collections.abc import Callable
from time import time_ns
from typing import Any, TypeAlias

from capgate_kg.decision.admission import Admission
from capgate_kg.decision.decision import Decision

Listener: TypeAlias = Callable[[dict[str, Any], int, int], None]
"""Takes a decision's summary, and when its judging began and ended, in nanoseconds."""

LISTENERS: list[Listener] = []


def tell_listeners(api: str, decision: Decision, began: int) -> None:
    """The summary has names and codes. It has no argument, fact, amount or message."""
    from capgate_kg.ledger.details import masked_name

    ended, user = time_ns(), decision.request.acting_for
    summary = {
        "api": api,
        "decision": decision.verdict,
        "agent": masked_name(decision.agent),
        "capability": masked_name(decision.capability),
        "acting_for": user and masked_name(user),
        "codes": sorted(decision.codes),
        "policy": decision.policy,
    }
    if isinstance(decision, Admission):
        summary |= {"id": decision.id, "status": decision.status}
    for listener in LISTENERS:
        try:
            listener(summary, began, ended)
        except Exception:  # An admit is charged by now, and its caller must hear the verdict.
            import logging

            logging.getLogger("capgate_kg").exception("a decision could not be reported")
