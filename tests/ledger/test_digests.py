"""Ledgers store these digests, so each spelling is fixed for good."""

from decimal import Decimal
from hashlib import sha256

import pytest

from capgate_kg.decision.budgets import Pot
from capgate_kg.decision.request import Request
from capgate_kg.ledger.digests import call_digest, digest_of, facts_digest, pot_id, with_facts
from capgate_kg.syntax.paths import parse_path


@pytest.mark.parametrize(
    ("value", "spelling"),
    [
        ("é", b"s1:\xc3\xa9"),
        ("\ud800", b"s1:\xed\xa0\x80"),
        ([None, True, False], b"[ztf]"),
        ({"b": [], "a": {}}, b"{s1:a{}s1:b[]}"),
        ([600, 6e2, Decimal("600.0")], b"[n6e2;n6e2;n6e2;]"),
        ([-1.25, -105], b"[n-125e-2;n-105e0;]"),
        ([0, -0.0], b"[n0;n0;]"),
        ([float("nan"), float("-inf")], b"[nNaN;n-Infinity;]"),
    ],
    ids=ascii,
)
def test_spelling(value, spelling):
    assert digest_of(value) == sha256(spelling).hexdigest()


def test_a_call_is_all_but_its_facts():
    request = Request("a", "t", 5, unit="u", args={"x": 1}, facts={"y": 2}, acting_for="b")
    assert call_digest(request) == digest_of(["a", "b", "t", 5, "u", {"x": 1}])
    assert call_digest(Request("a", "t")) == digest_of(["a", None, "t", None, None, {}])


def test_only_the_facts_that_are_read_and_present_count():
    request = Request("a", "t", facts={"x": 1, "y": {"z": [{"k": 2}, 3]}, "unread": 4})

    def digest(*texts):
        return facts_digest(request, map(parse_path, texts))

    assert digest("$.facts.absent") == ""
    assert digest("$.facts.x", "$.facts.absent") == digest_of({"$.facts.x": [1]})
    misfit = "$.facts.y.z[*].k"
    assert digest(misfit) == digest_of({misfit: {"reached": [{"k": 2}, 3]}})


def test_facts_join_a_call():
    assert with_facts("call", "") == "call"
    assert with_facts("call", "facts") == sha256(b"callfacts").hexdigest()


def test_a_pot_is_known_by_its_budget_its_holder_and_how_its_key_looks():
    cyrillic = Pot("urn:b", "bot", "\u0430cme")
    assert pot_id(cyrillic) == digest_of(["urn:b", "bot", "acme"])[:32]
