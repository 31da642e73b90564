"""`capgate-kg lookup`."""

from typing import Annotated

import typer

from capgate_kg.cli import options
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import print_json, say, wants_json
from capgate_kg.cli.principals import check_principal

app = typer.Typer()


@app.command()
def lookup(
    query: Annotated[list[str], typer.Argument(metavar="TEXT...", help="A task or a question.")],
    policy: options.Policy = None,
    agent_path: options.AgentPath = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="NAME", help="Show only this principal's own authority."),
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, help="The most hits to show.")] = 5,
    at: options.At = None,
    format: options.Format = None,
) -> None:
    """Find the capabilities that bear on a task, each as a short passage for a model."""
    gate = load_gate(policy, agent_path=agent_path)
    check_principal(gate, agent)
    hits = gate.lookup(" ".join(query), agent, k, at=at)
    if wants_json(format):
        print_json(hits)
        return
    if not hits:
        say("No capability matches." if agent is None else f"No capability of {agent} matches.")
    for number, hit in enumerate(hits, 1):
        title, *lines = hit["text"].split("\n")
        if number > 1:
            say()
        say(f"{number}. {title}")
        for line in lines:
            say(f"   {line}")
