"""`capgate-kg release`."""

import typer

from capgate_kg.admission import budgets
from capgate_kg.cli import options
from capgate_kg.cli.ledger_options import Id
from capgate_kg.cli.loading import ledger_location, load_gate
from capgate_kg.cli.output import print_json, say, wants_json
from capgate_kg.ledger import Ledger
from capgate_kg.policy.vocabulary import local_name

app = typer.Typer()


@app.command()
def release(
    id: Id,
    policy: options.Policy = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Give back the charges of a call that was allowed but never ran.

    It works once for each call, and restores no approval. With -p, it keeps to that policy's calls.
    """
    gate = load_gate(policy, ledger) if policy else None
    with gate.ledger if gate else Ledger(ledger_location(ledger)) as opened:
        released = budgets.release(opened, id, gate.engine if gate else None)
    if wants_json(format):
        print_json(released)
        return
    given = [
        f"{'1 call' if each['amount'] == '0' else each['amount']} to {local_name(each['budget'])}"
        for each in released["charges"]
    ]
    say(f"Released {id}: {', '.join(given) or 'it drew on no budget'}.")
