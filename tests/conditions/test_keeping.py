"""What is written of a value, given the paths that rules read in it."""

from decimal import Decimal

import pytest

from capgate_kg.conditions.keeping import NOT_KEPT, kept
from capgate_kg.syntax.paths import UNKNOWN


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ("private", [("name",)]),
        (None, []),
        (["private"], []),
        (UNKNOWN, [()]),
        (float("nan"), [()]),
        (Decimal("Infinity"), [()]),
    ],
)
def test_what_no_rule_can_read_is_not_kept(value, wanted):
    assert kept(value, wanted) is NOT_KEPT
