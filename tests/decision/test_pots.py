import pytest

from capgate_kg.decision.budgets import pot_of
from capgate_kg.decision.request import Request
from capgate_kg.rules import Budget
from capgate_kg.syntax.paths import parse_path

PER_CUSTOMER = Budget("urn:b", "b", 10, None, None, None, False, parse_path("$.args.customer"))


@pytest.mark.parametrize(
    ("spelling", "key"),
    [("Jos\u00e9", "josé"), (" JOSE\u0301", "josé"), ("\uff11\uff13", "13"), (13.0, "13")],
)
def test_spellings_of_one_value_share_a_pot(spelling, key):
    request = Request("bot", "refund", args={"customer": spelling})
    assert pot_of(PER_CUSTOMER, "bot", request).key == key
