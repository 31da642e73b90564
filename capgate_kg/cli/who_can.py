"""`capgate-kg who-can`."""

import typer

from capgate_kg.cli import UsageError, options
from capgate_kg.cli.asking import request_fields
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import print_json, print_table, say, wants_json
from capgate_kg.cli.progress import progress_bar
from capgate_kg.graph.sparql import select
from capgate_kg.text import did_you_mean, quoted

app = typer.Typer()


@app.command()
def who_can(
    policy: options.Policy = None,
    agent_path: options.AgentPath = None,
    capability: options.Capability = None,
    amount: options.Amount = None,
    unit: options.Unit = None,
    args: options.Args = None,
    facts: options.Facts = None,
    acting_for: options.ActingFor = None,
    at: options.At = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List the principals who are allowed a call, then those for whom it escalates.

    Everybody else is denied it.
    """
    if capability is None:
        raise UsageError("give --capability NAME")
    fields = request_fields(
        amount=amount, unit=unit, args=args, facts=facts, acting_for=acting_for, at=at
    )
    gate = load_gate(policy, ledger, agent_path)
    with progress_bar("Asking each holder") as progress:
        found = gate.who_can(capability, **fields, progress=progress)
    if wants_json(format):
        print_json(found)
    elif found:
        rows = (
            (one["decision"], one["name"], one["kind"], one["level"], "; ".join(one["reasons"]))
            for one in found
        )
        print_table(rows, ("Verdict", "Principal", "Kind", "Level", "Why"))
    elif holders := gate.authority.holders(capability):
        say(f"Everybody is denied this call. For example, {holders[0]}:")
        for reason in gate.authorize(holders[0], capability, **fields).reasons:
            say(f"  {reason}")
    else:
        names = (name.value for _, name in select(gate.policy.store, "covers"))
        hint = did_you_mean(capability, set(names) - {capability})
        nobody = f"Nobody holds a capability that covers {quoted(capability)}"
        say(f"{nobody} ({hint})" if hint else f"{nobody}.")
