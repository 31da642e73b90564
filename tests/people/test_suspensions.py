import json
import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from capgate_kg import Gate
from capgate_kg.bundled import ROOT
from capgate_kg.errors import AlreadyEnded, LedgerError, NotAnApprover, RequestError
from capgate_kg.ledger import Ledger
from capgate_kg.user_folders import default_path
from tests.cli.conftest import cli  # noqa: F401
from tests.ledger.support import HOUR
from tests.people.support import TEAM, approved, edited, lend, names, refund
from tests.support import write_policy
from tests.support.service import reload, running

REFUND = {"agent": "bot", "capability": "refund", "args": {"amount": 5000}}


@pytest.fixture
def gate(make_gate):
    return make_gate(TEAM)


@pytest.mark.parametrize(
    ("name", "agent", "user"), [("sub", "sub", None), ("ann", "sub", None), ("bob", "sub", "bob")]
)
def test_every_chain_that_includes_them_is_denied(gate, make_gate, name, agent, user):
    replica, step = make_gate(TEAM), {"agent": agent, "capability": "merge", "acting_for": user}
    assert replica.authorize(**step).verdict == "escalate"
    gate.suspend(name)
    for decision in (replica.authorize(**step), replica.admit(**step)):
        assert (decision.verdict, decision.codes) == ("deny", {"suspended"})
    assert replica.plan([step])["decision"] == "deny"
    assert refund(replica, 1)
    gate.resume(name)
    assert replica.authorize(**step).verdict == "escalate"


def test_it_outranks_an_approval_and_a_rejection(gate):
    held = approved(gate)
    gate.reject(refund(gate, 600).id, "ann")
    gate.suspend("bot")
    assert gate.plan([REFUND])["decision"] == "deny"
    assert refund(gate).codes == refund(gate, 600).codes == {"suspended"}
    assert gate.request(held.id)["status"] == "denied"
    gate.resume("bot")
    assert (refund(gate).status, refund(gate, 600).status) == ("held", "rejected")


def test_a_suspended_human_approves_nothing(gate):
    held = approved(gate)
    gate.suspend("ann")
    again = refund(gate)
    assert again.reason == "ann approved this call, but is suspended"
    assert names(gate.approvers(again)) == ["bob", "cy"]
    for answer in (gate.approve, gate.reject):
        with pytest.raises(NotAnApprover, match="ann is suspended"):
            answer(held.id, "ann")


def test_a_new_name_does_not_lift_it(gate, make_gate):
    gate.suspend("bot")
    renamed = make_gate(edited("ex:bot a cg:Agent ;", 'ex:bot a cg:Agent ; cg:name "fresh" ;'))
    assert renamed.admit("fresh", "refund", args={"amount": 1}).codes == {"suspended"}
    renamed.resume("fresh")
    assert gate.suspensions() == []


def test_slips_are_refused_and_repeats_are_harmless(gate):
    with pytest.raises(RequestError, match="did you mean bot"):
        gate.suspend("bott")
    assert gate.suspend("bot", "boss", "loops") == gate.suspend("bot")
    with pytest.raises(AlreadyEnded, match="did you mean bot"):
        gate.resume("bott")
    (entry,) = gate.audit(event="suspension")
    assert (entry["agent"], entry["approver"], entry["reason"]) == ("bot", "boss", "loops")
    assert gate.audit_verify()["ok"]
    assert "suspension" in "".join(gate.audit_export("turtle"))


def test_the_review_tools_see_it(gate):
    gate.suspend("bot")
    assert "bot" not in names(gate.who_can("refund", args={"amount": 1}))
    assert {each["status"] for each in gate.what_can("bot")["capabilities"]} == {"denied"}
    remedy = gate.remedy(gate.authorize("bot", "refund", args={"amount": 1}))
    assert (remedy["allows"], "resume" in remedy["text"]) == (False, True)


def test_a_ledger_that_cannot_be_read_proves_nobody_unsuspended(tmp_path):
    (tmp_path / "ledger.db").write_text("not a database" * 100)
    gate = Gate.load(write_policy(tmp_path, TEAM), ledger=tmp_path / "ledger.db")
    with gate, pytest.raises(LedgerError):
        gate.authorize("coder", "merge")


def test_it_stops_an_approved_call_on_another_replica_while_the_policy_is_broken(
    cli,  # noqa: F811
    location,
    tmp_path,
):
    policy = write_policy(tmp_path, TEAM)
    with running(policy, location) as service:
        bot = service.client("bot")
        approved(service.live.current)
        assert bot.post("/v1/authorize", json=REFUND).json()["decision"] == "escalate"
        policy.write_text(policy.read_text() + "a typo")
        assert not reload(service)
        stopped = cli("suspend", "bot", "-p", policy, "--ledger", location)
        assert (stopped.code, "does not load" in stopped.err) == (0, True)
        for route in ("/v1/authorize", "/v1/admit"):
            assert bot.post(route, json=REFUND).json()["findings"][0]["code"] == "suspended"
        assert names(json.loads(cli("suspensions", "--ledger", location).out)) == ["bot"]
        assert cli("resume", "bot", "-p", policy, "--ledger", location).code == 0
        assert bot.post("/v1/admit", json=REFUND).json()["status"] == "held"


@pytest.mark.parametrize("covers", ['"*"', '"c*"', '"*", "capgate:other"'])
def test_a_wildcard_for_tools_stops_an_agent_and_no_more(make_gate, covers):
    gate = make_gate(f"""{TEAM}
        ex:ann cg:hasCapability ex:All . ex:boss cg:hasCapability ex:All .
        ex:All a cg:Capability ; cg:covers {covers} ; cg:authorizationLevel cg:Public .""")
    gate.suspend("bot", "ann")
    for act, name, by in [
        (gate.resume, "bot", "ann"),
        (gate.suspend, "boss", "ann"),
        (gate.suspend, "ann", "boss"),  # His own capability is for agents alone.
    ]:
        with pytest.raises(NotAnApprover, match="and not just"):
            act(name, by)
    gate.resume("bot", "boss")
    assert gate.suspensions() == []


