"""What releases have given back to each pot, as a Fenwick tree over the numbers of its charges.

The row numbered `n` sums the releases of charges `n` up to `n + (n & -n)`, that one excluded. So a
release changes a few rows, whatever came after it, and a few rows sum the releases in any window.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING

from capgate_kg.ledger.database import Database, Row
from capgate_kg.syntax.numbers import Number, spell, total

if TYPE_CHECKING:
    from capgate_kg.ledger.transaction import Transaction


def rows_that_count(number: int) -> Iterator[int]:
    while number > 0:
        yield number
        number &= number - 1


def add(ledger: "Transaction | Database", pot: str, at: int, amount: Number) -> None:
    """Give back the charge that was made at one time."""
    charge = ledger.query("SELECT calls FROM capgate_charged WHERE pot = ? AND at = ?", (pot, at))
    numbers = list(rows_that_count(charge[0][0] if charge else 0))
    before = {number: Decimal(spent) for number, spent, _ in _rows(ledger, pot, numbers)}
    for number in numbers:
        ledger.execute(
            "INSERT INTO capgate_returned VALUES (?, ?, ?, 1) ON CONFLICT (pot, number) "
            "DO UPDATE SET total = excluded.total, calls = capgate_returned.calls + 1",
            (pot, number, spell(total((before.get(number, 0), amount)))),
        )


def after(transaction: "Transaction", pot: str, number: int, last: int) -> tuple[Number, int]:
    """The amount and the count that were given back of the charges after this one."""
    numbers = []
    number = max(number, 0) + 1
    while number <= last:
        numbers.append(number)
        number += number & -number
    rows = _rows(transaction, pot, numbers)
    return total([Decimal(spent) for _, spent, _ in rows]), sum(calls for _, _, calls in rows)


def _rows(ledger: "Transaction | Database", pot: str, numbers: list[int]) -> list[Row]:
    marks = ", ".join("?" * len(numbers))
    sql = f"SELECT number, total, calls FROM capgate_returned WHERE pot = ? AND number IN ({marks})"
    return ledger.query(sql, (pot, *numbers)) if numbers else []
