"""The options that several commands share, as annotations: `policy: options.Policy = None`.

Values stay text, so that a URL is not read as a path and an amount is not rounded. The
environment is read in `loading`, since Typer would split CAPGATE_POLICY at spaces.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

PORT = 8642

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Option:
    """Takes what `typer.Option` does. Typer is imported only if it has to read the line."""

    def __init__(self, *names: str, **settings: Any) -> None:
        self.names, self.settings = names, settings


def command(**settings: Any) -> Callable[[_Function], _Function]:
    """Gives a command the settings that `Typer.command` takes."""

    def mark(function: _Function) -> _Function:
        vars(function)["settings"] = settings
        return function

    return mark


def _request(name: str, metavar: str, help: str) -> Option:
    return Option(name, metavar=metavar, help=help, rich_help_panel="Request")


Policy = Annotated[
    list[str] | None,
    Option(
        "--policy",
        "-p",
        metavar="PATH|URL",
        help="A policy file or folder, or a triple store's URL. Repeat it to merge several. "
        "Default: $CAPGATE_POLICY.",
    ),
]
Data = Annotated[
    list[str] | None,
    Option(
        "--data",
        metavar="PATH|URL",
        help="An RDF file or folder, or a SPARQL endpoint, for the rules to read. Repeat it to "
        "merge several. Default: $CAPGATE_DATA.",
    ),
]
UnusedData = Annotated[list[str] | None, Option("--data", hidden=True)]
"""Accepted, so that one set of options serves every command, and never read."""
Observing = Annotated[str | None, Option("--observing", hidden=True)]
"""What `observe` makes of its `--record`."""
AgentPath = Annotated[
    str | None,
    Option("--agent-path", metavar="FILE", help="A one-agent JSON spec, as the policy."),
]
Ledger = Annotated[
    str | None,
    Option(
        "--ledger",
        metavar="PATH|URL",
        help="A SQLite file or a postgresql:// URL. Default: $CAPGATE_LEDGER, or else a file in "
        "your data folder.",
    ),
]
Format = Annotated[
    Literal["text", "json"] | None,
    Option("--format", help="Default: text on a terminal, JSON otherwise."),
]
Batch = Annotated[
    str | None,
    Option(
        "--batch", metavar="FILE", help="Answer each line of a JSON Lines file, or of - (stdin)."
    ),
]
Approvers = Annotated[
    bool, Option("--approvers", help="In a batch, name the approvers of each escalation.")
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
FactsFrom = Annotated[
    str | None, _request("--facts-from", "URL", "Your own service, which gives each call's facts.")
]
Pins = Annotated[
    str | None,
    Option(
        "--pins",
        metavar="FILE",
        help="The tools' accepted definitions. Default: tools.lock in the policy's folder.",
    ),
]
Url = Annotated[
    str | None,
    Option("--url", metavar="URL", help="A Streamable HTTP server, in place of a command."),
]
Headers = Annotated[
    list[str] | None,
    Option(
        "--header",
        metavar="'NAME: VALUE'",
        help="Sent to --url, with ${VARIABLE} filled in from the environment. Repeatable.",
    ),
]
ActingFor = Annotated[
    str | None, _request("--acting-for", "NAME", "The user whom the agent is serving.")
]
At = Annotated[
    str | None, _request("--at", "TIME", "Ask about another time, such as 2030-01-31T09:00:00Z.")
]
Session = Annotated[
    str | None, _request("--session", "NAME", "The conversation that the call is part of.")
]
History = Annotated[
    str | None,
    _request("--history", "JSON", 'A session to suppose: {"said": [...], "calls": [...]}.'),
]
Target = Annotated[
    str | None,
    Option("--target", metavar="TEXT", help="Where the call runs. An approval serves there alone."),
]
Server = Annotated[
    str | None,
    Option(
        "--server",
        metavar="URL",
        help="Ask a running `capgate-kg serve`, with the token in $CAPGATE_TOKEN.",
    ),
]


Otel = Annotated[bool, Option("--otel", help="Export each decision as an OpenTelemetry span.")]


def start_tracing(otel: bool) -> None:
    if otel:
        from capgate_kg.tracing import export_decisions

        export_decisions()
