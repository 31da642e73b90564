"""`capgate-kg pins`, and the ways to name a server that it shares with `proxy`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from capgate_kg.adapters.proxy.pins import Pins, chosen, code_of
from capgate_kg.cli import options
from capgate_kg.cli.exits import EXIT_CODES, UsageError
from capgate_kg.cli.loading import policy_sources
from capgate_kg.cli.output import counted, print_json, say, wants_json, warn

if TYPE_CHECKING:
    from capgate_kg.gateway.servers_file import ServerEntry

_LIST_SECONDS = 60

Command = Annotated[
    list[str] | None, typer.Argument(metavar="-- COMMAND...", help="What starts the MCP server.")
]


def remote_server(url: str | None, headers: list[str] | None) -> "ServerEntry | None":
    if url is None:
        if headers:
            raise UsageError("--header needs --url")
        return None
    from capgate_kg.gateway.servers_file import remote_entry

    return remote_entry(url, headers or ())


@options.command(context_settings={"allow_interspersed_args": False})
def pins(
    command: Command = None,
    mcp: Annotated[
        str | None, typer.Option("--mcp", metavar="FILE", help="The gateway's mcpServers file.")
    ] = None,
    url: options.Url = None,
    header: options.Headers = None,
    accept: Annotated[
        list[str] | None,
        typer.Option("--accept", metavar="CODE", help="Accept what was shown with this code."),
    ] = None,
    policy: options.Policy = None,
    data: options.UnusedData = None,
    pins: options.Pins = None,
    format: options.Format = None,
) -> int:
    """Ask servers for their tools, and show each that is new or has changed since it was pinned.

    Exits 3 while any is held.
    """
    if sum(map(bool, (command, mcp, url))) != 1:
        raise UsageError("give one of --mcp FILE, --url URL and -- COMMAND…")
    pinned = Pins.of(pins, policy_sources(policy) if pins is None else ())
    if pinned.path is None:
        raise UsageError("a policy in a store has no folder: give --pins FILE")
    held = pinned.changes(_listed(command, mcp, remote_server(url, header)))
    if accept:
        taken = chosen(held, accept)
        pinned.accept(taken)
        warn(f"Pinned {counted(len(taken), 'tool')} in {pinned.path}.")
        held = [change for change in held if change not in taken]
    if wants_json(format):
        rows = [{"tool": c.name, "code": c.code, "diff": list(c.lines())} for c in held]
        print_json(
            {"pins": str(pinned.path), "held": rows, "code": code_of(held) if held else None}
        )
    else:
        for change in held:
            what = "has changed" if change.pinned else "is not pinned"
            for line in (
                f"{change.name} {what}. To accept it: --accept {change.code}",
                *change.lines(),
                "",
            ):
                say(line)
        say(f"To accept all of the above: --accept {code_of(held)}" if held else "No tool is held.")
    return EXIT_CODES["escalate"] if held else 0


def _listed(command: list[str] | None, file: str | None, entry: "ServerEntry | None") -> list[Any]:
    if command:
        from capgate_kg.adapters.drafting.server import list_tools

        return list_tools(command, _LIST_SECONDS)
    from capgate_kg.gateway import upstream
    from capgate_kg.gateway.servers_file import read_servers

    entries = [entry] if entry else read_servers(str(file))
    return upstream.list_tools(entries, _LIST_SECONDS, prefixed=not entry, needs_all=False)
