"""Commands that run before every tool call, started without Typer.

Typer takes several times longer to start than a decision does. So each of these commands is a
function `run` in the module of its name here, which imports no Typer. Its signature declares the
options for both readers. Values arrive as text. A line with anything but known, complete options
goes to Typer, which gives the help and the usage errors.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, get_args, get_origin

COMMANDS = ("authorize", "admit", "hook")

HOOK_COMMANDS = ("install", "check", "uninstall")
"""After `hook`, these are commands for a person, and fail as any other does."""

OPTION_STARTS = ("--", "-p")
"""A word that starts so is no option's value, unless `=` attaches it."""


def function_of(name: str) -> Callable[..., int]:
    run: Callable[..., int] = import_module(f"{__name__}.{name}").run
    return run


def command_for(arguments: Sequence[str]) -> Callable[[], int] | None:
    """The call that a well-formed line stands for, or None if Typer must read the line."""
    if not arguments or arguments[0] not in COMMANDS:
        return None
    run = function_of(arguments[0])
    options = read_options(arguments[1:], run.__annotations__)
    return None if options is None else partial(run, **options)


def read_options(words: Sequence[str], declared: Mapping[str, Any]) -> dict[str, Any] | None:
    """The options given, by keyword. None for any unknown, incomplete or repeated one."""
    # Not getopt, which takes abbreviations that Typer refuses.
    keywords = {
        name: keyword
        for keyword, hint in declared.items()
        for option in getattr(hint, "__metadata__", ())
        for name in option.names or [f"--{keyword.replace('_', '-')}"]
    }
    options: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        name, equals, attached = word.partition("=") if word.startswith("--") else (word, "", "")
        if (keyword := keywords.get(name)) is None:
            return None
        kind = declared[keyword].__origin__
        kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        if kind is bool and not equals:
            options[keyword] = True
            continue
        value = attached if equals else next(remaining, None)
        if kind is bool or value is None or (not equals and value.startswith(OPTION_STARTS)):
            return None
        if get_origin(kind) is list:
            options.setdefault(keyword, []).append(value)
        elif keyword in options or not (kind is str or value in get_args(kind)):
            return None
        else:
            options[keyword] = value
    return options
