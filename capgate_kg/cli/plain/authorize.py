"""`capgate-kg authorize`."""

from collections.abc import Mapping
from typing import Annotated, Any

from capgate_kg.cli import asking, options
from capgate_kg.cli.loading import load_gate
from capgate_kg.decision.decision import Decision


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
    at: options.At = None,
    session: options.Session = None,
    history: options.History = None,
    batch: options.Batch = None,
    approvers: options.Approvers = False,
    explain: Annotated[
        bool, options.Option("--explain", help="Also say what would change the verdict.")
    ] = False,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> int:
    """Ask whether a call would be allowed. Charges no budget and records nothing.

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
        at=at,
        session=session,
        history=history,
    )
    asking.check_usage(given, batch, agent_path)
    with_facts = asking.facts_adder(facts_from)

    def answer(fields: Mapping[str, Any]) -> tuple[Decision, dict[str, Any]]:
        decision = gate.authorize(**with_facts(fields))
        report = gate.report(decision) if approvers or batch is None else decision.to_dict()
        if explain:
            report["remedy"] = gate.remedy(decision)
        return decision, report

    with load_gate(policy, ledger, agent_path, data=data) as gate:
        if batch is not None:
            return asking.answer_batch(batch, answer, format)
        return asking.answer_one(gate, given, answer, format)
