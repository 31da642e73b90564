"""The command that writes a first policy."""

import json
import os
import shlex
import shutil
import signal
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from capgate_kg.adapters.drafting import client, drafts
from capgate_kg.adapters.drafting.folder import CASES, POLICY, check_free, write_draft
from capgate_kg.adapters.drafting.server import list_tools
from capgate_kg.adapters.drafting.tools import Listing, listing_of, read_tools
from capgate_kg.adapters.proxy.pins import FILE as PINS
from capgate_kg.adapters.proxy.pins import pin_of, text_of
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.output import counted, print_json, print_table, say, wants_json, warn
from capgate_kg.questions.words import some_of
from capgate_kg.text import printable, quoted


class _Init(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        after = len(args) - args.index("--") - 1 if "--" in args else 0
        rest = super().parse_args(ctx, args)
        # Otherwise `init --from-mcp -- uvx server` would write to a folder named uvx.
        if len(ctx.params.get("command") or ()) < after and not ctx.resilient_parsing:
            raise UsageError("name the folder before the --: init DIR --from-mcp -- COMMAND…")
        return rest


@options.command(cls=_Init)
def init(
    directory: Annotated[str, typer.Argument(metavar="DIR", help="Where to write the policy.")],
    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE | -- COMMAND...", help="An mcpServers file, or what starts one server."
        ),
    ] = None,
    from_mcp: Annotated[
        bool, typer.Option("--from-mcp", help="Draft from the servers' tools, and pin them.")
    ] = False,
    from_tools: Annotated[
        str | None,
        typer.Option(
            "--from-tools",
            metavar="FILE",
            help="Draft from a tools/list result, or from a model API's tool definitions.",
        ),
    ] = None,
    agent: Annotated[
        str, typer.Option("--agent", metavar="NAME", help="The agent's name.")
    ] = "assistant",
    timeout: Annotated[
        int, typer.Option("--timeout", min=1, max=3600, help="Seconds to wait for the server.")
    ] = 60,
    format: options.Format = None,
) -> None:
    """Write a first policy with its cases: a starter, or one drafted from tools.

    Read-only tools are allowed, and all others wait for a human. Overwrites nothing.
    """
    _check_usage(directory, command, from_mcp, from_tools)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that it too is cleaned up after.
    folder, draft = Path(directory), drafts.starter(agent)
    check_free(folder)
    servers_file = command[0] if from_mcp and command and _is_servers_file(command) else None
    server = client.anchored(command) if command and not servers_file else []
    listing, pins = Listing([], []), None
    if from_tools is not None:
        listing = read_tools(from_tools)
    elif from_mcp:
        found = _tools_in(servers_file, timeout) if servers_file else list_tools(server, timeout)
        listing = listing_of(found)
        pins = text_of({tool["name"]: pin_of(tool) for tool in found if "name" in tool})
    if listing.tools:
        draft = drafts.from_tools(agent, listing.tools)
    write_draft(folder, draft, pins)

    report: dict[str, Any] = {
        "policy": str(folder / POLICY),
        "cases": str(folder / CASES),
        "allowed": [tool.name for tool in listing.tools if tool.read_only],
        "escalated": [tool.name for tool in listing.tools if not tool.read_only],
        "warnings": listing.notes
        + [
            f"if {quoted(word)} is a path, make it absolute: a client starts in another folder"
            for word in client.left_relative(server)
        ],
        "configuration": client.configuration(folder, agent, server),
    }
    if pins is not None:
        report["pins"] = str(folder / PINS)
    if servers_file:
        report["configuration"] = client.gateway_configuration(options.PORT)
        report["commands"] = [
            ["capgate-kg", "token", "create", agent, "-p", directory],
            ["capgate-kg", "serve", "-p", directory, "--mcp", servers_file],
        ]
    for warning in report["warnings"]:
        warn(f"warning: {warning}")
    if wants_json(format):
        print_json(report)
    else:
        _print_text(report, folder, len(draft.cases), has_server=bool(server))


def _is_servers_file(command: list[str]) -> bool:
    path = Path(command[0])
    is_data = path.is_file() and not os.access(path, os.X_OK) and not shutil.which(command[0])
    return len(command) == 1 and (is_data or path.suffix.lower() in (".json", ".jsonc"))


def _tools_in(servers_file: str, timeout: int) -> list[Any]:
    from capgate_kg.gateway import upstream
    from capgate_kg.gateway.servers_file import read_servers

    return upstream.list_tools(read_servers(servers_file), timeout)


def _check_usage(
    directory: str, command: list[str] | None, from_mcp: bool, from_tools: str | None
) -> None:
    if not directory:
        raise UsageError("DIR is empty")
    if from_mcp and from_tools is not None:
        raise UsageError("give --from-mcp or --from-tools, not both")
    if from_mcp and not command:
        raise UsageError(
            "give a folder and a command: init DIR --from-mcp -- COMMAND…, "
            "or a folder and a file: init DIR --from-mcp FILE"
        )
    if command and not from_mcp and from_tools is None:
        raise UsageError("to draft from a server, add --from-mcp before the --")


def _print_text(report: dict[str, Any], folder: Path, cases: int, *, has_server: bool) -> None:
    say(f"Wrote {report['policy']} and {report['cases']} ({counted(cases, 'case')}, all passing).")
    if report["allowed"] or report["escalated"]:
        rows = [
            (verdict, counted(len(names), "tool"), some_of(names, 3))
            for verdict, names in (("allow", report["allowed"]), ("escalate", report["escalated"]))
        ]
        say()
        print_table([*rows, ("deny", "the rest", None)], indent=2)
    if "pins" in report:
        say()
        say(f"The tools are pinned in {report['pins']}: one that changes will be held.")
    say()
    if "commands" in report:
        say("Make the agent's token, and start the gateway:")
        for command in report["commands"]:
            say(f"  {shlex.join(command)}")
        say("Then give your MCP client this one server in place of the others:")
        say(f"  {json.dumps(report['configuration'])}")
    else:
        _print_proxy(report, has_server)
    say()
    say("Read the policy: its comments show what to change. After an edit, run")
    say(f"  {shlex.join(['capgate-kg', 'test', '-p', str(folder), report['cases']])}")


def _print_proxy(report: dict[str, Any], has_server: bool) -> None:
    own = "" if has_server else f", with yours for {client.PLACEHOLDER}"
    say(f"Paste this into your MCP client's configuration{own}:")
    say()
    ((name, server),) = report["configuration"]["mcpServers"].items()
    cut = server["args"].index("--approver") + 3
    gate, rest = (", ".join(map(_json, w)) for w in (server["args"][:cut], server["args"][cut:]))
    say(f'{{"mcpServers": {{{_json(name)}: {{')
    say(f'  "command": {_json(server["command"])},')
    say(f'  "args": [{gate},')
    say(f"           {rest}]")
    say("}}}")


def _json(text: str) -> str:
    return json.dumps(text, ensure_ascii=printable(text) != text)
