"""The table of commands. A panel's module is imported only when one of its commands is named."""

from collections.abc import Callable, Sequence
from importlib import import_module
from inspect import signature
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from capgate_kg.cli import plain, skill
from capgate_kg.cli.exits import describe
from capgate_kg.cli.options import Option
from capgate_kg.cli.slips import refuse_slips
from capgate_kg.errors import GateError
from capgate_kg.version import VERSION


class Panel(NamedTuple):
    title: str
    module: str
    summaries: dict[str, str]


PANELS = (
    Panel(
        "Decide",
        "decide",
        {
            "authorize": "Ask whether a call would be allowed.",
            "admit": "Decide a call about to run: charge or hold it, and log it.",
            "plan": "Check a sequence of calls before any of them runs.",
        },
    ),
    Panel(
        "See it work",
        "showcase",
        {
            "scenario": "Watch an example policy allow, escalate and deny.",
            "benchmark": "Run the ten-check self-test.",
        },
    ),
    Panel(
        "Write a policy",
        "writing",
        {
            "init": "Write a first policy, or draft one from your tools.",
            "validate": "Report every problem in a policy, and likely mistakes.",
            "test": "Run a policy's cases.",
        },
    ),
    Panel(
        "Approvals and budgets",
        "approvals",
        {
            "requests": "List the calls held for approval.",
            "approve": "Say yes to a held call, so that it can run once.",
            "reject": "Refuse a held call.",
            "withdraw": "Take back your yes, so that the call waits again.",
            "release": "Give back the charges of a call that never ran.",
            "budgets": "Show what each budget has spent and has left.",
        },
    ),
    Panel(
        "People",
        "people",
        {
            "suspend": "Stop an agent or a human at once.",
            "resume": "End a suspension.",
            "suspensions": "List who is suspended.",
            "grant": "Lend a role for a time, or end a loan.",
            "grants": "List the roles on loan.",
        },
    ),
    Panel(
        "Sessions",
        "sessions",
        {
            "tell": "Add the user's own words to a session.",
            "record": "Say how an admitted call ended.",
            "sessions": "List, show and end sessions.",
        },
    ),
    Panel(
        "Audit and backup",
        "records",
        {
            "audit": "Read, verify and export the audit log.",
            "backup": "Copy the ledger to a file, while gates run.",
            "restore": "Bring a backup back, or accept an older ledger.",
        },
    ),
    Panel(
        "Review",
        "review",
        {
            "who-can": "List the principals who can make a call.",
            "what-can": "List what a principal can do.",
            "which": "List the things that a principal may make a call on.",
            "diff": "Show how authority differs between two policies.",
            "draw": "Draw a policy as a graph.",
            "lookup": "Find the capabilities that bear on a task.",
        },
    ),
    Panel(
        "The graph",
        "graph",
        {
            "query": "Run a SPARQL query over a policy.",
            "export": "Write a policy, the ontology or the shapes as RDF.",
            "push": "Publish a policy to a triple store.",
        },
    ),
    Panel(
        "Enforce",
        "enforce",
        {
            "proxy": "Put the gate in front of an MCP server.",
            "pins": "Read and accept changes to MCP servers' tools.",
            "hook": "Gate a coding agent: install, check, or answer an event.",
            "mcp": "Let an agent ask about its own authority over MCP.",
        },
    ),
    Panel(
        "Roll out",
        "rollout",
        {
            "observe": "Let calls go ahead without enforcing, and record them.",
            "learn": "Draft a policy from a record, or tighten one from the log.",
        },
    ),
    Panel(
        "Serve",
        "serving",
        {
            "serve": "Run the HTTP service and its web console.",
            "token": "Manage the service's access tokens.",
        },
    ),
)
COMMANDS = {name: panel for panel in PANELS for name in panel.summaries}
_OWN_MODULES = {"init": "drafting", "diff": "diffing", "pins": "pinning", "token": "tokens"}
"""Commands that are too large to share their panel's module."""


def load_command(name: str, rest: Sequence[str] = ()) -> Any:
    """The real command. In its module it is a function, or a `typer.Typer` for a group."""
    if name == "hook" and rest and rest[0] in plain.HOOK_COMMANDS:
        found = import_module(f"{__package__}.panels.hooks").hook
    elif name in plain.COMMANDS:
        found = plain.function_of(name)
    else:
        module = import_module(
            f"{__package__}.panels.{_OWN_MODULES.get(name, COMMANDS[name].module)}"
        )
        found = getattr(module, name.replace("-", "_"))
    command: Any
    if isinstance(found, typer.Typer):
        for each in filter(None, [*found.registered_commands, found.registered_callback]):
            each.callback = each.callback and _for_typer(each.callback)
        command = typer.main.get_group(found)
        command.no_args_is_help = not command.invoke_without_command
    else:
        alone = typer.Typer()
        alone.command(**getattr(found, "settings", {}))(_for_typer(found))
        (command,) = typer.main.get_group(alone).commands.values()
    command.name = name
    return command


def _for_typer(function: Callable[..., int | None]) -> Callable[..., None]:
    """With Typer's own options in place of ours, and an exit code for what it returns."""

    def run(**given: Any) -> None:
        if code := function(**given):
            raise typer.Exit(code)

    def translated(hint: Any) -> Any:
        option = getattr(hint, "__metadata__", [None])[0]
        if not isinstance(option, Option):
            return hint
        return Annotated[hint.__origin__, typer.Option(*option.names, **option.settings)]

    declared = signature(function)
    parameters = [
        p.replace(annotation=translated(p.annotation)) for p in declared.parameters.values()
    ]
    run.__name__, run.__doc__ = function.__name__, function.__doc__
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(run)["__signature__"] = declared.replace(parameters=parameters)
    return run


class _LazyGroup(TyperGroup):
    """Lists placeholders, and puts the real command in place of the one that is chosen."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        for name, panel in COMMANDS.items():
            summary = panel.summaries[name]
            self.add_command(TyperCommand(name, help=summary, rich_help_panel=panel.title))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        if name is None:
            return None, None, rest
        command = load_command(name, rest)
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
