"""`capgate-kg budgets`."""

from typing import Annotated

import typer

from capgate_kg.admission.records import Meter
from capgate_kg.cli import options
from capgate_kg.cli.ledger_options import to_the_second
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import counted, print_json, print_table, say, wants_json

app = typer.Typer()


@app.command()
def budgets(
    policy: options.Policy = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="NAME", help="Only the pots that this principal draws on."),
    ] = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Show what each budget has spent and has left, and when room next returns."""
    with load_gate(policy, ledger) as gate:
        meters = gate.budgets(agent)
    if wants_json(format):
        print_json(meters)
    elif meters:
        print_table(map(_row, meters), ("Budget", "Pot", "Spent", "Left", "Room returns"))
    else:
        say(f"{agent or 'This policy'} has no budgets.")


def _row(meter: Meter) -> tuple[str | None, ...]:
    spent, left = [counted(meter["calls"], "call")], []
    if meter["limit"] is not None:
        spent.insert(0, f"{meter['spent']} {meter['unit'] or ''}".rstrip())
        left.append(f"{meter['left']} {meter['unit'] or ''}".rstrip())
    if meter["calls_left"] is not None:
        left.append(counted(meter["calls_left"], "call"))
    holder = "shared" if meter["shared"] else meter["holder"] or "each holder"
    key = meter["per"] and (f"each {meter['per']}" if meter["key"] is None else meter["key"])
    pot = f"{holder}, {key}" if key else holder
    return meter["name"], pot, " in ".join(spent), ", ".join(left), to_the_second(meter["room_at"])
