"""`capgate-kg push`."""

from typing import Annotated

import typer

from capgate_kg.cli import options
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import counted, print_json, print_table, say, wants_json, warn

app = typer.Typer()


@app.command()
def push(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL", help="The store's graph endpoint. End it in #NAME to name the policy."
        ),
    ],
    policy: options.Policy = None,
    agent_path: options.AgentPath = None,
    format: options.Format = None,
) -> None:
    """Publish a policy to a triple store, from which gates load it with -p URL.

    Credentials are CAPGATE_STORE_USER and CAPGATE_STORE_PASSWORD, or CAPGATE_STORE_TOKEN.
    """
    published = load_gate(policy, agent_path=agent_path).push(url)
    if wants_json(format):
        print_json(published._asdict())
    else:
        size = counted(published.triples, "triple")
        if published.triples_read_back < published.triples:
            size += f", of which the store gave back {published.triples_read_back:,}"
        say(f"published to {published.url}")
        rows = [
            ("policy", published.policy),
            ("replaces", published.replaced or "nothing"),
            ("graph", f"{published.graph} ({size})"),
        ]
        print_table(rows, indent=2)
    if not published.tidy:
        warn("warning: the old version's graphs could not be removed; a later push will try again")
