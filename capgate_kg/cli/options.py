"""The options that several commands share, as annotations: `policy: options.Policy = None`.

Values stay text, so that a URL is not read as a path and an amount is not rounded. The
environment is read in `loading`, since Typer would split CAPGATE_POLICY at spaces.
"""

from typing import Annotated, Any, Literal

import typer


def _request(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Request")


Policy = Annotated[
    list[str] | None,
    typer.Option(
        "--policy",
        "-p",
        metavar="PATH|URL",
        help="A policy file or folder, or a triple store's URL. Repeat it to merge several. "
        "Default: $CAPGATE_POLICY.",
    ),
]
AgentPath = Annotated[
    str | None,
    typer.Option("--agent-path", metavar="FILE", help="A one-agent JSON spec, as the policy."),
]
Ledger = Annotated[
    str | None,
    typer.Option(
        "--ledger",
        metavar="PATH|URL",
        help="A SQLite file or a postgresql:// URL. Default: $CAPGATE_LEDGER, or else a file in "
        "your data folder.",
    ),
]
Format = Annotated[
    Literal["text", "json"] | None,
    typer.Option("--format", help="Default: text on a terminal, JSON otherwise."),
]
Batch = Annotated[
    str | None,
    typer.Option(
        "--batch", metavar="FILE", help="Answer each line of a JSON Lines file, or of - (stdin)."
    ),
]
Approvers = Annotated[
    bool, typer.Option("--approvers", help="In a batch, name the approvers of each escalation.")
]

Agent = Annotated[str | None, _request("--agent", "NAME", "The calling agent or human.")]
Capability = Annotated[
    str | None, _request("--capability", "NAME", "What it wants to do, usually a tool's name.")
]
Amount = Annotated[str | None, _request("--amount", "NUMBER", "A plain decimal, such as 12.50.")]
Unit = Annotated[
    str | None, _request("--unit", "TEXT", "The amount's unit. Default: the capability's.")
]
Args = Annotated[str | None, _request("--args", "JSON", "The tool's arguments, as an object.")]
Facts = Annotated[
    str | None, _request("--facts", "JSON", "What the host program knows, as an object.")
]
ActingFor = Annotated[
    str | None, _request("--acting-for", "NAME", "The user whom the agent is serving.")
]
At = Annotated[
    str | None, _request("--at", "TIME", "Ask about another time, such as 2030-01-31T09:00:00Z.")
]
