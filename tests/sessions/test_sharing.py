"""The session that an agent and its user share when no host names one."""

import pytest

from capgate_kg.admission.sessions.sharing import renew, renew_all
from capgate_kg.errors import LedgerError, UnknownId
from capgate_kg.ledger import Ledger
from capgate_kg.ledger.digests import digest_of
from tests.sessions.support import call


def test_its_name_comes_from_the_whole_of_both_names(gate):
    user = "k" * 70
    start = f"clerk+{user[:60]}-{digest_of(['clerk', user])[:12]}"
    assert gate.shared_session("clerk", user).startswith(start)


def test_one_that_is_active_is_not_renewed(gate):
    assert call(gate, "get_customers", gate.shared_session("clerk", "owner"))
    with pytest.raises(UnknownId, match=r"^.clerk. acting for .owner. has no .* ends one$"):
        renew(gate.ledger, "clerk", "owner")


def test_all_that_have_ended_are_renewed_and_no_other(gate):
    ended, active = (gate.shared_session("clerk", user) for user in (None, "owner"))
    assert call(gate, "get_customers", ended) and call(gate, "get_customers", active)
    gate.end_session(ended)
    assert renew_all(gate.ledger) == [gate.shared_session("clerk", None)] != [ended]
    assert gate.shared_session("clerk", "owner") == active


def test_renewing_all_ends_the_doubt_that_a_restore_leaves(gate):
    assert call(gate, "get_customers")
    gate.ledger.accept_restore()
    renew_all(gate.ledger)
    assert call(gate, "get_customers", fresh := gate.shared_session("clerk", None))
    assert gate.session(fresh)["status"] == "active"


def test_a_mistyped_ledger_is_not_made(tmp_path):
    with Ledger(tmp_path / "typo.db") as ledger, pytest.raises(LedgerError, match=r"typo\.db"):
        renew_all(ledger)
