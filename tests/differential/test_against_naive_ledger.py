"""Several gates on one ledger agree with a naive ledger, whatever the order of their commands."""

from collections import Counter
from itertools import count

import pytest

from capgate_kg.admission.votes import Count
from capgate_kg.decision.roster import Roster
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.tentative import Tentative
from tests.differential import soak
from tests.differential.interleaving import Disagreement, editions, interleave
from tests.ledger.conftest import server  # noqa: F401

SEEDS = {"sqlite": range(6), "postgres": range(6, 9)}
STEPS = 200
OUTCOMES = {
    *(f"admit {it}" for it in ("allowed", "approved", "held", "rejected", "denied")),
    *("approve held", "approve approved", "reject rejected", "withdraw held"),
    *(f"{it} done" for it in ("release", "record", "tell", "suspend", "resume", "grant", "revoke")),
    "sign_in done",
    *(f"{it} refused" for it in ("approve", "reject", "withdraw", "release", "record", "grant")),
}


def _one_yes_is_enough(count):
    return next((quorum for yes in count.standing for quorum in yes.ways), None)


FAULTS = {
    "one yes is enough": ("sqlite", Count, "met", _one_yes_is_enough),
    "a stated amount is forgotten": ("sqlite", Count, "amount", None),
    "nobody is suspended": ("sqlite", Roster, "suspends", lambda *_: False),
    "a release gives nothing back": ("sqlite", Spending, "release", lambda *_: None),
    "reads are not checked again": ("postgres", Tentative, "_expect", lambda *_, **__: None),
}


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    return editions(range(4), tmp_path_factory.mktemp("desk"))


@pytest.fixture
def play(policies, tmp_path, request):
    """Runs every seed, each on a new ledger."""

    def on(database):
        if database == "postgres":
            locations = iter(request.getfixturevalue("server").new_schema, None)
        else:
            locations = (str(tmp_path / f"{number}.db") for number in count())
        return sum(
            (interleave(it, STEPS, policies, next(locations)) for it in SEEDS[database]), Counter()
        )

    return on


def test_they_agree_on_sqlite(play):
    assert play("sqlite").keys() >= OUTCOMES


def test_they_agree_on_postgres_where_admits_are_overtaken(play):
    seen = play("postgres")
    assert seen["overtaken"] > 30 and seen["admit approved"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found(play, monkeypatch, fault):
    database, *planted = FAULTS[fault]
    monkeypatch.setattr(*planted)
    with pytest.raises(Disagreement):
        play(database)


def test_a_soak_counts_admits_and_names_the_seed_of_a_disagreement(tmp_path, monkeypatch):
    counts, faults = soak.on_ledger(0, tmp_path, str(tmp_path / "sound.db"))
    assert counts["admits on SQLite"] > 50 and not faults
    monkeypatch.setattr(Roster, "suspends", lambda *_: False)
    (fault,) = soak.on_ledger(0, tmp_path, str(tmp_path / "faulty.db"))[1]
    assert fault.startswith("seed 0, on SQLite:")
