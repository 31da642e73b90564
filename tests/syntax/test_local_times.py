"""Dates, times with no zone, and weekly spans."""

import time

import pytest

from capgate_kg.syntax.local_times import minute_of_week, read_time, weekly_minutes, zone_named
from capgate_kg.syntax.times import parse_instant

DAY = 24 * 60


@pytest.mark.parametrize(
    ("text", "zone", "instant"),
    [
        ("2030-01-01", "Europe/Berlin", "2029-12-31T23:00:00Z"),
        ("2030-07-01T00:00:00.5", "Europe/Berlin", "2030-06-30T22:00:00.5Z"),
        ("2030-07-01T00:00:00-03:00", "Europe/Berlin", "2030-07-01T03:00:00Z"),
        ("2030-03-31T03:00:00", "Europe/Berlin", "2030-03-31T01:00:00Z"),
        ("2030-10-27T01:59:59", "Europe/Berlin", "2030-10-26T23:59:59Z"),
        ("2018-11-04", "America/Sao_Paulo", "2018-11-04T03:00:00Z"),  # It began at one o'clock.
        ("2018-11-04", "America/Havana", "2018-11-04T04:00:00Z"),  # It had two midnights.
    ],
)
def test_a_time_is_read_in_its_zone(text, zone, instant):
    assert read_time(text, zone_named(zone)) == parse_instant(instant)


@pytest.mark.parametrize(
    "value", ["2030-03-31T02:00:00", "2030-10-27T02:59:59", "2030-02-29", "20300101", "", 5, None]
)
def test_what_is_not_one_instant_is_refused(value):
    with pytest.raises(ValueError, match=r"twice or never|not an RFC 3339 time"):
        read_time(value, zone_named("Europe/Berlin"))


@pytest.mark.parametrize("name", ["localtime", "Berlin", "", "../UTC", "/etc/passwd", "Europe"])
def test_only_a_zone_is_a_zone(name):
    with pytest.raises(ValueError, match="not an IANA zone"):
        zone_named(name)


@pytest.mark.parametrize(
    ("span", "minutes"),
    [
        ("Mon 09:00-09:02", {540, 541}),
        ("Mon, Wed 23:59-24:00", {DAY - 1, 3 * DAY - 1}),
        ("Sun-Mon 00:00-00:01", {6 * DAY, 0}),
        ("Sun 23:59-00:01", {7 * DAY - 1, 0}),
        ("Tue", set(range(DAY, 2 * DAY))),
    ],
)
def test_a_span_has_its_start_and_not_its_end(span, minutes):
    assert weekly_minutes(span) == minutes


@pytest.mark.parametrize(
    "span", ["", "09:00-17:00", "Mon 09:00-09:00", "Mon 24:00-01:00", "Mon 09:60-10:00", "Mon\n"]
)
def test_a_malformed_span_is_refused(span):
    with pytest.raises(ValueError, match="not a weekly span"):
        weekly_minutes(span)


@pytest.fixture
def machine_in_tokyo():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def test_the_minute_of_the_week_is_the_zones_and_not_the_machines(machine_in_tokyo):
    berlin = zone_named("Europe/Berlin")
    wednesday = read_time("2030-01-02T09:05:00", berlin)
    assert wednesday == parse_instant("2030-01-02T08:05:00Z")
    assert minute_of_week(wednesday, berlin) == 2 * DAY + 9 * 60 + 5


def test_days_run_on_past_sunday():
    assert weekly_minutes("Sun-Tue") == weekly_minutes("Sun,Mon,Tue")
