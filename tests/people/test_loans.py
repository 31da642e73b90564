import time

import pytest

from capgate_kg.decision.roster import GROUP, Loan, Roster
from capgate_kg.errors import AlreadyEnded, NotAnApprover, RequestError, UnknownId
from capgate_kg.graph.lending import lent_to_all, why_void
from capgate_kg.ledger.loans import StoredLoan
from tests.conditions.support import EX
from tests.ledger.support import HOUR
from tests.people.support import TEAM, edited, lend, names, refund

LENDABLE = 'cg:grantableBy {} ; cg:maxDuration "PT8H"^^xsd:dayTimeDuration .'
LONG_AGO = '"2020-01-01T00:00:00Z"^^xsd:dateTime'


@pytest.fixture
def gate(make_gate):
    return make_gate(TEAM)


def verdicts(gate, agent="bot", name="restart"):
    step = {"agent": agent, "capability": name}
    return {
        gate.authorize(**step).verdict,
        gate.plan([step])["decision"],
        gate.admit(**step).verdict,
    }


def test_a_lent_role_ends_on_time(gate, make_gate, clocks):
    replica = make_gate(TEAM)
    assert verdicts(replica) == {"deny"}
    loan = lend(gate)
    assert (loan["expires_at"][:19], replica.grants()) == ("2030-01-01T04:00:00", [loan])
    clocks.wait(4 * HOUR - 1)
    assert verdicts(replica) == {"allow"}
    clocks.wait(1)
    assert (verdicts(replica), gate.grants()) == ({"deny"}, [])
    clocks.jump(-HOUR)
    assert verdicts(replica) == {"deny"}


def test_it_ends_by_the_real_clock_too(gate_at, location):
    gate = gate_at(location, TEAM)
    lend(gate, "ann")
    gate.grant("OnCall", "bot", 0.3, "boss", "briefly")
    gate.authorize("bot", "restart")
    time.sleep(0.3)
    assert (verdicts(gate), verdicts(gate, "ann")) == ({"deny"}, {"allow"})
    assert not gate.authorize("ann", "restart", at="2999-01-01T00:00:00Z")


def test_revoking(gate):
    loan = lend(gate)
    with pytest.raises(NotAnApprover):
        gate.revoke_grant(loan["id"], "ann")
    gate.revoke_grant(loan["id"], "boss", "done")
    assert verdicts(gate) == {"deny"}
    with pytest.raises(AlreadyEnded):
        gate.revoke_grant(loan["id"])
    with pytest.raises(UnknownId):
        gate.revoke_grant("1-00000000")
    logged = [
        (e["event"], e["agent"], e["approver"], e["reason"]) for e in gate.audit(id=loan["id"])
    ]
    assert logged == [
        ("grant-revocation", "bot", "boss", "done"),
        ("grant", "bot", "boss", "an incident"),
    ]


@pytest.mark.parametrize(
    ("loan", "error", "words"),
    [
        ({"by": "ann"}, NotAnApprover, "does not let ann lend"),
        ({"by": "aide"}, NotAnApprover, "does not let aide lend"),
        ({"to": "boss"}, NotAnApprover, "themselves"),
        ({"to": "aide"}, NotAnApprover, "acts for them"),
        ({"to": "bott"}, RequestError, "did you mean bot"),
        ({"role": "Staff"}, RequestError, "cg:grantableBy"),
        *(({"hours": n}, RequestError, "at most 8 hours") for n in (0, 8.001, float("nan"))),
    ],
)
def test_what_cannot_be_lent(gate, loan, error, words):
    with pytest.raises(error, match=words):
        lend(gate, **loan)
    assert gate.grants() == []


