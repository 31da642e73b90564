"""A gate that watches: give it to any door in place of the gate itself."""

import logging
import os
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from capgate_kg.admission.observing import observe, still_blocks
from capgate_kg.admission.sessions.needs import MAX_KEPT_BYTES
from capgate_kg.decision.admission import Admission
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Amount, Request
from capgate_kg.decision.values import snapshot
from capgate_kg.errors import RequestError
from capgate_kg.gate.interface import GateInterface
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.observations import Record
from capgate_kg.syntax import json_text
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.syntax.times import format_instant
from capgate_kg.text import printable

if TYPE_CHECKING:
    from capgate_kg.gate.gate import Gate

_OWN_FILE = "it names one of the gate's own files"


class Observation(Decision):
    """A call that goes ahead, and was not allowed. It is false, and `would` has the verdict."""

    __slots__ = ("id", "would")
    status = "observed"

    def __init__(self, decision: Decision, id: str | None = None) -> None:
        verdict: Any = self.status
        super().__init__(verdict, decision.rulings, decision.request, decision.policy)
        self.id, self.would = id, decision.verdict

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an observation is no verdict, so it cannot be stored as one")

    def _reasons(self, findings: object) -> tuple[str, ...]:
        return ("the gate is only observing",)


class Observer:
    """Records each call, and blocks only what `still_blocks`. In all else it is its gate."""

    is_local = is_observing = True
    guard = vars(GateInterface)["guard"]

    def __init__(self, gate: "Gate", record: Record) -> None:
        self.gate, self._record = gate, record

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "gate"), name)

    def authorize(self, *call: Any, **parts: Any) -> Decision:
        decision = self.gate.authorize(*call, **parts)
        return decision if still_blocks(decision) else Observation(decision)

    def admit(
        self,
        agent: str,
        capability: str,
        amount: Amount | None = None,
        *,
        will_record: bool = True,
        incidentals: object = (),
        **parts: Any,
    ) -> Any:
        """An `Observation`, or a denied `Admission`. Nothing is charged, and nothing is held."""
        request = Request(agent, capability, amount, **{**parts, "args": parts.get("args") or {}})
        shown = masked(request.to_dict())  # It can be slow, so it comes before the ledger's lock.
        shown |= _apart(request.session)

        def write(decision: Decision, id: str, is_blocked: bool) -> None:
            flags = {"blocked": is_blocked, "followed": will_record and "session" in shown}
            verdict = {"would": decision.verdict, "codes": sorted(decision.codes)}
            line = {"id": id, "at": format_instant(request.at), **shown, **verdict}
            self._record.append("call", line | {flag: True for flag in flags if flags[flag]})

        engine, ledger = self.gate.engine, self.gate.ledger
        decision, id, is_blocked = engine.apart(
            lambda: observe(engine, ledger, request, will_record, write), request
        )
        if not is_blocked:
            return Observation(decision, id)
        if still_blocks(decision):
            return Admission(decision, id, "denied")
        denial = {"decision": "deny", "status": "denied", "id": id, "reasons": [_OWN_FILE]}
        return Admission.from_dict({**decision.to_dict(), **denial, "findings": []}, request)

    def approvers(self, decision: Any, /) -> list[Any]:
        return []

    def always_denied(self, *call: Any) -> bool:
        """No tool is hidden, since one that nobody has granted yet is what a record is for."""
        return False

    # The next policy may read anything of a session, so the record gets all of it.

    def hears(self) -> bool:
        return True

    def awaits(self, answer: Decision) -> bool:
        return isinstance(answer, Observation) and answer.request.session is not None

    def tell(self, session: str, text: str | None) -> None:
        self.gate.tell(session, text)
        self._record.append("said", _apart(session) | _kept("text", text))

    def record(self, id: str, result: Any = None, *, failed: bool = False) -> None:
        self.gate.record(id, result, failed=failed)
        self._record.append("ending", {"id": id, "failed": failed} | _kept("result", result))

    def release(self, id: str, /) -> object:
        released = self.gate.release(id)
        self._record.append("release", {"id": id})
        return released

    def end_session(self, name: str) -> object:
        ended = self.gate.end_session(name)
        self._record.append("closed", _apart(name))
        return ended


@cache
def announced(path: str) -> Record:
    """The record, once it is known to take lines and the operator has been warned."""
    record = Record(path)
    record.check()
    logging.getLogger("capgate_kg").warning(warning(record.path))
    return record


def warning(path: os.PathLike[str]) -> str:
    return printable(
        "OBSERVING, NOT ENFORCING: calls go ahead unless they are prohibited or their caller is "
        f"suspended. Each is recorded in {os.fspath(path)}"
    )


def _apart(session: str | None) -> dict[str, str]:
    """Two sessions must not become one because a mask hides their names."""
    if session is None:
        return {}
    is_plain = masked(session, "session") == session
    return {"session": session if is_plain else sha256(ascii(session).encode()).hexdigest()}


def _kept(key: str, value: Any) -> dict[str, Any]:
    """Nothing for what is too large or is not JSON, which a replay then takes as unknown."""
    try:
        copy = {} if value is UNKNOWN else snapshot(key, {key: value})
    except RequestError:
        return {}
    return masked(copy) if len(json_text.dumps(copy)) <= MAX_KEPT_BYTES else {}
