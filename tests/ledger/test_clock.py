"""The ledger's time, to the nanosecond."""

import pytest

from capgate_kg.ledger import clock
from capgate_kg.ledger.clock import Clock


@pytest.fixture
def times(monkeypatch):
    """The ledger's time after each (machine, wall, steady) reading, stored in between."""

    def run(*readings):
        stored, seen = "0 0 0 0", []
        for machine, wall, steady in readings:
            monkeypatch.setattr(clock, "_MACHINE", machine)
            monkeypatch.setattr(clock, "monotonic_ns", lambda steady=steady: steady)
            stored = str(Clock.parse(stored).advanced(wall))
            seen.append(Clock.parse(stored).now)
        return seen

    return run


def test_it_keeps_pace_and_never_repeats(times):
    assert times((1, 100, 5), (1, 100, 5), (1, 130, 6)) == [100, 101, 131]


def test_behind_the_peak_only_what_both_clocks_confirm_counts(times):
    readings = (1, 900, 5), (1, 100, 15), (1, 150, 25), (1, 170, 95), (1, 899, 96), (1, 1000, 97)
    assert times(*readings) == [900, 901, 911, 931, 932, 1000]


def test_back_at_the_peak_nothing_is_counted_twice(times):
    assert times((1, 900, 0), (1, 100, 0), (1, 900, 50), (1, 910, 60)) == [900, 901, 902, 912]


def test_a_monotonic_clock_is_compared_only_with_itself(times):
    readings = (
        (1, 900, 0),
        (1, 100, 10),
        (2, 200, 7000),
        (3, 210, 9000),
        (1, 300, 60),
        (2, 400, 7090),
    )
    assert times(*readings) == [900, 901, 902, 903, 951, 992]


def test_a_clock_is_stored_as_its_numbers():
    assert str(Clock.parse("1 2 3 4")) == "1 2 3 4 0 0"
    assert str(Clock.parse(text := "1 2 3 4 5 6,7 8 9 10,11 12 13 14")) == text


def test_the_wall_clock_at_a_later_time():
    assert Clock(now=100, wall=40, peak=90, now_at_peak=90).on_the_wall(107) == 47
