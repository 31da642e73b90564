"""Every field that an admit, an answer, a release and an expiry leave behind."""

from unittest.mock import ANY

from capgate_kg.decision.request import Request
from capgate_kg.ledger.digests import call_digest, digest_of, with_facts
from capgate_kg.ledger.transaction import hash_of
from tests.ledger.support import DAY, DESK, approved, refund, run_sql

EX = "https://example.org/test#"


def log(gate):
    chain = ("at", "seq", "sealed", "previous", "hash")
    entries = gate.audit(newest_first=False)
    return [{key: each[key] for key in each if key not in chain} for each in entries]


def test_the_life_of_an_approved_call(make_gate, location):
    units = (f'ex:{name} cg:unit "USD" .' for name in ("refund", "pay", "Daily"))
    gate = make_gate(DESK + "".join(units))
    call = {"args": {"amount": 600}, "facts": {"region": "north"}, "acting_for": "chief"}
    held = gate.admit("bot", "refund", **call)
    assert gate.request(held.id)["held_at"] == "2030-01-01T00:00:00.000000Z"
    gate.approve(held.id, "lead", "fine")
    gate.admit("bot", "refund", **call)
    gate.release(held.id)

    ((salt,),) = run_sql(location, "SELECT salt FROM capgate_head")
    digest = hash_of(
        salt + digest_of([call_digest(Request("bot", "refund", **call)), f"{EX}bot", None])
    )
    subject = {
        "id": held.id,
        "agent": "bot",
        "capability": "refund",
        "acting_for": "chief",
        "amount": "600",
        "unit": "USD",
        "policy": gate.policy.digest,
        "call": with_facts(digest, digest_of({"$.facts.region": ["north"]})),
    }
    admit = {**subject, "event": "admit", "grant": f"{EX}refund", "values": ANY}
    admit["owner"] = f"{EX}bot"
    answer = {"approver": "lead", "reason": "fine"}
    charges = [
        {"budget": EX + name, "holder": holder, "amount": "600"}
        | {"pot": digest_of([EX + name, holder, ""])[:32]}
        for name, holder in (("Daily", "bot"), ("Leads", "lead"))
    ]
    asked, approval, run, release = log(gate)
    assert asked == admit | {"decision": "escalate", "status": "held", "findings": ANY}
    assert [each["code"] for each in asked["findings"]] == ["over-limit"]
    assert approval == subject | answer | {
        "event": "approval",
        "expires_at": "2030-01-01T01:00:00.000000Z",
    }
    assert run == admit | answer | {
        "decision": "allow",
        "status": "approved",
        "charges": charges,
        "clock": ANY,
    }
    assert (set(asked["values"]), set(run["values"])) == (
        {"$.args.amount"},
        {"$.args.amount", "$.facts.region"},
    )
    assert release == subject | {"event": "release", "charges": charges}


def test_an_expiry_says_what_ended_and_erases_the_arguments(gate, clocks, location):
    requests = [refund(gate, 601), approved(gate, 602), refund(gate, 603)]
    gate.reject(requests[2].id, "lead")
    allowed = refund(gate, 1)
    clocks.wait(DAY)
    gate.release(allowed.id)
    assert [(each["id"], each["was"]) for each in log(gate) if each["event"] == "expiry"] == [
        (each.id, was) for each, was in zip(requests, ("held", "approved", "rejected"), strict=True)
    ]
    statuses = [gate.request(each.id)["status"] for each in requests]
    assert statuses == ["expired", "expired", "rejected"]
    assert run_sql(location, "SELECT seq FROM capgate_arguments") == []
