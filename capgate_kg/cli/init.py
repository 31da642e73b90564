"""`capgate-kg init`."""

import json
import shlex
import signal
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from capgate_kg.adapters.drafting import client, drafts
from capgate_kg.adapters.drafting.folder import CASES, POLICY, check_free, write_draft
from capgate_kg.adapters.drafting.server import list_tools
from capgate_kg.adapters.drafting.tools import Listing, listing_of, read_tools
from capgate_kg.cli import UsageError, options
from capgate_kg.cli.output import counted, print_json, print_table, say, wants_json, warn
from capgate_kg.questions.words import some_of
from capgate_kg.text import printable, quoted

app = typer.Typer()


class _Init(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        after = len(args) - args.index("--") - 1 if "--" in args else 0
        rest = super().parse_args(ctx, args)
        # Otherwise `init --from-mcp -- uvx server` would write to a folder named uvx.
        if len(ctx.params.get("command") or ()) < after and not ctx.resilient_parsing:
            raise UsageError("name the folder before the --: init DIR --from-mcp -- COMMAND…")
        return rest


@app.command(cls=_Init)
def init(
    directory: Annotated[str, typer.Argument(metavar="DIR", help="Where to write the policy.")],
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND...", help="What starts the MCP server."),
    ] = None,
    from_mcp: Annotated[
        bool, typer.Option("--from-mcp", help="Start COMMAND, and draft from the tools it lists.")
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
    server = client.anchored(command) if command else []
    listing = Listing([], [])
    if from_tools is not None:
        listing = read_tools(from_tools)
    elif from_mcp:
        listing = listing_of(list_tools(server, timeout))
    if listing.tools:
        draft = drafts.from_tools(agent, listing.tools)
    write_draft(folder, draft)

    report = {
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
    for warning in report["warnings"]:
        warn(f"warning: {warning}")
    if wants_json(format):
        print_json(report)
    else:
        _print_text(report, folder, len(draft.cases), has_server=bool(server))


def _check_usage(
    directory: str, command: list[str] | None, from_mcp: bool, from_tools: str | None
) -> None:
    if not directory:
        raise UsageError("DIR is empty")
    if from_mcp and from_tools is not None:
        raise UsageError("give --from-mcp or --from-tools, not both")
    if from_mcp and not command:
        raise UsageError("give a folder and a command: init DIR --from-mcp -- COMMAND…")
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
    say()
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
    say()
    say("Read the policy: its comments show what to change. After an edit, run")
    say(f"  {shlex.join(['capgate-kg', 'test', '-p', str(folder), report['cases']])}")


def _json(text: str) -> str:
    return json.dumps(text, ensure_ascii=printable(text) != text)
