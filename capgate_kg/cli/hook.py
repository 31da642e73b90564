"""The options of `capgate-kg hook`. Its body is in `plain`."""

from typing import Annotated

import typer

from capgate_kg.cli import options
from capgate_kg.cli.plain.hook import DEADLINE, run
from capgate_kg.cli.proxy import Server

app = typer.Typer()


@app.command()
def hook(
    context: typer.Context,
    policy: options.Policy = None,
    agent: options.Agent = None,
    approver: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The human who answers Claude Code's prompts. Without one, escalations are held.",
        ),
    ] = None,
    ask_in: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODE",
            help="Prompt in auto or bypassPermissions too, if you have seen your Claude Code do so "
            "when a hook asks. Repeat it for both.",
        ),
    ] = None,
    acting_for: options.ActingFor = None,
    facts: options.Facts = None,
    ledger: options.Ledger = None,
    server: Server = None,
    deadline: Annotated[
        str,
        typer.Option(
            metavar="SECONDS", help="Block the call after this long. Keep it below the timeout."
        ),
    ] = DEADLINE,
) -> None:
    """Answer the Claude Code PreToolUse event on standard input.

    Prints nothing for an allowed call. Exits 2, which blocks the call, for a refusal or a failure.
    """
    raise typer.Exit(run(**context.params))
