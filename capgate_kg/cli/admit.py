"""The options of `capgate-kg admit`. Its body is in `plain`."""

from typing import Annotated

import typer

from capgate_kg.cli import options
from capgate_kg.cli.plain.admit import run

app = typer.Typer()

Target = Annotated[
    str | None,
    typer.Option(
        "--target", metavar="TEXT", help="Where the call runs. An approval serves there alone."
    ),
]


@app.command()
def admit(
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
    target: Target = None,
    batch: options.Batch = None,
    approvers: options.Approvers = False,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Decide a call that is about to run: charge its budgets, or hold it for approval, and log it.

    Exits 0 for allow, 3 for escalate, 4 for deny, 1 for an error and 2 for wrong usage.
    """
    raise typer.Exit(run(**context.params))