def test_a_lent_role_cannot_be_lent_on(make_gate):
    gate = make_gate(TEAM + "ex:Manager " + LENDABLE.format("ex:Manager"))
    lend(gate, "ann", "Manager")
    assert gate.lint() == []
    for role in ("Manager", "OnCall"):
        with pytest.raises(NotAnApprover):
            lend(gate, "bob", role, by="ann")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("cg:grantableBy ex:Manager", "cg:grantableBy ex:Staff"),
        ("PT8H", "PT1H"),
        (";\n    " + LENDABLE.format("ex:Manager"), "; cg:hasCapability ex:Merge ."),
        ("ex:boss a cg:Human", f"ex:boss a cg:Human ; cg:validUntil {LONG_AGO}"),
        ("ex:boss a cg:Human ; cg:hasRole ex:Manager", "ex:boss a cg:Human"),
        ("ex:boss a cg:Human", "ex:boss a cg:Agent"),
        ("ex:bot a cg:Agent ;", 'ex:other a cg:Agent ; cg:name "bot" ;'),
    ],
)
def test_it_counts_only_while_the_policy_permits_it(gate, make_gate, clocks, old, new):
    lend(gate)
    clocks.wait(HOUR + 1)
    later = make_gate(edited(old, new))
    assert (verdicts(later), verdicts(gate)) == ({"deny"}, {"allow"})
    assert later.grants()[0]["void"]


@pytest.mark.parametrize("end", [lambda g: g.suspend("boss"), lambda g: g.ledger.accept_restore()])
def test_a_suspended_lender_or_a_restore_ends_it(gate, end):
    lend(gate)
    end(gate)
    assert not gate.admit("bot", "restart")


@pytest.mark.parametrize("whom", ["cg:appliesTo ex:Operator", "cg:except ex:OnCall"])
def test_it_brings_prohibitions_and_spares_from_none(make_gate, whom):
    gate = make_gate(TEAM + f'ex:No a cg:Prohibition ; cg:forbids "refund" ; {whom} .')
    lend(gate)
    assert refund(gate, 1).codes == {"prohibited"}


def test_a_borrower_approves_only_while_the_loan_lasts(make_gate):
    gate = make_gate(TEAM + "ex:Staff " + LENDABLE.format("ex:Manager"))
    held, loan = refund(gate), lend(gate, "guest", "Staff")
    assert "guest" in names(gate.request(held.id)["approvers"])
    gate.approve(held.id, "guest")
    gate.approve(held.id, "ann")
    gate.revoke_grant(loan["id"], "guest")
    assert refund(gate).reason == "guest approved this call, but can no longer make it"


def test_an_approval_covers_the_facts_that_a_lent_role_reads(make_gate):
    gate = make_gate(TEAM + 'ex:restart cg:check [ cg:value "$.facts.load" ; cg:atMost 1 ] .')
    lend(gate)
    first, second = (gate.admit("bot", "restart", facts={"load": n}) for n in (2, 3))
    assert first.id != second.id


def test_the_review_tools_see_it(gate):
    remedy = gate.remedy(gate.authorize("ann", "restart"))
    assert remedy["text"].startswith(
        "lend ann role OnCall, which can be lent by holders of Manager"
    )
    assert gate.always_denied("ann", "restart")
    lend(gate, "ann")
    assert not gate.always_denied("ann", "restart")
    assert names(gate.who_can("restart")) == ["ann"]
    assert "restart" in [each["capability"] for each in gate.what_can("ann")["capabilities"]]
    assert "on loan, by: ann" in gate.lookup("restart")[0]["text"]
    route = ["ann", "OnCall", "Operator", "restart"]
    assert gate.granted_through(gate.authorize("ann", "restart")) == [route]


def test_an_admit_reads_only_the_loans_of_its_chain(gate, monkeypatch):
    for name in ("bot", "bob", "cy", "coder", "ann"):
        lend(gate, name)
    read, loan = [], StoredLoan.loan
    monkeypatch.setattr(StoredLoan, "loan", lambda it, at: read.append(it.to) or loan(it, at))
    assert gate.admit("coder", "restart", acting_for="cy")
    assert set(read) == {"coder", "ann", "cy"}
    assert gate.admit("coder", "restart", acting_for="guest").verdict == "deny"
    assert gate.admit("stranger", "restart").codes == {"unknown-agent"}


