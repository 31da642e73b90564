"""Command lines that Typer accepts, though a slip in them could turn a refusal into exit code 0."""

from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.plain import OPTION_STARTS
from capgate_kg.text import shorten

_GIVE_VERDICTS = ("authorize", "admit", "plan", "hook")


def refuse_slips(command: Any, words: list[str], parent: Any) -> None:
    """Raises UsageError if the words may not mean what they would be read as."""
    context = typer.Context(
        command, parent, command.name, resilient_parsing=True, **command.context_settings
    )
    _refuse_lost_values(command, words, context.allow_interspersed_args)
    _, rest, order = command.make_parser(context).parse_args(list(words))
    for parameter in order:
        # Typer lets the last of `--amount 600 --amount 1` win, though either may be the true one.
        repeats = parameter.multiple or getattr(parameter, "is_flag", False)
        if not repeats and order.count(parameter) > 1:
            raise UsageError(f"{max(parameter.opts, key=len)} is given more than once")
    has_request = command.name in _GIVE_VERDICTS and len(words) > 1
    if has_request and command.get_help_option(context) in order:
        typer.echo(command.get_help(context))
        raise UsageError("--help gives no verdict: take it off the line to ask")
    if isinstance(command, TyperGroup) and rest and rest[0] in command.commands:
        refuse_slips(command.commands[rest[0]], rest[1:], context)


def _refuse_lost_values(command: Any, words: list[str], interspersed: bool) -> None:
    """With an empty shell variable, `--unit $UNIT --acting-for=ann` would lose its user."""
    options = (each for each in command.params if isinstance(each, TyperOption))
    take_values = {name for option in options if not option.is_flag for name in option.opts}
    remaining = iter(words)
    for word in remaining:
        if word == "--" or not (interspersed or word.startswith("-")):
            return
        if word in take_values and (value := next(remaining, "")).startswith(OPTION_STARTS):
            shown = shorten(value)
            raise UsageError(f"{word} has no value (if {shown} is one, write {word}={shown})")
