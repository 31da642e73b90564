from decimal import Decimal, localcontext

import pytest

from capgate_kg.syntax.numbers import as_number, spell, total


@pytest.mark.parametrize(
    ("value", "exact"),
    [
        *((600, "600"), ("600", "600"), ("-0.50", "-0.5"), ("+.5", "0.5"), ("007.", "7")),
        *((0.1, "0.1"), (-2.5, "-2.5"), (1e99, "1e99"), (Decimal("1e-100"), "1e-100")),
        (10**100 - 1, "9" * 100),
    ],
)
def test_numbers_are_exact(value, exact):
    assert as_number(value) == Decimal(exact)


@pytest.mark.parametrize(
    "value",
    [
        *(True, None, [1], "", ".", "1e3", "1,000", "1_0", " 1", "1\n", "٥", "0x10", "NaN"),
        *(float("nan"), float("inf"), Decimal("sNaN"), Decimal("-Infinity"), Decimal("1e999999")),
        *(10**100, -(10**100), 1e100, 1e-101, "1" + "0" * 100, Decimal("1e-101")),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_not_numbers(value):
    assert as_number(value) is None


def test_no_sum_rounds_whatever_the_thread_context():
    with localcontext(prec=2):
        assert total([]) == 0
        assert total([2**64, 1]) == 2**64 + 1
        assert total([10**99, Decimal("1e-100")]) == Decimal(f"1{'0' * 99}.{'0' * 99}1")


def test_one_spelling():
    assert {spell(number) for number in (600, Decimal("600.0"), Decimal("6e2"))} == {"600"}
    assert spell(Decimal("-0.0")) == "0"
    assert spell(Decimal("1e-7")) == "0.0000001"
