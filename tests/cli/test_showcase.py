"""`scenario` and `benchmark`."""

import json

import pytest

from capgate_kg.cli.panels.showcase import SCENARIOS
from capgate_kg.decision import fold


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_shows_all_three_verdicts(cli, name):
    code, out, _ = cli("scenario", name)
    reports = [json.loads(line) for line in out.splitlines()]
    assert (code, {report["decision"] for report in reports}) == (0, {"allow", "escalate", "deny"})
    assert all(report["approvers"] for report in reports if report["decision"] == "escalate")


def test_the_self_test_passes(cli):
    code, out, _ = cli("benchmark")
    assert (code, out.splitlines()[-1]) == (0, "10/10")


@pytest.mark.parametrize("lost", ["level-too-low", "resource-missing", "over-limit"])
def test_the_self_test_notices_a_lost_check(cli, monkeypatch, lost):
    weigh = fold.weigh

    def careless(*arguments):
        ruling = weigh(*arguments)
        ruling.faults = [fault for fault in ruling.faults if fault[0] != lost]
        ruling.verdict = "escalate" if ruling.faults else "allow"
        return ruling

    monkeypatch.setattr(fold, "weigh", careless)
    code, out, _ = cli("benchmark")
    assert code == 1
    assert "FAIL" in out
    assert "10/10" not in out
