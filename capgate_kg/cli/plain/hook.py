"""What `capgate-kg hook` does. `cli.main` turns every failure into the exit code that blocks."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Timer

from capgate_kg.adapters import hook
from capgate_kg.adapters.settings import connect, read_facts
from capgate_kg.adapters.targets import Places, readings
from capgate_kg.cli import UsageError
from capgate_kg.cli.loading import ledger_location, load_gate, policy_sources
from capgate_kg.decision.request import MAX_REQUEST_BYTES
from capgate_kg.enforce.checkpoint import Checkpoint, Gatekeeper
from capgate_kg.gate.sources import is_url
from capgate_kg.ledger.location import default_path
from capgate_kg.policy.stamp import cache_home
from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import as_number

BLOCKED = 2
DEADLINE = "20"

_LONGEST_DEADLINE = 3600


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
    known = dict(read_facts(facts) or {})
    if taken := known.keys() & hook.FACTS:
        raise UsageError(f'--facts cannot set "{min(taken)}": the hook supplies it')
    timer = _start_timer(deadline)
    try:
        # The hook starts wherever the agent last went, and the agent could keep a policy there.
        if project := os.environ.get("CLAUDE_PROJECT_DIR"):
            project = str(Path(project).absolute())
            os.chdir(project)
        event = hook.read_event(sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1))
        gate: Gatekeeper
        if server is None:
            gate, files, takes_facts = load_gate(policy, ledger), _gate_files(policy, ledger), True
        else:
            (gate, takes_facts), files = connect(server, agent, acting_for, known), []
        if takes_facts:
            project = project or event.cwd
            known |= hook.facts_of(event, Places(project, files, _gate_code()) if project else None)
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


def _gate_files(policy: Sequence[str] | None, ledger: str | None) -> list[str]:
    """The policy, the ledger, and the cache that says which policies are valid."""
    files = [source for source in policy_sources(policy) if not is_url(source)]
    if "://" not in (location := ledger_location(ledger) or str(default_path())):
        for path in readings(location):
            files += (path + suffix for suffix in ("", "-wal", "-shm", "-journal"))
    return [*files, str(cache_home() / "capgate-kg")]


def _gate_code() -> list[str]:
    """This package, and its virtual environment, where a file can run at Python's next start."""
    package = str(Path(__file__).parents[2])
    return [package] if sys.prefix == sys.base_prefix else [package, sys.prefix]
