"""What the framework adapters share: the host's settings, and a tool's declared defaults."""

import logging
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NotRequired, TypeAlias, TypedDict

from capgate_kg.enforce.checkpoint import Checkpoint, Gatekeeper, Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import RequestError

AnyGate: TypeAlias = Gatekeeper | Callable[[], Gatekeeper]
_Name: TypeAlias = str | Callable[[Any], str] | None

_LOG = logging.getLogger("capgate_kg")


class Options(TypedDict):
    """A function here gets the run's context: the object that the host passed to the framework."""

    approver: NotRequired[_Name]
    acting_for: NotRequired[_Name]
    facts: NotRequired[Values | Callable[[Any, str, Values], Values | None] | None]
    amount: NotRequired[str | None]


class Binding:
    """Makes the checkpoint for one run."""

    def __init__(self, gate: AnyGate, agent: str, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option {min(unknown)!r}: the options are {known}")
        self._gate, self._agent, self._options = gate, agent, options

    def checkpoint(self, context: Any) -> Checkpoint:
        facts = self._options.get("facts")
        return Checkpoint(
            self._gate,
            self._agent,
            acting_for=_name("acting_for", self._options.get("acting_for"), context),
            approver=_name("approver", self._options.get("approver"), context),
            facts=partial(facts, context) if callable(facts) else facts,
            amount=self._options.get("amount"),
        )


def _name(option: str, name: _Name, context: Any) -> str | None:
    given = name(context) if callable(name) else name
    if given is None and name is not None:
        raise RequestError(f"{option} gave None, not a name")
    return given


def malformed(tool: str, error: Exception) -> Outcome:
    """For arguments that the tool would refuse, or that a policy cannot read."""
    return Outcome(tool, "failed", error=RequestError(str(error)))


def refusal(outcome: Outcome) -> str:
    """The words for the model. They leave out a failure's cause, so that goes to the log."""
    if outcome.error is not None and not isinstance(outcome.error, RequestError):
        _LOG.error("%s was blocked, as the gate failed", outcome.tool, exc_info=outcome.error)
    return outcome.refusal


def request_of(outcome: Outcome) -> dict[str, Any]:
    """What a host shows its approver about a held call."""
    return {
        "id": outcome.id,
        "tool": outcome.tool,
        "args": dict(outcome.args),
        "reasons": list(outcome.reasons),
        "question": outcome.question,
    }


def with_schema_defaults(args: Values, schema: Values) -> dict[str, Any]:
    """For a tool known only by its JSON Schema. Pass the result on, so that it is what runs."""
    defaults = {
        name: member["default"]
        for name, member in schema.get("properties", {}).items()
        if isinstance(member, Mapping) and member.get("default") is not None
    }
    return {**args, **{name: value for name, value in defaults.items() if name not in args}}


def with_made_defaults(args: Values, model: Any) -> dict[str, Any]:
    """Run a pydantic model's default factories now, since a second run may give other values."""
    made = {
        field.alias or name: field.default_factory()
        for name, field in model.model_fields.items()
        if field.default_factory is not None
        and not field.default_factory_takes_validated_data
        and field.validation_alias == field.alias
        and args.keys().isdisjoint((name, field.alias))
    }
    return {**args, **made}
