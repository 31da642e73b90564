"""The log over HTTP: its total, its downloads, and the arguments that a policy keeps in it."""

import csv
import io
import json

import pytest

from capgate_kg import Gate, PolicyError
from tests.service.support import hold, refund, refused
from tests.support import write_policy

DESK = """
ex:bot a cg:Agent ; cg:hasCapability ex:refund .
ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:keepInLog %s .
"""


def test_the_total_and_the_downloads_follow_the_filters(service, host, lead, monkeypatch):
    monkeypatch.setattr("capgate_kg.service.routes.audit._ENTRIES_AT_ONCE", 2)
    for amount in range(1, 6):
        host.post("/v1/admit", json=refund(amount))
    hold(host)
    page = lead.get("/v1/audit?decision=allow&limit=2&before=4&total=true").json()
    assert (len(page["entries"]), page["total"]) == (2, 5)
    lines = lead.get("/v1/audit/export?decision=allow").text
    assert lines == "".join(service.live.current.audit_export(decision="allow"))
    assert [json.loads(line)["amount"] for line in lines.splitlines()] == list("12345")
    assert refused(lead.get("/v1/audit/export?since=today")) == (400, "bad-request")


def test_a_spreadsheet_finds_no_formula(host, lead):
    shown = {
        "=1+1": "'=1+1",
        " @SUM(1)": "' @SUM(1)",
        "-2": "'-2",
        "\t=1": "\\t=1",
        "a\r\n+1": "a\\r\\n+1",
        'a;"=1;b': "a;'\"=1;b",
        'Zoë, "Z"': 'Zoë, "Z"',
    }
    for name in shown:
        host.post("/v1/admit", json={"agent": name, "capability": name})
    content = lead.get("/v1/audit/export?format=csv").content
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))
    assert [row["capability"] for row in rows] == list(shown.values())
    assert [row["seq"] for row in rows] == list("1234567")


def test_named_arguments_are_kept_masked_and_erasable(tmp_path):
    paths = '"$.args.order", "$.args.items[*].sku", "$.args.password", "$.args.absent"'
    gate = Gate.load(write_policy(tmp_path, DESK % paths), ledger=tmp_path / "ledger.db")
    args = {"order": "A-1042", "items": [{"sku": 7}], "password": "hunter2", "note": "private"}
    assert gate.admit("bot", "refund", args=args)
    assert gate.audit()[0]["values"] == {
        "$.args.items[*].sku": ["7"],
        "$.args.order": ['"A-1042"'],
        "$.args.password": ['"[masked]"'],
    }
    assert "A-1042" in "".join(gate.audit_export("csv"))
    assert "A-1042" not in "".join(gate.audit_export("jsonl"))
    assert gate.what_can("bot")["capabilities"][0]["status"] == "allowed"
    gate.ledger.erase(agent="bot")
    assert "A-1042" not in "".join(gate.audit_export("csv"))
    assert gate.audit_verify()["ok"]


@pytest.mark.parametrize("path", ['"order"', '"$.facts.tier"', '"$.args"', '"$.args..a"', "5"])
def test_only_the_path_of_an_argument_can_be_kept(tmp_path, path):
    with pytest.raises(PolicyError, match="keepInLog"):
        Gate.load(write_policy(tmp_path, DESK % path))
