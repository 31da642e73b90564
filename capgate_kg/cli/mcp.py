"""`capgate-kg mcp`."""

import typer

from capgate_kg.adapters.settings import check_names, read_facts
from capgate_kg.cli import options
from capgate_kg.cli.loading import ledger_location, policy_sources
from capgate_kg.cli.proxy import Agent, Server, connected
from capgate_kg.gate.live import LiveGate

app = typer.Typer()


@app.command()
def mcp(
    agent: Agent,
    policy: options.Policy = None,
    acting_for: options.ActingFor = None,
    facts: options.Facts = None,
    ledger: options.Ledger = None,
    server: Server = None,
) -> None:
    """Run a stdio MCP server through which one agent asks about its own authority.

    It enforces nothing, and has no tool that approves.
    """
    # Here, so that `--help` needs neither the extra nor the time that the SDK takes to load.
    from capgate_kg.adapters.mcp_server import Questions, serve

    known = read_facts(facts)
    if server is not None:
        local = {"--policy": policy, "--ledger": ledger}
        with connected(server, local, agent, acting_for, known) as remote:
            user = acting_for or remote.me().get("acting_for")  # A token can bring its own.
            serve(Questions(lambda: remote, agent, user, known))
        return
    with LiveGate(policy_sources(policy), ledger_location(ledger)) as live:
        check_names(live.current, agent, acting_for, None)
        serve(Questions(lambda: live.current, agent, acting_for, known))
