"""What each admit, message and ending adds to a session's history."""

import pytest

from capgate_kg.admission.sessions.needs import needs_of, value_in, written
from capgate_kg.admission.sessions.reading import history_of
from capgate_kg.errors import AlreadyEnded, RequestError, UnknownId
from capgate_kg.ledger import notes
from capgate_kg.syntax.paths import EACH, MEMBER, UNKNOWN
from tests.sessions.support import KIM, NO_LEAK, PLAIN, call, may_send, stored

TOKEN = "https://me:hunter2hunter2@example.org/"


def history(gate):
    with gate.ledger.reading() as transaction:
        return history_of(gate.engine, transaction, "s")


def test_words_that_no_rule_reads_are_not_kept(make_gate, location):
    check = 'ex:send cg:check [ cg:value "$.session.id" ; cg:noneOf "unsaid" ] .'
    make_gate(PLAIN + check).tell("s", KIM)
    assert KIM not in stored(location)


def test_what_was_said_while_nobody_listened_is_one_unknown_message(gate, make_gate):
    deaf = make_gate(PLAIN)
    gate.tell("s", KIM)
    assert call(gate, "fetch") and history(gate).said == [KIM]
    assert call(deaf, "fetch") and call(deaf, "fetch")
    assert history(gate).said == [KIM, UNKNOWN]


def test_only_a_call_whose_end_a_rule_reads_is_awaited(gate):
    awaits = needs_of(gate.engine).awaits
    assert (awaits("get_order"), awaits("fetch")) == (True, False)


@pytest.mark.parametrize(("failed", "status"), [(False, "succeeded"), (True, "failed")])
def test_a_call_runs_until_it_is_recorded(gate, failed, status):
    ran = call(gate, "get_order", id="A-1")
    assert history(gate).calls[0].status == "running"
    gate.record(ran.id, failed=failed)
    assert history(gate).calls[0].status == status


def test_a_released_call_is_in_doubt_and_cannot_be_recorded(gate):
    ran = call(gate, "get_order", id="A-1")
    gate.release(ran.id)
    assert history(gate).calls[0].is_sure is False
    with pytest.raises(AlreadyEnded, match=r"was released$"):
        gate.record(ran.id)


def test_an_approved_call_is_recorded_by_the_id_that_it_was_held_under(make_gate):
    gate = make_gate(PLAIN + NO_LEAK + 'ex:G a cg:Guardrail ; cg:guards "fetch" .')
    gate.approve(call(gate, "fetch").id, "owner")
    gate.record(call(gate, "fetch").id)
    assert [each.status for each in history(gate).calls] == ["succeeded"]


def test_an_observed_call_is_recorded_too(gate, tmp_path):
    observer = gate.observe(tmp_path / "record.jsonl")
    observer.record(call(observer, "send", to=KIM).id)
    with pytest.raises(AlreadyEnded, match="already recorded"):
        gate.record(gate.audit()[0]["id"])


def test_a_call_belongs_to_its_agents_policy_though_another_has_the_same_capability(make_gate):
    ran = call(make_gate(PLAIN), "fetch")
    other = make_gate(PLAIN.replace("ex:clerk a", '<urn:other:clerk> cg:name "clerk" ; a'))
    with pytest.raises(UnknownId, match="another policy"):
        other.record(ran.id)


def test_an_ending_or_a_message_of_the_wrong_type_is_refused(gate):
    with pytest.raises(RequestError, match="must be text"):
        gate.tell("s", [KIM])
    with pytest.raises(RequestError, match="true or false"):
        gate.record(call(gate, "fetch").id, failed="no")


def test_a_call_whose_name_was_masked_leaves_every_recall_unknown(make_gate):
    gate = make_gate(PLAIN + NO_LEAK + 'ex:Read cg:covers "https:*" .')
    assert call(gate, TOKEN) and call(gate, "get_order")
    assert not may_send(gate)


def test_a_session_that_has_ended_keeps_its_name(gate):
    gate.tell("s", KIM)
    gate.end_session("s")
    assert history(gate).id == "s"


@pytest.mark.parametrize(
    ("value", "wanted", "back"),
    [
        (["kim", TOKEN], [(EACH,)], ["kim", UNKNOWN]),
        ({"to": "kim", "key": TOKEN}, [(MEMBER,)], {"to": "kim", "key": UNKNOWN}),
        ({"a": {TOKEN: 1}, "b": 2}, [("a", MEMBER), ("b",)], {"a": UNKNOWN, "b": 2}),
        ({"a": {TOKEN: 1}, "b": 2}, [("a", TOKEN), ("b",)], {"a": UNKNOWN, "b": 2}),
    ],
    ids=["item", "member", "any name", "a name"],
)
def test_a_credential_takes_only_its_own_place_with_it(value, wanted, back):
    body = written(value, wanted)
    assert (TOKEN in body, value_in(body)) == (False, back)


def test_a_call_that_joins_leaves_the_note_that_it_carries(gate):
    with notes.carrying(notes.Note("key", "body", 60)):
        assert call(gate, "fetch")
    assert notes.read(gate.ledger, "key") == {"body"}


def test_a_session_that_is_not_read_for_a_call_keeps_its_name(gate):
    assert gate.books.history(gate.engine, "s", "get_customers").id == "s"


def test_a_session_is_read_whole_if_no_call_is_named(gate):
    gate.tell("s", KIM)
    assert gate.books.history(gate.engine, "s", None).said == [KIM]
