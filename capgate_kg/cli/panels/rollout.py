"""Commands for bringing a gate in: watch first, and draft the policy from what was seen."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from capgate_kg.adapters.learning import draft
from capgate_kg.adapters.learning.traffic import read_traffic
from capgate_kg.admission.owners import is_ours
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import counted, print_json, say, wants_json, warn
from capgate_kg.ledger.audit import entries
from capgate_kg.ledger.observations import private
from capgate_kg.questions.usage import LEAST_APPROVALS, RuleUse, usage
from capgate_kg.questions.words import some_of

_SHOWN = 10


@options.command(context_settings={"ignore_unknown_options": True})
def observe(
    command: Annotated[
        list[str], typer.Argument(metavar="proxy|hook|serve ...", help="With its own options.")
    ],
    record: Annotated[
        str, typer.Option("--record", metavar="FILE", help="Where each call is appended.")
    ],
) -> None:
    """Run proxy, hook or serve --mcp WITHOUT ENFORCING: calls go ahead, and each is recorded.

    Only prohibitions, suspensions and the guards on the gate's own files still block. Nothing is
    charged, and nothing is held. With no policy, proxy and hook watch the agent that you name.
    """
    # `cli.observing` has already turned each well-formed line into its command's own.
    raise UsageError("observe runs proxy, hook or serve: observe proxy --record FILE …")


def learn(
    records: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RECORD]...", help="What observe wrote, or requests; - is stdin."),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="FILE", help="A new file, in place of stdout."),
    ] = None,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    since: Annotated[
        str | None, typer.Option("--since", metavar="TIME", help="Read the log from then on.")
    ] = None,
    format: options.Format = None,
) -> None:
    """Draft the least policy that covers a record, as Turtle.

    With -p, list from the audit log its grants that nobody used, and the escalations that were
    always approved.
    """
    if not records and output is not None:
        raise UsageError("--output is for a draft, which needs a RECORD")
    if not (records or policy or os.environ.get("CAPGATE_POLICY")):
        raise UsageError("give a RECORD to draft a policy from, or -p POLICY to read its log")
    if output is not None and os.path.lexists(output):
        raise UsageError(f"{output} already exists: choose another file")
    report: dict[str, Any] = {}
    lists: list[str] = []
    if policy or ledger or since or not records:
        with load_gate(policy, ledger, data=data) as gate:
            log = entries(gate.ledger, since=since)
            found = usage(gate.authority, log, partial(is_ours, gate.engine))
        report, lists = {**found}, list(_in_words(found))
    if records:
        report |= _drafted(records, output)
    if format == "json" or (not records and wants_json(format)):
        print_json(report)
        return
    if records and output is None:
        sys.stdout.buffer.write(report["policy"].encode())
    for line in lists:
        (warn if records and output is None else say)(line)


def _drafted(records: list[str], output: str | None) -> dict[str, Any]:
    traffic = read_traffic(records)
    policy, left_out = draft.learn(traffic.calls)
    if output is not None:
        with open(Path(output), "xb", opener=private) as file:
            file.write(policy.encode())
    for place in traffic.torn:
        warn(f"warning: {place} was cut short as it was written, and is left out")
    for place, why in left_out[:_SHOWN]:
        warn(f"warning: the draft does not allow {place}: {why}")
    allowed = len(traffic.calls) - len(left_out)
    blocked = f" It ignores {counted(traffic.blocked, 'refused call')}." * bool(traffic.blocked)
    warn(f"The draft allows {allowed:,} of {counted(len(traffic.calls), 'call')}.{blocked}")
    reasons = [{"call": place, "reason": why} for place, why in left_out]
    return {"policy": policy, "allowed": allowed, "left_out": reasons, "blocked": traffic.blocked}


def _in_words(found: RuleUse) -> Iterator[str]:
    if not found["calls"]:
        yield "The log has no call under this policy."
        return
    yield f"The log has {counted(found['calls'], 'call')}, from {found['first']} on."
    yield f"Grants that nobody used:{'' if found['unused_grants'] else ' none'}"
    for grant in found["unused_grants"]:
        yield f"  {grant['capability']}, held by {some_of(grant['holders'], 5)}"
    always = found["always_approved"]
    yield f"Always approved, {LEAST_APPROVALS} times or more:{'' if always else ' none'}"
    for each in always:
        call = f"{each['agent']} calling {each['capability']} ({', '.join(each['codes'])})"
        yield f"  {call}: {each['approved']:,} times, by {some_of(each['approvers'], 5)}"
