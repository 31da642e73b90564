"""The ledger's part in an observed call: it is logged and joins its session, and nothing else."""

from collections.abc import Callable
from time import time_ns

from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.admission.owners import owner_of
from capgate_kg.admission.sessions.writing import Joining
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger
from capgate_kg.ledger.redaction import findings_kept

# Any other denial comes before the prohibitions are looked at, or is one of them.
_NOT_YET_GRANTED = frozenset(("undeclared", "out-of-scope"))
_ONLY_READ = ("Read", "Glob", "Grep")
_LOGGED = ("agent", "capability", "acting_for", "target", "session")


def still_blocks(decision: Decision) -> bool:
    return decision.verdict == "deny" and not decision.codes <= _NOT_YET_GRANTED


def is_off_limits(request: Request) -> bool:
    """By the hook's facts, whether it reaches the gate's files. A first policy may not ask."""
    target, shell = ((request.facts or {}).get(name) for name in ("target", "shell"))
    if isinstance(shell, dict):
        files = shell.get("files")
    else:
        access = "read" if request.capability in _ONLY_READ else "write"
        files = [{**target, "access": access}] if isinstance(target, dict) else None
    return any(
        (file.get("is_gate_file") and file.get("access") != "list")
        or (file.get("is_gate_code") and file.get("access") == "write")
        for file in (files if isinstance(files, list) else ())
        if isinstance(file, dict)
    )


def observe(
    engine: Engine,
    ledger: Ledger,
    request: Request,
    will_record: bool,
    write: Callable[[Decision, str, bool], None],
) -> tuple[Decision, str, bool]:
    """The decision that enforcing would give, the call's id, and whether it is blocked.

    `write` gets the same under the ledger's lock, so a record has the order of the log.
    """
    owner = owner_of(engine, request)[0]
    joining = None if request.session is None else Joining(engine, request, owner, will_record)
    with ledger.writing() as transaction:
        request.at = time_ns()
        decision, call_id = engine.decide(request, OpenBooks(transaction)), transaction.new_id()
        is_blocked = still_blocks(decision) or is_off_limits(request)
        grant = decision.rulings[0].grant
        entry = {
            "id": call_id,
            **{key: getattr(request, key) for key in _LOGGED},
            "status": "denied" if is_blocked else "observed",
            "would": decision.verdict,
            "policy": decision.policy,
            "owner": owner,
            "grant": grant and grant.capability.iri,
            "findings": findings_kept(decision.findings),
        }
        transaction.append("observation", {key: value for key, value in entry.items() if value})
        if joining is not None and not is_blocked:
            joining.join(transaction, ledger)
        write(decision, call_id, is_blocked)
    return decision, call_id, is_blocked