@pytest.mark.parametrize("is_overdue", [False, True])
def test_reasons_are_erased_with_their_entries(make_gate, clocks, is_overdue):
    gate = make_gate(edited("PT8H", "P60D"))
    gate.suspend("coder", reason="a private matter")
    lend(gate, hours=50 * 24)
    if is_overdue:
        clocks.wait(31 * 24 * HOUR)
        refund(gate, 1)
    else:
        assert gate.ledger.erase() == 2
    assert [each["reason"] for each in (*gate.suspensions(), *gate.grants())] == [None, None]
    assert gate.admit("coder", "merge").codes == {"suspended"}
    assert gate.admit("bot", "restart")


@pytest.mark.parametrize("is_named", [True, False])
def test_deleting_the_ledger_lifts_no_suspension(tmp_path, is_named):
    path = tmp_path / "ledger.db" if is_named else Path(default_path())
    policy, ledger = write_policy(tmp_path, TEAM), path if is_named else None
    with Gate.load(policy, ledger=ledger) as gate:
        gate.suspend("bot")
    path.unlink()
    with pytest.raises(LedgerError, match="vanished"):
        Gate.load(policy, ledger=ledger).authorize("bot", "refund", args={"amount": 1})


@contextmanager
def shut_out_of(folder):
    is_root = os.geteuid() == 0
    folder.chmod(0)
    if is_root:
        os.seteuid(65534)
    try:
        yield
    finally:
        if is_root:
            os.seteuid(0)
        folder.chmod(0o700)


@pytest.mark.parametrize("closed", [".local/share/capgate-kg", ".local", "."])
def test_a_default_ledger_that_cannot_be_seen_is_not_taken_for_none(monkeypatch, closed):
    policy = Gate.load(ROOT / "data" / "support").policy
    question = "Customer-Support-Agent", "Process-Refund", 5
    with TemporaryDirectory() as home:
        Path(home).chmod(0o755)
        monkeypatch.setenv("HOME", home)
        monkeypatch.delenv("XDG_DATA_HOME")
        with Ledger() as ledger:
            ledger.suspend(question[0])
        assert Gate(policy).authorize(*question).codes == {"suspended"}
        with shut_out_of(Path(home, closed)):
            if closed == ".":  # Another user's home, whose ledger this process could never use.
                assert "suspended" not in Gate(policy).authorize(*question).codes
            else:
                with pytest.raises(LedgerError, match="Permission denied"):
                    Gate(policy).authorize(*question)


def test_a_human_may_stop_their_own_agents_and_nobody_else(gate):
    gate.suspend("sub", "ann")
    for act, name, by in [
        (gate.resume, "sub", "ann"),
        (gate.suspend, "coder", "bob"),
        (gate.suspend, "ann", "ann"),
    ]:
        with pytest.raises(NotAnApprover, match="no capability"):
            act(name, by)
    assert names(gate.suspensions()) == ["sub"]


@pytest.mark.parametrize(
    "bar",
    [
        "",
        'ex:ann cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime .',
        'ex:No a cg:Prohibition ; cg:forbids "capgate:*" ; cg:appliesTo ex:ann .',
    ],
)
def test_but_not_one_who_is_suspended_out_of_date_or_forbidden_to(make_gate, bar):
    gate = make_gate(TEAM + bar)
    if not bar:
        gate.suspend("ann")
    with pytest.raises(NotAnApprover):
        gate.suspend("coder", "ann")


def test_an_agent_lifts_no_suspension_whatever_it_holds(make_gate):
    gate = make_gate(TEAM + "ex:aide cg:hasCapability ex:Stop .")
    gate.suspend("bot")
    for by in ("aide", "stranger"):
        with pytest.raises(NotAnApprover, match="no human of that name"):
            gate.resume("bot", by)


def test_a_rule_can_say_whom_one_may_stop_and_how_often(make_gate):
    gate = make_gate(f"""{TEAM} ex:guest cg:hasCapability ex:Hold .
        ex:Hold a cg:Capability ; cg:covers "capgate:*" ; cg:authorizationLevel cg:Public ;
            cg:when [ cg:value "$.args.name" ; cg:oneOf "cy" ] ,
                    [ cg:value "$.args.kind" ; cg:oneOf "human" ] ;
            cg:budget ex:Few . ex:Few a cg:Budget ; cg:maxCalls 1 .""")
    with pytest.raises(NotAnApprover):
        gate.suspend("bob", "guest")
    gate.suspend("cy", "guest")
    gate.resume("cy", "guest", "cleared")
    logged = gate.audit(limit=1)[0]
    assert (logged["agent"], logged["approver"], logged["reason"]) == ("cy", "guest", "cleared")
    assert gate.admit("guest", "capgate:other", args={"name": "cy", "kind": "human"})
    with pytest.raises(NotAnApprover):
        gate.suspend("cy", "guest")


def test_resuming_one_leaves_the_others_and_is_logged(gate):
    gate.suspend("bot", "boss", "loops")
    gate.suspend("coder")
    gate.resume("coder")
    (left,) = gate.suspensions()
    assert left.pop("suspended_at").startswith("2030-01-01T00:00:00")
    assert left == {"name": "bot", "by": "boss", "reason": "loops"}
    gate.ledger.resume("bot")
    assert [each["agent"] for each in gate.audit(event="resumption")] == ["bot", "coder"]
