"""The table of commands. A command's module is imported only when that command is named."""

from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from capgate_kg.cli import UsageError, describe, skill
from capgate_kg.errors import GateError
from capgate_kg.version import VERSION

COMMANDS = {
    "Decide": {
        "authorize": "Ask whether a call would be allowed.",
        "scenario": "Watch an example policy allow, escalate and deny.",
        "benchmark": "Run the ten-check self-test.",
    },
    "Write a policy": {
        "init": "Draft a first policy.",
        "validate": "Report every problem in a policy.",
        "test": "Run a policy's cases.",
    },
    "Budgets, approvals and audit": {
        "admit": "Decide a call that is about to run, charge its budgets and record it.",
        "release": "Give back what an admitted call was charged.",
        "budgets": "Show what each budget has spent and has left.",
        "requests": "List the calls held for approval.",
        "approve": "Approve a held call.",
        "reject": "Reject a held call.",
        "plan": "Check a sequence of calls before any of them runs.",
        "audit": "Read and verify the audit log.",
    },
    "Review": {
        "who-can": "List the principals who can make a call.",
        "what-can": "List what a principal can do.",
        "diff": "Show how authority differs between two policies.",
        "draw": "Draw a policy as a graph.",
        "lookup": "Find the rules that bear on a task.",
    },
    "The graph": {
        "query": "Run a SPARQL query over a policy.",
        "export": "Write a policy out as RDF.",
        "push": "Publish a policy to a triple store.",
    },
    "Enforce": {
        "proxy": "Put the gate in front of an MCP server.",
        "hook": "Answer a Claude Code PreToolUse hook.",
        "mcp": "Offer the gate's questions as MCP tools.",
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
    command.help = command.help or next(each[name] for each in COMMANDS.values() if name in each)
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
        if not ctx.resilient_parsing:
            _refuse_repeats(command, rest)
        return name, command, rest

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (KeyboardInterrupt, BrokenPipeError) as error:
            raise GateError(describe(error)) from None  # Typer would exit without a word.


def _refuse_repeats(command: Any, words: list[str]) -> None:
    """Typer lets the last of `--amount 600 --amount 1` win, though either may be the true one."""
    context = typer.Context(command, resilient_parsing=True, **command.context_settings)
    _, rest, order = command.make_parser(context).parse_args(list(words))
    for parameter in order:
        repeats = parameter.multiple or getattr(parameter, "is_flag", False)
        if not repeats and order.count(parameter) > 1:
            raise UsageError(f"{max(parameter.opts, key=len)} is given more than once")
    if isinstance(command, TyperGroup) and rest and rest[0] in command.commands:
        _refuse_repeats(command.commands[rest[0]], rest[1:])


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"capgate-kg {VERSION}")
        raise typer.Exit


app = typer.Typer(
    cls=_LazyGroup,
    help=skill.description(),
    no_args_is_help=True,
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
