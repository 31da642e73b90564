"""`capgate-kg reject`."""

import typer

from capgate_kg.cli import options
from capgate_kg.cli.ledger_options import As, Id, Reason, describe_call, to_the_second
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import print_json, say, wants_json

app = typer.Typer()


@app.command()
def reject(
    id: Id,
    approver: As,
    reason: Reason = None,
    policy: options.Policy = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Refuse a held call, or take back an approval that has not been used."""
    with load_gate(policy, ledger) as gate:
        request = gate.reject(id, approver, reason)
    if wants_json(format):
        print_json(request)
    else:
        say(f"Rejected {id}: {describe_call(request)}.")
        say(f"It is denied until {to_the_second(request['expires_at'])}.")
