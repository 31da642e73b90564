import pytest

from capgate_kg.rules.record import Record


class Seat(Record):
    row: int
    letter: str = "A"


class Shelf(Record):
    row: int
    letter: str = "A"


def test_records_are_equal_by_their_type_and_every_field():
    assert {Seat(1), Seat(row=1, letter="A")} == {Seat(1, "A")}
    assert Seat(1) not in (Seat(2), Seat(1, "B"), Shelf(1), (1, "A"))


def test_a_copy_changes_only_what_is_named():
    seat = Seat(1, "B")
    assert (seat._replace(row=2), seat) == (Seat(2, "B"), Seat(1, "B"))
    with pytest.raises(TypeError, match="column"):
        seat._replace(column=2)
