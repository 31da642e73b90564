"""What `capgate-kg authorize` does."""

from collections.abc import Mapping, Sequence
from typing import Any

from capgate_kg.cli import asking
from capgate_kg.cli.loading import load_gate
from capgate_kg.decision.decision import Decision


def run(
    *,
    policy: Sequence[str] | None = (),
    agent_path: str | None = None,
    agent: str | None = None,
    capability: str | None = None,
    amount: str | None = None,
    unit: str | None = None,
    args: str | None = None,
    facts: str | None = None,
    acting_for: str | None = None,
    at: str | None = None,
    batch: str | None = None,
    approvers: bool = False,
    explain: bool = False,
    ledger: str | None = None,
    format: str | None = None,
) -> int:
    given = asking.request_fields(
        agent=agent,
        capability=capability,
        amount=amount,
        unit=unit,
        args=args,
        facts=facts,
        acting_for=acting_for,
        at=at,
    )
    asking.check_usage(given, batch, agent_path)
    gate = load_gate(policy, ledger, agent_path)

    def answer(fields: Mapping[str, Any]) -> tuple[Decision, dict[str, Any]]:
        decision = gate.authorize(**fields)
        report = gate.report(decision) if approvers or batch is None else decision.to_dict()
        if explain:
            report["remedy"] = gate.remedy(decision)
        return decision, report

    if batch is not None:
        return asking.answer_batch(batch, answer, format)
    return asking.answer_one(gate, given, answer, format)
