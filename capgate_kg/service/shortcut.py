"""Which questions are answered on the event loop, since a thread costs more than a decision.

Only the fact that a question cannot block is remembered. Verdicts never are.
"""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.decision.rules import Standing
from capgate_kg.gate import Gate

MAX_BYTES = 4096

_MAX_RULES = 64
_MAX_KEYS = 1 << 16
_MAX_KEY_LENGTH = 256

_Key = tuple[str, str, str | None, bool]
_quick: WeakKeyDictionary[Gate, dict[_Key, bool]] = WeakKeyDictionary()


def is_quick(gate: Gate, request: Request, with_approvers: bool = False) -> bool:
    """Whether the graph's rows for this request are in memory, few, and read no budget."""
    key = (request.agent, request.capability, request.acting_for, with_approvers)
    return _quick.get(gate, {}).get(key, False)


def learn(gate: Gate, decision: Decision) -> None:
    """Note what a request took, once it has been answered in a thread."""
    request, known = decision.request, _quick.setdefault(gate, {})
    if len(known) >= _MAX_KEYS:
        known.clear()
    key = (request.agent, request.capability, request.acting_for)
    if (
        len(request.agent) + len(request.capability) + len(request.acting_for or "")
        > _MAX_KEY_LENGTH
    ):
        return
    known[*key, False] = light = _is_light(ruling.standing for ruling in decision.rulings)
    if light and decision.verdict == "escalate":
        authority, name = gate.authority, request.capability
        humans = authority.holders(name, humans_only=True)
        known[*key, True] = _is_light(link for h in humans for link in authority.chain(h, name))


def _is_light(standings: Iterable[Standing]) -> bool:
    rules = 0
    for each in standings:
        rules += 1 + len(each.grants) + len(each.prohibitions) + len(each.guardrails)
        if rules > _MAX_RULES or any(grant.capability.budgets for grant in each.grants):
            return False
    return True
