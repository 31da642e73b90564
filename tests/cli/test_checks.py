"""The checklist that a terminal shows."""

import pytest

from capgate_kg import Gate
from capgate_kg.decision.budgets import UNSPENT
from capgate_kg.decision.checks import checks_of
from capgate_kg.decision.request import Request
from capgate_kg.gate.cases import run_cases
from tests.support import CASE_FILES, data_of, write_policy


@pytest.mark.parametrize("cases", CASE_FILES, ids=lambda p: p.parent.name)
def test_the_failed_checks_are_the_faults(cases):
    for result in run_cases(Gate.load(cases.parent, data=data_of(cases.parent)), cases):
        failed = {(c.principal, c.code) for c in checks_of(result.decision) if not c.passed}
        rulings = result.decision.rulings
        assert failed == {(r.standing.name, fault[0]) for r in rulings for fault in r.faults}


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    policy = """
        ex:a a cg:Agent ; cg:hasCapability ex:pay .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 20 ; cg:unit "USD" ;
            cg:budget ex:pot ;
            cg:check [ cg:value "$.args.x" ; cg:atMost 1 ], [ cg:value "$.args.y" ; cg:atMost 1 ] .
        ex:pot a cg:Budget ; cg:limit 10 ; cg:unit "USD" .
        ex:no a cg:Prohibition ; cg:forbids "pay" ; cg:when [ cg:value "$.args.x" ; cg:oneOf 9 ] .
    """
    gate = Gate.load(write_policy(tmp_path_factory.mktemp("policy"), policy))

    def lines(amount, unit=None, **args):
        decision = gate.decide(Request("a", "pay", amount, unit, args), UNSPENT)
        return [check.name if check.passed else check.code.upper() for check in checks_of(decision)]

    return lines


def test_each_check_passes_or_fails_by_itself(lines):
    start = ["principal", "prohibition", "capability", "level"]
    assert lines(5, x=1, y=1) == [*start, "amount", "check", "check", "budget"]
    assert lines(15, x=1, y=2) == [*start, "amount", "check", "CHECK-FAILED", "OVER-BUDGET"]


def test_what_was_not_compared_is_not_shown_as_passed(lines):
    assert lines(5, x=9) == ["principal", "PROHIBITED"]
    assert lines(5, "EUR", x=1, y=1)[4:] == ["UNIT-MISMATCH", "check", "check"]
    assert lines(None, x=1, y=1)[4:] == ["AMOUNT-MISSING", "check", "check"]
