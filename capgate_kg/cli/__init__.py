"""The `capgate-kg` command, and the one place where a failure becomes a message and an exit code.

To add a command, list it in `app.PANELS` and write a function of its name in that panel's module.
It returns its exit code, or raises `GateError` or `OSError` to fail, and `UsageError` for a wrong
command line.
"""

import atexit
import gc
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn

from capgate_kg.cli import plain
from capgate_kg.cli.exits import ERROR, USAGE, UsageError, describe
from capgate_kg.text import printable

_HOOK_BLOCKS = 2  # Claude Code runs the tool after any other failing code.
_OBJECTS_BEFORE_COLLECTING = 200_000  # More than one call makes, so only a batch pays for that.


def program() -> NoReturn:
    """`main` in a process of its own, which need not take its objects apart before it ends."""
    try:
        main()
    except SystemExit as stop:
        if _is_plain(sys.argv[1:]) and isinstance(stop.code, int):
            atexit._run_exitfuncs()  # The streams are flushed by now, and the ledger is closed.
            os._exit(stop.code)
        raise


def main() -> NoReturn:
    """Run the command line and exit."""
    arguments = sys.argv[1:]
    if arguments[:1] == ["observe"]:
        from capgate_kg.cli.observing import unwrapped

        arguments = unwrapped(arguments)
    if is_plain := _is_plain(arguments):
        gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    try:
        code = _run(arguments)
    except BaseException as error:  # noqa: BLE001 - A panic in native code is no Exception.
        code = USAGE if isinstance(error, UsageError) else ERROR
        _complain(error)
    if is_plain:
        gc.freeze()  # Python would otherwise search every object for cycles as it exits.
    sys.exit(_HOOK_BLOCKS if code and is_plain and arguments[0] == "hook" else code)


def _is_plain(arguments: list[str]) -> bool:
    """Whether this is a command that runs before each tool call."""
    first, second = [*arguments, "", ""][:2]
    return first in plain.COMMANDS and not (first == "hook" and second in plain.HOOK_COMMANDS)


def _run(arguments: list[str]) -> int | str:
    if sys.stdout is None:
        raise BrokenPipeError
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if command := plain.command_for(arguments):
            return command()
        from capgate_kg.cli.app import app

        app(arguments, prog_name="capgate-kg")
    except SystemExit as stop:
        return stop.code or 0
    finally:
        sys.stdout.flush()  # An answer that was not delivered is a failure.
    return ERROR  # Typer always ends with SystemExit.


def _complain(error: BaseException) -> None:
    with suppress(OSError, ValueError, AttributeError):
        lines = describe(error).split("\n")
        sys.stderr.write("".join(f"error: {printable(line)}\n" for line in lines))
        sys.stderr.flush()
    # Python flushes both streams as it exits, and would replace our code with 120 if that failed.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
