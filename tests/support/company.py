"""The example whose rules read a graph."""

from tests.support import DATA, read_lines, request_of

POLICY, GRAPH = DATA / "company" / "policy.ttl", DATA / "company-data.ttl"
CASES = read_lines(DATA / "company" / "cases.jsonl")


def check_cases(gate):
    for case in CASES:
        decision = gate.authorize(**request_of(case))
        assert decision.verdict == case["expect"], case
        assert sorted(decision.codes) == sorted(case.get("codes", decision.codes)), case
        names = sorted(each["name"] for each in gate.report(decision)["approvers"])
        assert names == sorted(case.get("approvers", names)), case


def restart(ask, service):
    return ask("ops-bot", "restart", args={"service": service})


def read(gate, user, document):
    return gate.authorize(
        "rag-bot", "read_document", args={"id": document}, acting_for=user
    ).verdict
