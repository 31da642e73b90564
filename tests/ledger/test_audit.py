import json
from hashlib import sha256

import pytest
import rdflib

from capgate_kg import Gate, LedgerError, RequestError
from capgate_kg.ledger import audit, verification
from capgate_kg.ledger.digests import digest_of
from tests.ledger.support import DESK, HOUR, approved, refund, run_sql


@pytest.fixture
def busy(gate, clocks):
    """Admit, admit, approval, admit, and an hour later admit, rejection, release."""
    first = refund(gate, 10)
    approved(gate)
    refund(gate, 600)
    clocks.wait(HOUR)
    gate.reject(refund(gate, 700, "peer").id, "chief", 'say "no"\n\ud800')
    gate.release(first.id)
    return gate


def numbers(entries):
    return [entry["seq"] for entry in entries]


@pytest.mark.parametrize("page", [2, 500])
def test_filters_and_paging(busy, monkeypatch, page):
    monkeypatch.setattr(audit, "_PAGE", page)
    monkeypatch.setattr(verification, "_PAGE", page)
    monkeypatch.setattr(audit, "_SPAN", page + 1)
    log = busy.audit(newest_first=False)
    assert [each["event"] for each in log] == [
        "admit",
        "admit",
        "approval",
        "admit",
        "admit",
        "rejection",
        "release",
    ]
    assert {each["policy"] for each in log} == {busy.policy.digest}
    for filters, expected in (
        ({"limit": 3}, [7, 6, 5]),
        ({"before": 5, "limit": 3}, [4, 3, 2]),
        ({"after": 5, "newest_first": False}, [6, 7]),
        ({"id": log[1]["id"]}, [4, 3, 2]),
        ({"agent": "peer"}, [6, 5]),
        ({"agent": "PEER"}, []),
        ({"agent": "p%"}, []),
        ({"decision": "allow", "capability": "refund"}, [4, 1]),
        ({"approver": "lead", "event": "approval"}, [3]),
        ({"since": "2030-01-01T02:00:00+01:00"}, [7, 6, 5]),
        ({"since": "2030-01-01", "until": "2030-01-01T01:00:00Z"}, [4, 3, 2, 1]),
        ({"since": "2030-01-01", "until": "2030-01-01"}, [7, 6, 5, 4, 3, 2, 1]),
        ({"until": "2029-12-31"}, []),
    ):
        assert numbers(busy.audit(**filters)) == expected, filters
        if filters.keys().isdisjoint(("limit", "after")):
            assert audit.count(busy.ledger, **filters) == len(expected), filters
    assert busy.audit_verify()["ok"]
    for filters in ({"event": "aproval"}, {"since": "today"}, {"colour": "red"}):
        with pytest.raises(RequestError):
            busy.audit_export(**filters)


def forged(location, seq, old, new):
    """An edit whose author has also put the entry's own hash right."""
    ((body,),) = run_sql(location, f"SELECT body FROM capgate_audit WHERE seq = {seq}")
    body = body.replace(old, new)
    digest = sha256(body.encode()).hexdigest()
    return f"UPDATE capgate_audit SET body = '{body}', hash = '{digest}' WHERE seq = {seq}"


TAMPERINGS = {
    "entry 2 was edited": lambda _: [
        "UPDATE capgate_audit SET body = replace(body, '600', '60') WHERE seq = 2"
    ],
    "entry 3 does not follow": lambda at: [forged(at, 2, '"600"', '"60"')],
    "entry 7 is not the one": lambda at: [forged(at, 7, '"10"', '"1"')],
    "entry 1 is missing": lambda _: ["DELETE FROM capgate_audit WHERE seq = 1"],
    "entry 4 is missing": lambda _: ["DELETE FROM capgate_audit WHERE seq = 4"],
    "entry 7 is missing": lambda _: ["DELETE FROM capgate_audit WHERE seq = 7"],
    "entry 4 does not follow": lambda _: [
        f"UPDATE capgate_audit SET seq = {new} WHERE seq = {old}"
        for old, new in ((4, 99), (5, 4), (99, 5))
    ],
    "entry 9 lies outside": lambda _: [
        "INSERT INTO capgate_audit (seq, body, hash) VALUES (9, '{}', '')"
    ],
    "an entry was added among 1 to 7": lambda _: [
        "ALTER TABLE capgate_audit RENAME TO kept",
        "CREATE TABLE capgate_audit AS SELECT * FROM kept",
        "INSERT INTO capgate_audit (seq, body, hash) VALUES (2, '{}', '')",
    ],
    "entry 5 was edited: it is filed": lambda _: [
        "UPDATE capgate_audit SET agent = NULL WHERE seq = 5"
    ],
    "the details of entry 2 were edited": lambda _: [
        "UPDATE capgate_details SET body = replace(body, '600', '60')"
    ],
}


@pytest.mark.parametrize("problem", TAMPERINGS)
def test_verify_finds_tampering(busy, location, problem):
    run_sql(location, *TAMPERINGS[problem](location))
    result = busy.audit_verify()
    assert not result["ok"]
    assert result["problem"].startswith(problem)


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM capgate_charged",
        "DELETE FROM capgate_charged WHERE calls = 2",
        "UPDATE capgate_charged SET total = '10' WHERE calls = 2",
        "UPDATE capgate_charged SET at = at - 1 WHERE calls = 1",
        "INSERT INTO capgate_charged SELECT pot, at * 2, '10', 1 FROM capgate_released",
        "INSERT INTO capgate_charged VALUES ('other', 1, '0', 1)",
        "UPDATE capgate_returned SET total = '610'",
        "INSERT INTO capgate_returned SELECT pot, 2, '10', 1 FROM capgate_released",
        "INSERT INTO capgate_released SELECT pot, at FROM capgate_charged WHERE calls = 2",
        "DELETE FROM capgate_releases",
    ],
)
def test_verify_finds_spending_that_differs_from_the_log(busy, location, edit):
    run_sql(location, edit)
    assert busy.audit_verify()["problem"].endswith("does not match the log")


