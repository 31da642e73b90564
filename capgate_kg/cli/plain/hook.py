"""What `capgate-kg hook` does. `cli.main` turns every failure into the exit code that blocks."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Timer
from typing import Any

from capgate_kg import Gate
from capgate_kg.adapters import hook
from capgate_kg.cli import UsageError
from capgate_kg.cli.loading import ledger_location, load_gate, policy_sources
from capgate_kg.decision.request import MAX_REQUEST_BYTES, parse_fields
from capgate_kg.errors import RequestError
from capgate_kg.gate.checkpoint import Checkpoint, Gatekeeper
from capgate_kg.gate.sources import is_url
from capgate_kg.ledger.location import default_path
from capgate_kg.policy.stamp import _cache_home
from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import as_number

BLOCKED = 2
DEADLINE = "20"

_LONGEST_DEADLINE = 3600
_OWN_FACTS = ("cwd", "permission_mode", "gate_files", "gate_code")


def run(
    *,
    policy: Sequence[str] | None = (),
    agent: str | None = None,
    approver: str | None = None,
    ask_in: Sequence[str] | None = (),
    acting_for: str | None = None,
    facts: str | None = None,
    ledger: str | None = None,
    server: str | None = None,
    deadline: str = DEADLINE,
) -> int:
    if not agent:
        raise UsageError("give --agent NAME")
    if server is not None and (policy or ledger or approver):
        raise UsageError("--server cannot go with -p, --ledger or --approver: the server has those")
    known, timer = _given_facts(facts), _start_timer(deadline)
    try:
        # The hook starts wherever the agent last went, and the agent could keep a policy there.
        if project := os.environ.get("CLAUDE_PROJECT_DIR"):
            os.chdir(project)
        event = hook.read_event(sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1))
        gate = load_gate(policy, ledger) if server is None else _connect(server)
        known |= {
            "cwd": event.cwd,
            "permission_mode": event.mode,
            "gate_files": _folded(_gate_files(policy, ledger) if server is None else []),
            "gate_code": _folded(_gate_code()),
        }
        checkpoint = Checkpoint(gate, agent, acting_for=acting_for, facts=known, approver=approver)
        reply = hook.answer(checkpoint, event, ask_in or ())
    finally:
        timer.cancel()
    if reply is None:
        return 0
    print(json_text.dumps(reply.to_dict()))
    if reply.decision == "ask":
        return 0
    print(reply.reason, file=sys.stderr)  # The code blocks even where the JSON is not understood.
    return BLOCKED


def _start_timer(deadline: str) -> Timer:
    """Claude Code runs the tool when a hook times out, so the hook must give up first."""
    seconds = as_number(deadline)
    if seconds is None or not 0 < seconds <= _LONGEST_DEADLINE:
        raise UsageError(f"--deadline is in seconds, above 0 and at most {_LONGEST_DEADLINE}")

    def give_up() -> None:
        try:
            os.write(2, f"error: the gate gave no answer within {seconds} s\n".encode())
        finally:
            os._exit(BLOCKED)

    timer = Timer(float(seconds), give_up)
    timer.daemon = True
    timer.start()
    return timer


def _given_facts(text: str | None) -> dict[str, Any]:
    try:
        facts = {} if text is None else parse_fields(text)
    except RequestError as error:
        raise UsageError(f"--facts: {error}") from None
    if not isinstance(facts, dict):
        raise UsageError("--facts must be a JSON object")
    if taken := facts.keys() & _OWN_FACTS:
        raise UsageError(f'--facts cannot set "{min(taken)}": the hook supplies it')
    return facts


def _connect(server: str) -> Gatekeeper:
    if not (token := os.environ.get("CAPGATE_TOKEN")):
        raise UsageError("--server needs a token in CAPGATE_TOKEN")
    gate: Gatekeeper = Gate.connect(server, token)
    return gate


def _gate_files(policy: Sequence[str] | None, ledger: str | None) -> list[str]:
    """The policy, the ledger, and the cache that says which policies are valid."""
    files = [source for source in policy_sources(policy) if not is_url(source)]
    if "://" not in (location := ledger_location(ledger) or str(default_path())):
        for path in hook.readings(location, str(Path.cwd())):
            files += (path + suffix for suffix in ("", "-wal", "-shm", "-journal"))
    return [*files, str(_cache_home() / "capgate-kg")]


def _gate_code() -> list[str]:
    """This package, and its virtual environment, where a file can run at Python's next start."""
    package = str(Path(__file__).parents[2])
    return [package] if sys.prefix == sys.base_prefix else [package, sys.prefix]


def _folded(paths: list[str]) -> list[str]:
    here = str(Path.cwd())
    return hook.folded(each for path in paths for each in hook.readings(path, here))