def test_a_groups_loan_counts_while_the_role_has_that_group_and_up_to_its_end(make_gate):
    authority = make_gate(TEAM + 'ex:OnCall cg:group "on-call" .').authority
    (role,), ann = authority.rules.lendable, authority.principal("ann").iri

    def counts(group, at):
        return why_void(authority, Loan(role, ann, GROUP + group, 0, 10), Roster(), at) is None

    assert [counts("on-call", 9), counts("on-call", 10), counts("sales", 9)] == [True, False, False]


def test_a_borrower_is_a_holder_of_what_was_lent_and_of_nothing_else(gate):
    lend(gate, "guest")
    lend(gate, "bot")
    holders = gate.engine.authority_at(time.time_ns(), gate.books).holders
    assert holders("restart") == ("bot", "guest")
    assert holders("restart", humans_only=True) == ("guest",)
    assert holders("merge", humans_only=True) == ("ann", "bob", "cy")


def test_a_loan_that_is_tried_out_adds_to_those_that_run(make_gate):
    gate = make_gate(TEAM + "ex:Staff " + LENDABLE.format("ex:Manager"))
    lend(gate, "guest")
    running = gate.engine.authority_at(time.time_ns(), gate.books)
    guest = lent_to_all(running, [f"{EX}Staff"]).principal("guest")
    assert guest.roles == (f"{EX}OnCall", f"{EX}Operator", f"{EX}Staff")


def test_the_route_to_a_capability_leads_through_the_role_that_has_it(make_gate):
    gate = make_gate(TEAM + "ex:OnCall cg:hasCapability ex:Small .")
    lend(gate, "ann")
    small, joint = (gate.authorize("ann", "refund", args={"amount": 1}), gate.admit("ann", "merge"))
    assert gate.granted_through(small) == [["ann", "OnCall", "Small"]]
    assert gate.granted_through(joint) == [["ann", "Staff", "Merge"]]


def test_the_record_of_a_loan_from_first_to_last(make_gate, clocks):
    named = TEAM + 'ex:OnCall cg:name "On call" .'
    gate = make_gate(named)
    loan = lend(gate, hours=8)
    times = loan.pop("granted_at"), loan.pop("expires_at")
    assert [each[11:19] for each in times] == ["00:00:00", "08:00:00"]
    assert loan == {
        "id": loan["id"],
        "role": f"{EX}OnCall",
        "name": "On call",
        "to": "bot",
        "by": "boss",
        "reason": "an incident",
        "void": None,
    }
    (shortened,) = make_gate(named.replace("PT8H", "PT2H")).grants()
    assert shortened["expires_at"][11:19] == "02:00:00"
    clocks.wait(HOUR)
    ended = gate.revoke_grant(loan["id"])
    assert (ended["name"], ended["expires_at"][11:19]) == ("On call", "01:00:00")
    assert ended["void"] == "it was revoked"
    revocation, grant = gate.audit()
    assert (grant["role"], grant["expires_at"]) == (f"{EX}OnCall", times[1])
    assert "approver" not in revocation


@pytest.mark.parametrize("reason", ["", " ", None])
def test_a_loan_needs_a_reason(gate, reason):
    with pytest.raises(RequestError, match="reason"):
        gate.grant("OnCall", "bot", HOUR, "boss", reason)


def test_a_name_that_two_roles_share_lends_neither(make_gate):
    gate = make_gate(TEAM + "<urn:other:OnCall> a cg:Role ; " + LENDABLE.format("ex:Manager"))
    with pytest.raises(RequestError, match="several roles"):
        lend(gate)


def test_another_who_may_lend_that_role_may_end_the_loan(make_gate):
    more = "ex:cy cg:hasRole ex:Manager . ex:Operator " + LENDABLE.format("ex:Staff")
    gate = make_gate(TEAM + more)
    first, second = lend(gate), lend(gate, "guest")
    gate.revoke_grant(first["id"], "cy")
    gate.suspend("cy")
    for by in ("cy", "ann"):
        with pytest.raises(NotAnApprover):
            gate.revoke_grant(second["id"], by)


def test_another_policys_loans_are_not_listed(gate, make_gate):
    lend(gate)
    assert make_gate("@prefix ex: <https://example.org/other#> ." + TEAM).grants() == []
