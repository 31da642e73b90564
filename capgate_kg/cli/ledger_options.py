"""What the ledger's commands share."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.loading import ledger_location, load_gate
from capgate_kg.cli.output import say
from capgate_kg.gate import Gate
from capgate_kg.ledger import Ledger
from capgate_kg.syntax.times import SECOND, parse_duration
from capgate_kg.text import quoted

Id = Annotated[str, typer.Argument(metavar="ID", help="The id that admit printed.")]
As = Annotated[str, typer.Option("--as", metavar="NAME", help="The human who answers.")]
Reason = Annotated[
    str | None,
    typer.Option("--reason", metavar="TEXT", help="Shown to the agent, and kept in the log."),
]
UnusedPolicy = Annotated[list[str] | None, typer.Option("--policy", "-p", hidden=True)]
"""Accepted, so that one set of options serves every command, and never read."""


def open_ledger(
    policy: Sequence[str] | None, ledger: str | None, data: Sequence[str] | None = None
) -> tuple[Ledger, Gate | None]:
    """For commands that work without a policy: the ledger, and the gate if a policy is given."""
    if policy or os.environ.get("CAPGATE_POLICY"):
        gate = load_gate(policy, ledger, data=data)
        return gate.ledger, gate
    return Ledger(ledger_location(ledger)), None


def say_none(text: str, ledger: Ledger) -> None:
    """Report an empty listing, which may come from a mistyped location."""
    with ledger:
        say(text if ledger.exists() else f"{text} Nothing has been written to {ledger.name} yet.")


def seconds_of(option: str, text: str) -> float:
    """A duration such as 4h, 1h30m or PT4H. Raises UsageError."""
    short = re.fullmatch(r"([0-9]+d)?((?:[0-9.]+[hms])*)", text.strip().lower())
    spelt = f"P{short[1] or ''}{short[2] and 'T'}{short[2]}" if short else text.strip()
    if not (duration := parse_duration(spelt.upper())):
        raise UsageError(f"{option} {quoted(text)} is not a duration such as 30m, 4h, 2d or PT10M")
    return duration / SECOND


def to_the_second(time: str | None) -> str | None:
    return time and f"{time[:19]}Z"


def describe_call(call: Mapping[str, object]) -> str:
    """Of a held request or an audit entry, such as "bot calls refund for 600 USD"."""
    text = f"{call['agent']} calls {call['capability']}"
    if call.get("amount") is not None:
        text += f" for {call['amount']} {call.get('unit') or ''}".rstrip()
    if call.get("target"):
        text += f" on {call['target']}"
    if call.get("acting_for"):
        text += f", acting for {call['acting_for']}"
    return text
