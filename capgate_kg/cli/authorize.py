"""The options of `capgate-kg authorize`. Its body is in `plain`."""

from typing import Annotated

import typer

from capgate_kg.cli import options
from capgate_kg.cli.plain.authorize import run

app = typer.Typer()


@app.command()
def authorize(
    context: typer.Context,
    policy: options.Policy = None,
    agent_path: options.AgentPath = None,
    agent: options.Agent = None,
    capability: options.Capability = None,
    amount: options.Amount = None,
    unit: options.Unit = None,
    args: options.Args = None,
    facts: options.Facts = None,
    acting_for: options.ActingFor = None,
    at: options.At = None,
    batch: options.Batch = None,
    approvers: options.Approvers = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Also say what would change the verdict.")
    ] = False,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Ask whether a call would be allowed. Charges no budget and records nothing.

    Exits 0 for allow, 3 for escalate, 4 for deny, 1 for an error and 2 for wrong usage.
    """
    raise typer.Exit(run(**context.params))
