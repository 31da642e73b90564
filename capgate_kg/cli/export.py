"""`capgate-kg export`."""

import sys
from typing import Annotated, Literal

import typer

from capgate_kg.cli import UsageError, options
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import say
from capgate_kg.stores import export as exporting

app = typer.Typer()


@app.command()
def export(
    policy: options.Policy = None,
    agent_path: options.AgentPath = None,
    part: Annotated[
        list[str] | None,
        typer.Option(
            "--part",
            metavar="PART",
            help="policy (the default), ontology or shapes. Repeat it for several.",
        ),
    ] = None,
    format: Annotated[
        Literal["turtle", "ntriples", "jsonld", "rdfxml"], typer.Option("--format")
    ] = "turtle",
) -> None:
    """Write a policy, the ontology or the shapes to stdout, as one RDF document.

    A policy in Turtle or N-Triples loads again with -p. A JSON spec becomes a policy.
    """
    parts = part or ["policy"]
    if not set(parts) <= set(exporting.PARTS):
        raise UsageError(f"--part is one of {', '.join(exporting.PARTS)}")
    loaded = load_gate(policy, agent_path=agent_path).policy if "policy" in parts else None
    text = exporting.export(loaded, format, parts)
    if sys.stdout.isatty():
        for line in text.expandtabs(4).split("\n")[:-1]:
            say(line)
    else:
        sys.stdout.buffer.write(text.encode())
