"""The options of `capgate-kg hook`. Its body is in `plain`."""

from typing import Annotated

import typer

from capgate_kg.cli import options
from capgate_kg.cli.plain.hook import DEADLINE, run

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
            help="A permission mode, besides default and plan, in which you have seen Claude Code "
            "prompt when a hook asks. Repeat it for several.",
        ),
    ] = None,
    acting_for: options.ActingFor = None,
    facts: options.Facts = None,
    ledger: options.Ledger = None,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Ask a running `capgate-kg serve`, with the token in $CAPGATE_TOKEN.",
        ),
    ] = None,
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
