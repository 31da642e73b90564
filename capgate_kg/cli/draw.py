"""`capgate-kg draw`."""

import sys
from typing import Annotated, Literal

import typer

from capgate_kg.cli import options
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import print_json, warn
from capgate_kg.cli.principals import check_principal
from capgate_kg.questions.drawing import draw
from capgate_kg.questions.drawing.mermaid import MAX_EDGES, MAX_LENGTH

app = typer.Typer()


@app.command("draw")
def run(
    policy: options.Policy = None,
    agent_path: options.AgentPath = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="NAME", help="Draw only what bears on this principal."),
    ] = None,
    format: Annotated[
        Literal["mermaid", "dot", "json"],
        typer.Option("--format", help="dot is for Graphviz; json gives the nodes and edges."),
    ] = "mermaid",
) -> None:
    """Draw a policy, or one principal's part of it, as a graph."""
    gate = load_gate(policy, agent_path=agent_path)
    check_principal(gate, agent)
    view = gate.graph_view(agent)
    if format == "json":
        print_json(view)
        return
    source = draw(view, format)
    sys.stdout.buffer.write(source.encode())  # Both languages are UTF-8, whatever the terminal's.
    if format == "mermaid" and (len(view["edges"]) > MAX_EDGES or len(source) > MAX_LENGTH):
        warn("warning: this is too large for most Mermaid viewers: try --agent or --format dot")
