"""Which questions are answered on the event loop, since a thread costs more than a decision.

On the loop or in a thread, `gate.decide` gives the verdict. Only where to run it is remembered.
"""

from collections.abc import Iterable, Iterator
from itertools import islice
from weakref import WeakKeyDictionary

from capgate_kg.conditions import Rule
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.gate import Gate
from capgate_kg.rules import Standing

MAX_BYTES = 4096

_MAX_PARTS = 128
_MAX_KEYS = 1 << 16
_MAX_KEY_LENGTH = 256

_Key = tuple[str, str, str | None, bool]
_quick: WeakKeyDictionary[Gate, dict[_Key, bool]] = WeakKeyDictionary()


def is_quick(gate: Gate, request: Request, with_approvers: bool = False) -> bool:
    """Whether the graph's rows for this request are in memory and few, and read nothing else."""
    key = (request.agent, request.capability, request.acting_for, with_approvers)
    return _quick.get(gate, {}).get(key, False)


def learn(gate: Gate, decision: Decision) -> None:
    """Note what a request took, once it has been answered in a thread."""
    request, known = decision.request, _quick.setdefault(gate, {})
    key = (request.agent, request.capability, request.acting_for)
    if known.get((*key, False)) is False or sum(len(name or "") for name in key) > _MAX_KEY_LENGTH:
        return
    if len(known) >= _MAX_KEYS:
        known.clear()
    known[*key, False] = light = _is_light(ruling.standing for ruling in decision.rulings)
    if light and decision.verdict == "escalate":
        authority, name = gate.authority, request.capability
        humans = authority.holders(name, humans_only=True)
        known[*key, True] = _is_light(link for h in humans for link in authority.chain(h, name))


def _is_light(standings: Iterable[Standing]) -> bool:
    can_block = list(islice(_parts(standings), _MAX_PARTS + 1))
    return len(can_block) <= _MAX_PARTS and not any(can_block)


def _parts(standings: Iterable[Standing]) -> Iterator[bool]:
    """For each piece of work that a verdict can take, whether it reads the ledger or the disk."""
    for standing in standings:
        yield False
        for capability, _, _ in standing.grants:
            yield bool(capability.budgets)
            yield from _conditions(each.tree for each in (*capability.when, *capability.checks))
        for restriction in (*standing.prohibitions, *standing.guardrails):
            yield False
            yield from _conditions(each.tree for each in restriction.when)


def _conditions(rules: Iterable[Rule]) -> Iterator[bool]:
    for rule in rules:
        yield any(test.name == "under" for test in (*rule.tests, *rule.where))
        yield from _conditions(rule.parts)
