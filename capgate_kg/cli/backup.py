"""`capgate-kg backup`."""

from typing import Annotated

import typer

from capgate_kg.cli import options
from capgate_kg.cli.ledger_options import UnusedPolicy
from capgate_kg.cli.loading import ledger_location
from capgate_kg.cli.output import counted, print_json, say, wants_json
from capgate_kg.ledger import Ledger
from capgate_kg.text import printable

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file that does not exist yet.")],
    policy: UnusedPolicy = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Copy the ledger, from SQLite or PostgreSQL, to a SQLite file. Gates can go on running."""
    with Ledger(ledger_location(ledger)) as opened:
        head = opened.backup(file)
    if wants_json(format):
        print_json(head)
    else:
        entries = counted(head["entries"], "entry", "entries")
        say(f"Wrote {printable(file)}: {entries}, with head {head['head']}")
