"""The table of commands. A command's module is imported only when that command is named."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from capgate_kg.cli import describe, skill
from capgate_kg.cli.slips import refuse_slips
from capgate_kg.errors import GateError
from capgate_kg.version import VERSION

COMMANDS = {
    "Decide": {
        "authorize": "Ask whether a call would be allowed.",
        "scenario": "Watch an example policy allow, escalate and deny.",
        "benchmark": "Run the ten-check self-test.",
    },
    "Write a policy": {
        "init": "Write a first policy, or draft one from your tools.",
        "validate": "Report every problem in a policy, and likely mistakes.",
        "test": "Run a policy's cases.",
    },
    "Budgets, approvals and audit": {
        "admit": "Decide a call about to run: charge or hold it, and log it.",
        "release": "Give back the charges of a call that never ran.",
        "budgets": "Show what each budget has spent and has left.",
        "requests": "List the calls held for approval.",
        "approve": "Let a held call run once.",
        "reject": "Refuse a held call, or take back an approval.",
        "plan": "Check a sequence of calls before any of them runs.",
        "audit": "Read, verify and export the audit log.",
        "backup": "Copy the ledger to a file, while gates run.",
        "restore": "Bring a backup back, or accept an older ledger.",
    },
    "Review": {
        "who-can": "List the principals who can make a call.",
        "what-can": "List what a principal can do.",
        "diff": "Show how authority differs between two policies.",
        "draw": "Draw a policy as a graph.",
        "lookup": "Find the capabilities that bear on a task.",
    },
    "The graph": {
        "query": "Run a SPARQL query over a policy.",
        "export": "Write a policy, the ontology or the shapes as RDF.",
        "push": "Publish a policy to a triple store.",
    },
    "Enforce": {
        "proxy": "Put the gate in front of an MCP server.",
        "hook": "Answer a Claude Code PreToolUse hook.",
        "mcp": "Let an agent ask about its own authority over MCP.",
        "serve": "Run the HTTP service and its web console.",
        "token": "Manage the service's access tokens.",
    },
}
GROUPS = ("audit", "token")


def load_command(name: str) -> Any:
    """The real command, built from the `app` of its module."""
    group = typer.main.get_group(import_module(f"{__package__}.{name.replace('-', '_')}").app)
    if name in GROUPS:
        group.no_args_is_help = not group.invoke_without_command
        command: Any = group
    else:
        (command,) = group.commands.values()
    command.name = name
    return command


class _LazyGroup(TyperGroup):
    """Lists placeholders, and puts the real command in place of the one that is chosen."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for panel, commands in COMMANDS.items():
            for name, summary in commands.items():
                self.add_command(TyperCommand(name, help=summary, rich_help_panel=panel))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        if name is None:
            return None, None, rest
        command = load_command(name)
        _tidy_help(command, ctx)
        if not ctx.resilient_parsing:
            refuse_slips(command, rest, ctx)
        return name, command, rest

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _tidy_help(self, ctx)
        super().format_help(ctx, formatter)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, BrokenPipeError) as error:
            raise GateError(describe(error)) from None  # Typer would exit without a word.


def _tidy_help(command: Any, parent: Any) -> None:
    """Typer shows a flag as taking a `<bool>`, and adds its own brackets and dots to arguments."""
    for parameter in command.get_params(typer.Context(command, parent)):
        if isinstance(parameter, TyperArgument) and parameter.metavar:
            parameter.metavar = parameter.metavar.removesuffix("...").strip("[]")
        elif getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for subcommand in getattr(command, "commands", {}).values():
        _tidy_help(subcommand, parent)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"capgate-kg {VERSION}")
        raise typer.Exit


app = typer.Typer(
    cls=_LazyGroup,
    help=skill.description(),
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    pass
