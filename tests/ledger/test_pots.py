"""Which values at `cg:per` share a pot."""

import sys
import unicodedata

import pytest

from capgate_kg.decision.budgets import key_of
from capgate_kg.ledger import digests
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.upgrades.calls import _join_pots
from tests.ledger.support import DAY, DESK, HOUR, refund

PER = DESK + 'ex:Daily cg:per "$.args.to" .'
SPELLINGS = [
    *(f"c-{unseen}17" for unseen in "\u200b\xad\u2060\ufe0f\u034f\u3164\u202e\0\U000e0041"),
    *(f"c{dash}17" for dash in "\u2010\u2011\u2013\u2212\uff0d"),
    *("\u200b c-17\u2800", "\u0441-17", "\u0421-17", "\uff23-17", "c-\u0661\u0667"),
]


def test_spellings_that_look_alike_share_one_pot(make_gate):
    gate = make_gate(PER + "ex:Daily cg:maxCalls 1 .")
    step = {"agent": "bot", "capability": "refund"}
    plan = gate.plan([step | {"args": {"amount": 1, "to": to}} for to in ("c-17", *SPELLINGS)])
    assert [each["decision"] for each in plan["steps"]].count("allow") == 1
    assert refund(gate, 1, to="c-17")
    assert [to for to in SPELLINGS if refund(gate, 1, to=to)] == []


@pytest.mark.parametrize(
    ("one", "other"), [("1\u200b3.0", 13), ("e\u200b\u0301", "\xe9"), ("Ann \t Lee", "ann lee")]
)
def test_a_key_is_cleaned_before_it_is_read(one, other):
    assert key_of(one) == key_of(other)


def test_no_format_character_that_draws_nothing_is_left():
    drawn = ("ARABIC", "SYRIAC", "KAITHI")  # Signs that span the digits after them.
    for char in map(chr, range(sys.maxunicode + 1)):
        if unicodedata.category(char) == "Cf" and not unicodedata.name(char).startswith(drawn):
            assert key_of(f"a{char}b") == "ab"


def test_words_in_other_scripts_stay_apart_and_readable(make_gate):
    gate, names = make_gate(PER), ["\u0438\u0432\u0430\u043d", "\u0438\u043d\u043d\u0430"]
    for name in names:
        refund(gate, 1, to=name.upper())
    assert [meter["key"] for meter in gate.budgets("bot")] == names


def test_pots_that_format_1_kept_apart_are_added_up(make_gate, clocks, monkeypatch):
    long = "\u0441" * 90
    with monkeypatch.context() as old:
        old.setattr("capgate_kg.decision.budgets._plain", str)
        old.setattr("capgate_kg.ledger.spending.id_of", digests.pot_id_in_format_1)
        old.setattr(Spending, "_ids", lambda _, __, pot: (digests.pot_id_in_format_1(pot),))
        gate, calls = make_gate(PER), []
        for to in ("c-\u200b17", "c-17", "\u0441\u201317", long):
            calls.append(refund(gate, 300, to=to))
            clocks.wait(HOUR)
    with gate.ledger.writing() as transaction:
        _join_pots(transaction)
    meter = gate.budgets("bot")[0]
    assert (meter["key"], meter["spent"], meter["calls"]) == ("c-17", "900", 3)
    assert refund(gate, 101, to="c-17").findings[0].details["room_at"] == "2030-01-02T00:00:00Z"
    assert "over-budget" in refund(gate, 701, to=long).codes
    gate.release(calls[2].id)
    assert refund(gate, 400, to="c-17")
    clocks.wait(DAY - 4 * HOUR)
    assert gate.budgets("bot")[0]["spent"] == "700"
    assert gate.audit_verify()["ok"]
