"""The errors that callers see. None of them is a verdict: a call that raised must not run."""

from collections.abc import Iterable
from typing import NamedTuple

from capgate_kg.text import printable


class GateError(Exception):
    """The gate could not answer."""


class Problem(NamedTuple):
    """One fault in a policy, and where it is."""

    message: str
    file: str | None = None
    line: int | None = None
    node: str | None = None
    hint: str | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        text = ": ".join(part for part in (place, self.node, self.message) if part)
        return printable(f"{text} ({self.hint})" if self.hint else text)


class PolicyError(GateError, ValueError):
    """A policy or spec was refused. `problems` holds every fault found."""

    def __init__(self, problems: str | Iterable[Problem]) -> None:
        self.problems = (Problem(problems),) if isinstance(problems, str) else tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class RequestError(GateError, ValueError):
    """A request was malformed, so it got no verdict."""


class LedgerError(GateError):
    """The ledger could not be read or written."""


class ApprovalError(GateError):
    """An approval, rejection or release was refused."""


class UnknownId(ApprovalError):
    """The ledger has no such id."""


class NotAnApprover(ApprovalError):
    """The name is not that of a human who could make the call just now."""


class AlreadyEnded(ApprovalError):
    """The request was answered, used or has expired, or the call has no charge to give back."""


class QueryError(GateError, ValueError):
    """A SPARQL query was refused, or failed."""


class RemoteError(GateError):
    """A triple store or a remote gate gave no usable answer."""


class SetupError(GateError, TypeError):
    """As the agent is set up, a call could run that the gate has not judged."""


class MissingExtra(GateError, ImportError):
    """A feature needs a package that the base install leaves out."""

    def __init__(self, extra: str) -> None:
        super().__init__(
            f"this needs the {extra!r} extra: in the capgate-kg checkout, "
            f'run pip install ".[{extra}]"'
        )
