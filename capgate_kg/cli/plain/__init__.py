"""Commands that run before every tool call, started without Typer.

Typer takes several times longer to start than a decision does. So the body of each of these
commands is a function `run(*, ...) -> int` in the module of its name here, which returns the exit
code and imports no Typer. The command's Typer module declares the same options and calls it.

The keyword defaults of `run` are its table of options: `acting_for=None` is `--acting-for VALUE`,
`explain=False` is a flag, and `policy=()` repeats. Values arrive as text. A line with anything
else in it goes to Typer, which gives the help and the usage errors.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

COMMANDS = ("authorize", "admit", "hook")

_SHORT = {"-p": "--policy"}
OPTION_STARTS = ("--", *_SHORT)
"""A word that starts so is no option's value, unless `=` attaches it."""
_CHOICES = {"format": ("text", "json")}


def command_for(arguments: Sequence[str]) -> Callable[[], int] | None:
    """The call that a well-formed line stands for, or None if Typer must read the line."""
    if not arguments or arguments[0] not in COMMANDS:
        return None
    run = import_module(f"{__name__}.{arguments[0]}").run
    options = read_options(arguments[1:], run.__kwdefaults__)
    return None if options is None else partial(run, **options)


def read_options(words: Sequence[str], defaults: Mapping[str, Any]) -> dict[str, Any] | None:
    """The options given, by keyword. None for any unknown, incomplete or repeated one."""
    # Not getopt, which takes abbreviations that Typer refuses.
    keywords = {f"--{keyword.replace('_', '-')}": keyword for keyword in defaults}
    options: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        name, equals, attached = _SHORT.get(word, word).partition("=")
        keyword = keywords.get(name)
        if keyword is None or (defaults[keyword] is False and equals):
            return None
        if defaults[keyword] is False:
            options[keyword] = True
            continue
        value = attached if equals else next(remaining, None)
        if value is None or (not equals and value.startswith(OPTION_STARTS)):
            return None
        if value not in _CHOICES.get(keyword, (value,)):
            return None
        if defaults[keyword] == ():
            options.setdefault(keyword, []).append(value)
        elif keyword in options:
            return None
        else:
            options[keyword] = value
    return options
