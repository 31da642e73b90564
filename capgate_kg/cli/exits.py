"""How a command ends: its exit codes, and the words for a failure."""

from capgate_kg.errors import GateError
from capgate_kg.text import printable

ERROR = 1
USAGE = 2
EXIT_CODES = {"allow": 0, "escalate": 3, "deny": 4}


class UsageError(GateError):
    """The options given do not make sense together."""


def describe(error: BaseException) -> str:
    """What to tell the user of a failure."""
    if isinstance(error, GateError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted"
    if isinstance(error, BrokenPipeError):
        return "the output was closed before the answer was written"
    if isinstance(error, OSError) and error.strerror:
        place = "" if error.filename is None else f"{error.filename}: "
        return printable(place + error.strerror.lower())
    return printable(f"unexpected {type(error).__name__}: {error}")
