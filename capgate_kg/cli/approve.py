"""`capgate-kg approve`."""

from typing import Annotated

import typer

from capgate_kg.cli import UsageError, options
from capgate_kg.cli.ledger_options import As, Id, Reason, describe_call, to_the_second
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import print_json, say, wants_json
from capgate_kg.syntax.times import SECOND, parse_duration
from capgate_kg.text import quoted

app = typer.Typer()


@app.command()
def approve(
    id: Id,
    approver: As,
    reason: Reason = None,
    valid_for: Annotated[
        str | None,
        typer.Option("--valid-for", metavar="DURATION", help="Such as PT10M. Default: PT1H."),
    ] = None,
    amount: Annotated[
        str | None,
        typer.Option("--amount", metavar="NUMBER", help="What to charge, if no rule can read it."),
    ] = None,
    per: Annotated[
        str | None,
        typer.Option("--per", metavar="VALUE", help="Whose pot to charge, if the call names none."),
    ] = None,
    policy: options.Policy = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Let a held call run once. Only a human who could make the call may approve it."""
    duration = None if valid_for is None else parse_duration(valid_for)
    if valid_for is not None and not duration:
        raise UsageError(f"--valid-for {quoted(valid_for)} is not a duration such as PT10M or P1D")
    with load_gate(policy, ledger) as gate:
        seconds = duration and duration / SECOND
        request = gate.approve(id, approver, reason, valid_for=seconds, amount=amount, per=per)
    if wants_json(format):
        print_json(request)
    else:
        say(f"Approved {id}: {describe_call(request)}.")
        say(f"It can run once, until {to_the_second(request['expires_at'])}.")
