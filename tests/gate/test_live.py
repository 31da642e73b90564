import threading

import pytest
import rdflib

from capgate_kg import Gate, PolicyError
from capgate_kg.gate import loosening
from capgate_kg.gate.live import LiveGate
from tests.support import write_policy
from tests.support.stores import oxigraph

GRANTS = """
ex:bot a cg:Agent ; cg:hasCapability ex:All .
ex:All a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" ; cg:budget ex:Calls .
ex:Calls a cg:Budget ; cg:maxCalls 1 .
"""


def forbidding(name):
    return f'{GRANTS} ex:Never a cg:Prohibition ; cg:forbids "{name}" .'


@pytest.fixture
def said():
    return []


@pytest.fixture
def live(tmp_path, said):
    path = write_policy(tmp_path, forbidding("wipe"))
    return LiveGate([path], interval=0.01, stillness=0, report=said.append)


@pytest.fixture
def patient(tmp_path, said, monkeypatch):
    """A live gate with the default wait, and a clock that moves only when `now` is changed."""
    gate = LiveGate([write_policy(tmp_path, forbidding("wipe"))], report=said.append)
    gate.now = 0
    monkeypatch.setattr("capgate_kg.gate.live.monotonic", lambda: gate.now)
    return gate


def polls(live, times=3):
    return [live.poll() for _ in range(times)]


def test_an_edit_is_loaded_once_two_looks_agree_and_spending_is_kept(live, tmp_path):
    old = live.current
    assert old.admit("bot", "read")
    write_policy(tmp_path, forbidding("burn"))
    assert polls(live) == [False, True, False]
    assert live.current.authorize("bot", "wipe").codes == {"over-budget"}
    assert live.current.ledger is old.ledger
    assert old.authorize("bot", "wipe").verdict == "deny"


def test_a_half_written_file_is_never_in_force(live, tmp_path, said):
    for turtle in (GRANTS, "ex:bot a", forbidding("wipe"), GRANTS, forbidding("wipe")):
        write_policy(tmp_path, turtle)
        live.poll()
        assert live.current.authorize("bot", "wipe").verdict == "deny"
    assert said == []


def test_a_tightening_does_not_wait(patient, tmp_path):
    write_policy(tmp_path, forbidding("wipe") + 'ex:Never cg:forbids "burn" .')
    assert polls(patient) == [False, True, False]
    assert patient.current.authorize("bot", "burn").verdict == "deny"


def test_a_loosening_waits_for_stillness_and_says_what_was_lost(patient, tmp_path, said):
    write_policy(tmp_path, GRANTS)
    assert not any(polls(patient))
    patient.now = 4
    write_policy(tmp_path, GRANTS + "# Still at work.")
    assert not any(polls(patient))
    patient.now = 8
    assert not any(polls(patient))
    patient.now = 9
    assert polls(patient) == [True, False, False]
    assert patient.current.authorize("bot", "wipe")
    assert all(word in said[-1] for word in ("may allow more", "bot", "Never"))


def test_an_edit_that_also_loosens_tightens_at_once(patient, tmp_path):
    def verdicts():
        return [patient.current.admit("bot", name).verdict for name in ("wipe", "burn")]

    write_policy(tmp_path, forbidding("burn"))
    polls(patient)
    assert verdicts() == ["deny", "deny"]
    gate = patient.current
    denied = gate.authorize("bot", "burn")
    assert gate.report(denied)["policy"] != gate.policy.digest
    patient.now = 5
    polls(patient)
    assert verdicts() == ["allow", "deny"]


def test_a_loosening_that_is_undone_is_never_in_force(patient, tmp_path):
    first = patient.current
    for patient.now, turtle in enumerate((GRANTS, forbidding("wipe"))):
        write_policy(tmp_path, turtle)
        polls(patient)
    patient.now = 100
    assert not any(polls(patient))
    assert patient.current is first


@pytest.mark.parametrize("bound", ["MAX_BYTES", "MAX_SECONDS"])
def test_an_edit_too_large_to_compare_waits(patient, tmp_path, said, monkeypatch, bound):
    monkeypatch.setattr(loosening, bound, -1)
    write_policy(tmp_path, forbidding("burn"))
    assert not any(polls(patient))
    patient.now = 5
    assert patient.poll()
    assert 'Never> no longer forbids "wipe"' in said[-1]


def test_each_failure_is_told_once_and_the_last_good_policy_stays(live, tmp_path, said):
    good = live.current
    path = write_policy(tmp_path, GRANTS + "ex:bot cg:limt 5 .")
    assert not any(polls(live, 5))
    assert "cg:limt" in live.status()["error"]
    path.unlink()
    assert not any(polls(live, 5))
    assert ["POLICY NOT RELOADED" in words for words in said] == [True, True]
    write_policy(tmp_path, forbidding("wipe"))
    polls(live)
    assert live.current is good
    assert live.status() == {
        "policy": good.policy.digest,
        "error": None,
        "reloads": 0,
        "failures": 2,
    }


def test_the_watcher_reloads_by_itself(live, tmp_path):
    reloaded = threading.Event()
    live.on_reload = lambda gate: reloaded.set()
    with live:
        write_policy(tmp_path, forbidding("burn"))
        assert reloaded.wait(60)
    assert live.current.authorize("bot", "burn").verdict == "deny"


def test_a_folder_is_followed_from_any_working_directory(tmp_path, monkeypatch, said):
    write_policy(tmp_path, GRANTS)
    monkeypatch.chdir(tmp_path)
    live = LiveGate(["."], report=said.append)
    monkeypatch.chdir(tmp_path.parent)
    write_policy(tmp_path, 'ex:Never a cg:Prohibition ; cg:forbids "wipe" .', "more.ttl")
    assert any(polls(live))
    assert live.current.authorize("bot", "wipe").verdict == "deny"


def test_a_graph_is_read_once(tmp_path):
    graph = rdflib.Graph().parse(write_policy(tmp_path, GRANTS))
    live = LiveGate([graph])
    graph.remove((None, None, None))
    assert (any(polls(live)), live.error) == (False, None)


def test_a_policy_that_is_broken_at_the_start_is_an_error(tmp_path):
    with pytest.raises(PolicyError):
        LiveGate([write_policy(tmp_path, "ex:bot a")])


def test_a_store_is_followed_and_its_loss_keeps_the_last_good_policy(tmp_path, said):
    with oxigraph() as store:
        Gate.load(write_policy(tmp_path, forbidding("wipe"))).push(store.url)
        live = LiveGate([store.url], stillness=0, report=said.append)
        assert not any(polls(live))
        Gate.load(write_policy(tmp_path, forbidding("burn"))).push(store.url)
        assert polls(live) == [False, True, False]
    assert not any(polls(live))
    assert live.status()["failures"] == 1
    assert live.current.authorize("bot", "burn").verdict == "deny"
