"""`capgate-kg hook`. `cli.main` turns every failure into the exit code that blocks."""

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from threading import Timer
from typing import Annotated, Any, Literal

from capgate_kg.adapters.hook.events import HOSTS, MAX_EVENT_BYTES, Event, read_event
from capgate_kg.adapters.hook.facts import FACTS
from capgate_kg.adapters.hook.notices import Reply, Reporter, repository_of
from capgate_kg.adapters.hook.places import switches
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError, describe
from capgate_kg.gate.own_files import own_files
from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import as_number

BLOCKED = 2
DEADLINE = "20"

_LONGEST_DEADLINE = 3600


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
            help="Prompt in auto or bypassPermissions under an older Claude Code too, if you have "
            "seen it do so. Repeat it for both.",
        ),
    ] = None,
    acting_for: options.ActingFor = None,
    facts: options.Facts = None,
    facts_from: options.FactsFrom = None,
    ledger: options.Ledger = None,
    server: options.Server = None,
    deadline: Annotated[
        str,
        options.Option(
            metavar="SECONDS", help="Block the call after this long. Keep it below the timeout."
        ),
    ] = DEADLINE,
    host: Annotated[
        Literal["claude", "codex", "gemini", "copilot"] | None,
        options.Option(help="Whose settings run this. The project is then the whole repository."),
    ] = None,
    token_file: Annotated[
        str | None, options.Option(metavar="FILE", help="The token for --server.")
    ] = None,
    observing: options.Observing = None,
) -> int:
    """Answer a coding agent's event on standard input.

    Prints nothing for an allowed call. Exits 2, which blocks the call, for a refusal or a failure.

    To set it up, see the commands hook install, hook check and hook uninstall.
    """
    if not agent:
        raise UsageError("give --agent NAME")
    if server is not None and (policy or data or ledger):
        raise UsageError("--server cannot go with -p, --data or --ledger: the server has those")
    if server is not None and facts_from is not None:
        raise UsageError("--server cannot go with --facts-from: give that to capgate-kg serve")
    known, kept = _facts(facts), switches(host)
    if observing is not None:
        from capgate_kg.cli import observing as watch

        policy, kept = watch.checked(observing, policy, agent, server), [*kept, observing]

    def local() -> Reporter:
        import shlex

        from capgate_kg.adapters.hook.desk import Desk
        from capgate_kg.cli.loading import data_sources, ledger_location, load_gate, policy_sources

        gate = opened.enter_context(closing(load_gate(policy, ledger, data=data)))
        given = {"-p": policy or (), "--data": data or (), "--ledger": [ledger] if ledger else ()}
        line = shlex.join(word for key in given for value in given[key] for word in (key, value))
        is_fit_to_tell = host is not None and "://" not in line
        judge = gate if observing is None else watch.quietly(gate, observing)
        desk = Desk(judge, agent, acting_for, approver, options=line if is_fit_to_tell else None)
        if facts_from is not None:
            from capgate_kg.gate.remote.facts import facts_service

            desk = desk._replace(facts_from=facts_service(facts_from).about)
        sources = [*policy_sources(policy), *data_sources(data)]
        files = partial(own_files, sources, ledger_location(ledger), kept)
        return Reporter(desk.answer, files, known, ask_in or ())

    def remote(url: str) -> Reporter:
        from capgate_kg.adapters.hook.remote import link_to, reporter

        link = link_to(url, token_file and Path(token_file).read_text())
        who = {"agent": agent, "acting_for": acting_for, "approver": approver}
        return reporter(link, who, known, ask_in or (), kept)

    timer, event = _start_timer(deadline), None
    opened = ExitStack()
    try:
        data_in = sys.stdin.buffer.read(MAX_EVENT_BYTES + 1)
        event = read_event(data_in, os.environ, host and HOSTS[host])
        project = _enter_project(event, is_installed=host is not None)
        with opened:
            reply = (local() if server is None else remote(server)).report(event, project)
    except Exception as error:
        # To block any other event would hide a result, or make the agent go on for ever.
        if event is None or event.moment in ("before", "preview", "said"):
            raise
        reply = Reply("pass", f"capgate-kg: {describe(error)}")
    finally:
        timer.cancel()
    if observing is not None:
        reply = watch.with_warning(reply, event, observing)
    if answer := reply.to_dict(event.host):
        print(json_text.dumps(answer))
    if reply.decision != "deny":
        return 0
    print(reply.reason, file=sys.stderr)  # Every host blocks on this code with these words.
    return BLOCKED


def _facts(text: str | None) -> Mapping[str, Any]:
    if text is None:
        return {}
    from capgate_kg.adapters.settings import read_facts

    known = read_facts(text) or {}
    if taken := known.keys() & FACTS:
        raise UsageError(f'--facts cannot set "{min(taken)}": the hook supplies it')
    return known


def _enter_project(event: Event, is_installed: bool) -> str | None:
    """The hook may start wherever the agent last went, and the agent could keep a policy there."""
    project = os.environ.get("CLAUDE_PROJECT_DIR")
    if event.host == "Codex" and (is_installed or not project):
        project = "."  # The model chooses an event's cwd, but Codex starts hooks where it began.
    if project:
        project = str(Path(project).absolute())
        os.chdir(project)
    project = project or event.workspace or event.cwd
    return repository_of(project) if project and is_installed else project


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
