import pytest

from capgate_kg.decision.budgets import UNSPENT, Pot, pot_of
from capgate_kg.decision.request import Request
from capgate_kg.rules import Budget
from capgate_kg.syntax.paths import parse_path

PER_CUSTOMER = Budget("urn:b", "b", 10, None, None, None, False, parse_path("$.args.customer"))


@pytest.mark.parametrize(
    ("spelling", "key"),
    [
        *((each, "josé") for each in ("Jos\u00e9", " JOSE\u0301", "Jo\u200bs\u00e9")),
        *((each, "13") for each in ("\uff11\uff13", "\u0661\u0663", 13.0)),
        *((each, "kim lee") for each in ("Kim  Lee", "Kim\u2800Lee")),
        ("C\u201317", "c-17"),
    ],
)
def test_spellings_of_one_value_share_a_pot(spelling, key):
    request = Request("bot", "refund", args={"customer": spelling})
    assert pot_of(PER_CUSTOMER, "bot", request).key == key


def test_books_with_no_ledger_hold_nothing():
    assert UNSPENT.usage(PER_CUSTOMER, Pot("urn:b", "bot", "kim"), 0) == (0, 0)
