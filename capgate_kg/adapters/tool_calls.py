"""What the framework adapters share: reading a tool's call, and wording its refusal."""

import logging
from collections.abc import Collection, Iterator, Mapping
from copy import copy, deepcopy
from dataclasses import fields, is_dataclass
from decimal import Decimal, InvalidOperation
from hashlib import sha256
from typing import Any

from capgate_kg.enforce.gatekeeper import Values
from capgate_kg.enforce.outcome import Outcome, with_reasons
from capgate_kg.errors import RequestError, SetupError

_LOG = logging.getLogger("capgate_kg")


class Ungated:
    """The names of what a host has chosen to leave outside the gate."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = frozenset([names] if isinstance(names, str) else names)

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def require(self, name: str, trouble: str) -> None:
        if name not in self._names:
            raise SetupError(f"{trouble}. To let it run unjudged, pass ungated=[{name!r}]")


def server_named(name: object, address: Mapping[str, Any]) -> str:
    """An MCP server as a target. Its address is hashed, since it may hold credentials."""
    parts = [str(address.get(key) or "") for key in ("url", "command", "args", "cwd")]
    whole = repr((name, parts, sorted((address.get("env") or {}).items())))
    return f"mcp:{sha256(whole.encode()).hexdigest()[:16]}"


def server_behind(client: Any, name: object) -> str:
    """The server of a FastMCP client, which LangChain and pydantic-ai both use."""
    address = getattr(getattr(client, "transport", None), "__dict__", {})
    return server_named((name, getattr(address.get("server"), "name", None)), address)


def malformed(tool: str, error: Exception) -> Outcome:
    """For arguments that the tool would refuse, or that a policy cannot read."""
    words = str(error)
    if errors := getattr(error, "errors", None):  # pydantic would quote what validators made.
        words = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in errors())
    return Outcome(tool, "failed", error=RequestError(words))


def refusal(outcome: Outcome, *known: object) -> str:
    """The words for a model that has seen only the values in `known`: its call and the schema.

    They leave out a failure's cause, so that goes to the log.
    """
    if outcome.error is not None and not isinstance(outcome.error, RequestError):
        _LOG.error("%s was blocked, as the gate failed", outcome.tool, exc_info=outcome.error)
    decision = outcome.decision
    if decision is None or outcome.status == "rejected":
        return outcome.refusal
    if not set(_values(decision.request.args)) <= set(_values(known)):
        outcome = copy(outcome)
        withheld = "the details could quote an argument that the host filled in"
        quoting = {finding.message for finding in decision.findings}
        others = (reason for reason in decision.reasons if reason not in quoting)
        codes = ", ".join(sorted(decision.codes))
        outcome.decision = with_reasons(decision, f"{codes} ({withheld})", *others)
    return outcome.refusal


def _values(value: object) -> Iterator[object]:
    """Each text and number within, spelt so that "600", 600 and 600.0 are one."""
    if isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _values(member)
    elif value is not None and not isinstance(value, bool):
        try:
            number = Decimal(str(value))
        except InvalidOperation:
            number = Decimal("NaN")
        yield number if number.is_finite() else str(value)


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
    args = {**args, **made}
    one, other = (model.model_validate(deepcopy(args)) for _ in range(2))
    return dict(_pinned(args, one, other))


def _pinned(given: Any, one: Any, other: Any) -> Any:
    """`given` with the defaults on which two readings differ. A tool may ask which were unset."""
    if one == other or type(one) is not type(other):
        return given
    if isinstance(given, list) and isinstance(one, list | tuple) and len(given) == len(one):
        return list(map(_pinned, given, one, other))
    if not isinstance(given, dict):
        return given
    if not isinstance(one, Mapping):
        one, other = _fields(one, given), _fields(other, given)
    return given | {
        key: _pinned(given[key], value, other[key]) if key in given else value
        for key, value in one.items()
        if key in other and value != other[key]
    }


def _fields(record: Any, given: Values) -> dict[str, Any]:
    """Of a pydantic model or a dataclass, under the keys by which a call gives them."""
    if is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in fields(record)}
    return {
        name if name in given else field.alias or name: getattr(record, name)
        for name, field in getattr(type(record), "model_fields", {}).items()
    }
