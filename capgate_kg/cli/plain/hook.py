"""`capgate-kg hook`. `cli.main` turns every failure into the exit code that blocks."""

import os
import sys
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path
from threading import Timer
from typing import Annotated, Any, cast

from capgate_kg.adapters.hook.answers import Reply, answer
from capgate_kg.adapters.hook.events import read_event
from capgate_kg.adapters.hook.facts import FACTS, facts_of
from capgate_kg.adapters.hook.service_files import touches_service
from capgate_kg.adapters.hook.targets import Workplace
from capgate_kg.adapters.settings import read_facts, signed_in
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.loading import data_sources, ledger_location, load_gate, policy_sources
from capgate_kg.decision.request import MAX_REQUEST_BYTES
from capgate_kg.decision.values import MAX_NAME_LENGTH
from capgate_kg.enforce.checkpoint import Checkpoint, Gatekeeper
from capgate_kg.errors import GateError
from capgate_kg.gate.own_files import OwnFiles, own_files
from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import as_number

BLOCKED = 2
DEADLINE = "20"

_LONGEST_DEADLINE = 3600
_SERVICE_FILE = (
    "capgate-kg: the call did not run. It is denied: it names what is, or looks like, the gate's "
    "own policy, ledger, code or token. No approval can change that."
)


def run(
    *,
    policy: options.Policy = None,
    data: options.Data = None,
    agent: options.Agent = None,
    approver: Annotated[
        str | None,
        options.Option(
            metavar="NAME",
            help="The human who answers Claude Code's prompts. Without one, escalations are held.",
        ),
    ] = None,
    ask_in: Annotated[
        list[str] | None,
        options.Option(
            metavar="MODE",
            help="Prompt in auto or bypassPermissions too, if you have seen your Claude Code do so "
            "when a hook asks. Repeat it for both.",
        ),
    ] = None,
    acting_for: options.ActingFor = None,
    facts: options.Facts = None,
    ledger: options.Ledger = None,
    server: options.Server = None,
    deadline: Annotated[
        str,
        options.Option(
            metavar="SECONDS", help="Block the call after this long. Keep it below the timeout."
        ),
    ] = DEADLINE,
) -> int:
    """Answer the Claude Code PreToolUse event on standard input.

    Prints nothing for an allowed call. Exits 2, which blocks the call, for a refusal or a failure.
    """
    if not agent:
        raise UsageError("give --agent NAME")
    if server is not None and (policy or data or ledger or approver):
        raise UsageError(
            "--server cannot go with -p, --data, --ledger or --approver: the server has those"
        )
    known = dict(read_facts(facts) or {})
    if taken := known.keys() & FACTS:
        raise UsageError(f'--facts cannot set "{min(taken)}": the hook supplies it')
    timer = _start_timer(deadline)
    try:
        # The hook starts wherever the agent last went, and the agent could keep a policy there.
        if project := os.environ.get("CLAUDE_PROJECT_DIR"):
            project = str(Path(project).absolute())
            os.chdir(project)
        event = read_event(sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1), os.environ)
        project = project or event.workspace or event.cwd
        gate: Gatekeeper
        if server is None:
            gate, takes_facts = load_gate(policy, ledger, data=data), True
            own = own_files([*policy_sources(policy), *data_sources(data)], ledger_location(ledger))
        else:
            gate, me = signed_in(server, agent, acting_for, known)
            takes_facts, own = me["kind"] == "host", _files_of_service(me)
        checkpoint = partial(Checkpoint, gate, agent, acting_for=acting_for, target=_name(project))

        def may_read(path: str, about: dict[str, Any]) -> bool:
            outcome = checkpoint(facts=known | about).preview("Read", {"file_path": path})
            return outcome.verdict == "allow"

        if server is not None and touches_service(event, own):
            reply: Reply | None = Reply("deny", _SERVICE_FILE)
        else:
            if takes_facts:
                known |= facts_of(event, Workplace(project, own) if project else None, may_read)
            reply = answer(checkpoint(facts=known, approver=approver), event, ask_in or ())
    finally:
        timer.cancel()
    if reply is None:
        return 0
    print(json_text.dumps(reply.to_dict(event.host)))
    if reply.decision == "ask":
        return 0
    print(reply.reason, file=sys.stderr)  # Every host blocks on this code with these words.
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


def _name(project: str | None) -> str:
    """The target that held calls belong to. Two machines can have projects at one path."""
    name = f"{os.uname().nodename}:{os.path.realpath(project or '.')}"
    return name if len(name) <= MAX_NAME_LENGTH else sha256(os.fsencode(name)).hexdigest()


def _files_of_service(me: Mapping[str, Any]) -> OwnFiles:
    if "own_files" not in me:
        raise GateError("the service is too old to say which files are its own: upgrade it")
    own, here = cast(OwnFiles, me["own_files"]), own_files((), None)
    return {**own, "code": own["code"] + here["code"], "files": own["files"] + here["files"]}
