"""`capgate-kg admit`."""

from collections.abc import Mapping
from typing import Any

from capgate_kg.cli import asking, options
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import wants_json
from capgate_kg.decision.admission import Admission
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import KEYS, ONLY_IN_QUESTIONS

_KEYS = tuple(key for key in KEYS if key not in ONLY_IN_QUESTIONS)


def run(
    *,
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    agent: options.Agent = None,
    capability: options.Capability = None,
    amount: options.Amount = None,
    unit: options.Unit = None,
    args: options.Args = None,
    facts: options.Facts = None,
    facts_from: options.FactsFrom = None,
    acting_for: options.ActingFor = None,
    target: options.Target = None,
    session: options.Session = None,
    batch: options.Batch = None,
    approvers: options.Approvers = False,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> int:
    """Decide a call that is about to run: charge its budgets, or hold it for approval, and log it.

    Exits 0 for allow, 3 for escalate, 4 for deny, 1 for an error and 2 for wrong usage.
    """
    given = asking.request_fields(
        agent=agent,
        capability=capability,
        amount=amount,
        unit=unit,
        args=args,
        facts=facts,
        acting_for=acting_for,
        target=target,
        session=session,
    )
    asking.check_usage(given, batch, agent_path)
    with_facts = asking.facts_adder(facts_from)

    def answer(fields: Mapping[str, Any]) -> tuple[Decision, dict[str, Any]]:
        admission = gate.admit(**with_facts(fields))
        report = gate.report(admission) if approvers or batch is None else admission.to_dict()
        if batch is None and not wants_json(format):
            report["note"] = "; ".join(filter(None, (_outcome(admission), report.get("note"))))
        return admission, report

    with load_gate(policy, ledger, agent_path, data=data) as gate:
        if batch is not None:
            return asking.answer_batch(batch, answer, format, _KEYS)
        return asking.answer_one(gate, given, answer, format)


def _outcome(admission: Admission) -> str | None:
    """What the ledger adds to the policy's checks."""
    if admission.approver is not None:
        return admission.reasons[0]
    if admission.status == "held":
        return admission.reason or "the call is held: make it again once it is approved"
    return admission.reason
