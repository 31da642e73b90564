"""One approver's calls among many, most of which they cannot answer."""

import pytest

from benchmarks.growth import Company
from capgate_kg.ledger import waiting


@pytest.mark.parametrize("shape", ["roles", "owners", "same team", "graph limits"])
@pytest.mark.parametrize("most_names", [0, 900])
def test_an_approvers_pages_hold_just_the_calls_that_name_them(
    tmp_path, monkeypatch, shape, most_names
):
    monkeypatch.setattr(waiting, "_ROWS_AT_ONCE", 3)
    monkeypatch.setattr(waiting, "_MOST_NAMES", most_names)
    company = Company(tmp_path, shape, humans=24, agents=2, tools=4)
    company.hold(45)
    gate = company.gate
    everything = gate.requests()
    for name in ("human0", "human13"):
        theirs = [it["id"] for it in everything if name in [a["name"] for a in it["approvers"]]]
        assert 1 < len(theirs) < len(everything)
        assert [it["id"] for it in gate.requests(name)] == theirs
        assert [it["id"] for it in gate.requests(name, limit=1, after=theirs[0])] == theirs[1:2]
