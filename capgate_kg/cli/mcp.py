"""`capgate-kg mcp`."""

import typer

from capgate_kg.cli import options
from capgate_kg.cli.loading import ledger_location, policy_sources
from capgate_kg.cli.proxy import Agent, check_names, read_facts
from capgate_kg.gate.live import LiveGate

app = typer.Typer()


@app.command()
def mcp(
    agent: Agent,
    policy: options.Policy = None,
    acting_for: options.ActingFor = None,
    facts: options.Facts = None,
    ledger: options.Ledger = None,
) -> None:
    """Run a stdio MCP server through which one agent asks about its own authority.

    It enforces nothing, and has no tool that approves.
    """
    from capgate_kg.adapters.mcp_server import Questions, serve

    known = read_facts(facts)
    with LiveGate(policy_sources(policy), ledger_location(ledger)) as live:
        check_names(live.current, agent, acting_for, None)
        serve(Questions(lambda: live.current, agent, acting_for, known))
