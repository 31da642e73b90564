"""What an edit gives up, found in bounded time, for a gate that is about to reload."""

from contextlib import suppress
from threading import Thread
from time import monotonic

import pyoxigraph as ox

from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.gate.gate import Gate
from capgate_kg.policy.vocabulary import CG
from capgate_kg.questions.words import some_of
from capgate_kg.text import quoted, shorten

MAX_SECONDS = 2.0
MAX_BYTES = 8 * 2**20

_MAX_LINES = 20
_STRICTNESS = ("allow", "escalate", "deny")


def stricter_of(old: Gate, new: Gate) -> Gate:
    """As `old`, but a call that `new` treats more strictly gets its verdict."""

    def decide(request: Request, books: Books) -> Decision:
        both = old.decide(request, books), new.decide(request, books)
        return max(both, key=lambda decision: _STRICTNESS.index(decision.verdict))

    gate = Gate(old.policy, old.ledger)
    gate.decide = gate.engine.decide = decide  # type: ignore[method-assign]
    return gate


def losses(old: Gate, new: Gate) -> list[str]:
    """Lines for a log. There are none only if it is proved that `new` allows nothing more."""
    lines = _compared(old, new)
    if lines is None:
        gone = sorted(_restrictions(old) - _restrictions(new))
        lines = ["the comparison did not finish: capgate-kg diff shows the rest", *gone]
    before, after = (gate.policy.data and gate.policy.data.digest for gate in (old, new))
    if before != after and new.engine.reads_graph and not lines:
        lines = ["the data that the rules read has changed"]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"and {len(lines) - _MAX_LINES:,} more changes"]
    return [f"  may allow more: {shorten(line, 500)}" for line in lines]


def _compared(old: Gate, new: Gate) -> list[str] | None:
    if max(_size(old), _size(new)) > MAX_BYTES:
        return None
    deadline = monotonic() + MAX_SECONDS
    answers = []

    def stop_if_late(done: int, total: int) -> None:
        if monotonic() > deadline:
            raise TimeoutError

    def compare() -> None:
        with suppress(TimeoutError):
            answers.append(old.diff(new, progress=stop_if_late))

    # In a thread, because a single step of the comparison can take long.
    thread = Thread(target=compare, daemon=True)
    thread.start()
    thread.join(MAX_SECONDS)
    if not answers:
        return None
    return [
        f"{some_of(change['principals'], 3)}: {change['text']}"
        for change in answers[0]["changes"]
        if change["effect"] in ("widens", "may-widen")
    ]


def _size(gate: Gate) -> int:
    policy = gate.policy
    data = policy.data.documents if policy.data else ()
    return sum(len(document.data) for document in (*policy.documents, *data))


def _restrictions(gate: Gate) -> set[str]:
    return {
        f"{quad.subject} no longer {verb} {quoted(quad.object.value)}"
        for verb in ("forbids", "guards")
        for quad in gate.policy.store.quads_for_pattern(None, ox.NamedNode(CG + verb), None)
        if isinstance(quad.object, ox.Literal)
    }
