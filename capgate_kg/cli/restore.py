"""`capgate-kg restore`."""

from typing import Annotated

import typer

from capgate_kg.cli import UsageError, options
from capgate_kg.cli.ledger_options import UnusedPolicy
from capgate_kg.cli.loading import ledger_location
from capgate_kg.cli.output import print_json, say, wants_json, warn
from capgate_kg.ledger import Ledger

app = typer.Typer()


@app.command()
def restore(
    file: Annotated[
        str | None, typer.Argument(metavar="[BACKUP]", help="A file that backup wrote.")
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Use the ledger as it is, though it went backwards.")
    ] = False,
    policy: UnusedPolicy = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Fill an empty or missing ledger from a backup, or accept one that you restored yourself."""
    if (file is not None) == accept:
        raise UsageError("give either a BACKUP file or --accept")
    with Ledger(ledger_location(ledger)) as opened:
        head = opened.accept_restore() if file is None else opened.restore(file)
    if wants_json(format):
        print_json(head)
    else:
        say(f"Gates can use {opened.name} again. Its unused approvals have ended.")
    warn("Later spending, rejections, erasures and revoked tokens are forgotten: check token list.")
