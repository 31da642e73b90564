"""The shortest way in: one agent, described by a JSON spec."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Amount
from capgate_kg.errors import RequestError
from capgate_kg.gate.gate import Gate
from capgate_kg.policy.spec import spec_document


class Agent(NamedTuple):
    """The one principal of a spec, with the gate made from that spec."""

    id: str
    gate: Gate


def agent_from_spec(spec: Mapping[str, Any]) -> Agent:
    """Turn a spec into triples and validate them. Raises PolicyError."""
    gate = Gate.load(spec_document(spec))
    (name,) = gate.authority.principal_names()
    return Agent(name, gate)


def authorize(
    agent: Agent, capability: str, amount: Amount | None = None, *, unit: str | None = None
) -> dict[str, Any]:
    """The decision, as JSON values. Read its "decision" key. Raises RequestError."""
    decision = _ask(agent, capability, amount, unit)
    return agent.gate.report(decision)


def can_do(
    agent: Agent, capability: str, amount: Amount | None = None, *, unit: str | None = None
) -> bool:
    """Whether the verdict is allow. Raises RequestError."""
    return bool(_ask(agent, capability, amount, unit))


def _ask(agent: object, capability: str, amount: Amount | None, unit: str | None) -> Decision:
    if not isinstance(agent, Agent):
        raise RequestError(f"agent must come from agent_from_spec, not be {type(agent).__name__}")
    return agent.gate.authorize(agent.id, capability, amount, unit=unit)