def test_what_is_written_during_a_check_is_no_fault(busy, make_gate, monkeypatch):
    other, reading, calls = make_gate(), busy.ledger.inspecting, []

    def write_then_read():
        calls.append(refund(other, "0.25", "bot" if len(calls) % 2 else "peer"))
        if len(calls) in (3, 4):
            other.release(calls[4 - len(calls)].id)
        return reading()

    monkeypatch.setattr(verification, "_PAGE", 3)
    monkeypatch.setattr(busy.ledger, "inspecting", write_then_read)
    assert busy.audit_verify()["ok"]
    assert len(calls) > 4
    assert other.audit_verify()["ok"]


def test_a_head_kept_elsewhere_finds_a_cut_tail(busy, location):
    busy.admit("bot", "other")
    head = busy.audit_head()["head"]
    busy.admit("bot", "other")
    assert busy.audit_verify(head)["ok"]
    run_sql(
        location,
        "DELETE FROM capgate_audit WHERE seq > 7",
        "DELETE FROM capgate_details WHERE seq > 7",
        "UPDATE capgate_head SET seq = 7, hash = (SELECT hash FROM capgate_audit WHERE seq = 7)",
    )
    assert "backwards" in busy.audit_verify()["problem"]
    busy.ledger.accept_restore()
    assert busy.audit_verify()["ok"]
    assert "cut" in busy.audit_verify(head)["problem"]
    with pytest.raises(RequestError):
        busy.audit_verify("")


def test_a_ledger_that_is_not_there_does_not_verify(gate):
    with pytest.raises(LedgerError, match="does not exist"):
        gate.audit_verify()


def test_a_shifted_boundary_changes_the_hash(gate, location):
    gate.admit("a|b", "c")
    run_sql(
        location,
        """UPDATE capgate_audit SET body = replace(
            body, '"a|b","capability":"c"', '"a","capability":"b|c"')""",
    )
    assert gate.audit()[0]["agent"] == "a"
    assert not gate.audit_verify()["ok"]
    alike = (
        ["ab", "c"],
        ["a", "bc"],
        [["ab"], "c"],
        {"ab": "c"},
        {"a": "bc"},
        ["abs1:c"],
        [1, 0],
        [10],
    )
    assert len(set(map(digest_of, alike))) == len(alike)


def test_the_export_can_be_checked_with_no_more_than_sha256(busy):
    previous = "0" * 64
    for line in busy.audit_export():
        entry = json.loads(line)
        assert entry["previous"] == previous
        previous = entry.pop("hash")
        assert sha256(json.dumps(entry, separators=(",", ":")).encode()).hexdigest() == previous
    assert previous == busy.audit_head()["head"]


def test_turtle_joins_with_the_authority_graph(busy, tmp_path):
    graph = rdflib.Graph().parse(data="".join(busy.audit_export("turtle")), format="turtle")
    graph.parse(tmp_path / "policy.ttl")
    rows = graph.query("""
        SELECT ?limit ?amount ?level WHERE {
            ?held audit:id ?id ; audit:amount ?amount ;
                audit:finding [ audit:code "over-limit" ; audit:rule/cg:limit ?limit ] .
            [] a prov:Activity ; audit:id ?id ; audit:event "approval" ;
                prov:wasAssociatedWith/cg:grantedLevel ?level }""")
    assert [tuple(map(str, row)) for row in rows] == [
        ("500", "600", "https://w3id.org/capgate#User")
    ]


def test_turtle_loads_beside_its_policy(busy, tmp_path):
    busy.admit("bot", "pay", 1, unit="USD", acting_for="chief")
    (log := tmp_path / "log.ttl").write_text("".join(busy.audit_export("turtle")), encoding="utf-8")
    gate = Gate.load(tmp_path / "policy.ttl", log, ledger=busy.ledger)
    assert gate.authorize("bot", "pay", 1)


def test_the_log_keeps_only_what_the_policy_read(make_gate):
    gate = make_gate(
        DESK
        + """ex:refund cg:check [ cg:count "$.args.items[*]" ; cg:atMost 1 ] ,
            [ cg:value "$.args.to" ; cg:oneOf "ann" ] ,
            [ cg:value "$.args.note" ; cg:like "a*" ] ."""
    )
    secret = {"key": "SECRET"}
    facts = {"risk": 9, "session": "SECRET"}
    held = refund(
        gate, secret, facts=facts, items=[secret] * 500, to=secret, note="b" * 10**6, token="SECRET"
    )
    gate.reject(held.id, "chief")
    log = "".join(gate.audit_export())
    assert "SECRET" not in log + json.dumps(gate.request(held.id))
    assert len(log) < 4000
    values = gate.audit(event="admit")[0]["values"]
    assert (values["$.facts.risk"], values["$.args.to"]) == (["9"], ["(an object)"])


def test_a_digest_cannot_be_matched_without_the_ledger(gate, gate_at, tmp_path):
    other = gate_at(tmp_path / "other.db")
    for each in (gate, gate, other):
        refund(each, 1, pin="1234")
    assert len({entry["call"] for entry in gate.audit()}) == 1
    assert gate.audit()[0]["call"] != other.audit()[0]["call"]
