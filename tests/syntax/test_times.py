import pytest

from capgate_kg.syntax.times import (
    SECOND,
    describe_duration,
    format_instant,
    parse_duration,
    parse_instant,
)


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("1970-01-01T00:00:01Z", SECOND),
        ("1970-01-01t00:00:00.000000001z", 1),
        ("1970-01-01 01:30:00.5+01:30", SECOND // 2),
        ("1969-12-31T23:59:59.25Z", -3 * SECOND // 4),
    ],
)
def test_instants(text, instant):
    assert parse_instant(text) == instant
    assert parse_instant(format_instant(instant)) == instant


@pytest.mark.parametrize(
    "text",
    [
        *("2030-01-01", "2030-01-01T00:00:00", "2030-01-01T00:00Z", "2030-02-30T00:00:00Z"),
        *("2030-01-01T00:00:00Z\n", "2030-01-01T00:00:00+24:00", "2030-01-01T00:00:00+00:60"),
        *("0001-01-01T00:00:00+01:00", "２０３０-01-01T00:00:00Z", "20300101T000000Z"),
    ],
)
def test_not_instants(text):
    assert parse_instant(text) is None


@pytest.mark.parametrize(
    ("text", "seconds", "words"),
    [
        ("P1D", 86400, "1 day"),
        ("PT120M", 7200, "2 hours"),
        ("P1DT1H1M1S", 90061, "90061 seconds"),
        ("PT0.5S", 0.5, "0.5 seconds"),
    ],
)
def test_durations(text, seconds, words):
    assert parse_duration(text) == seconds * SECOND
    assert describe_duration(parse_duration(text)) == words


@pytest.mark.parametrize("text", ["", "P", "PT", "P1DT", "P1M", "P1Y", "-PT1H", "PT1H\n", "1h"])
def test_not_durations(text):
    assert parse_duration(text) is None


@pytest.mark.parametrize("zone", ["+0100", "+01", "+01:00"])
def test_a_zone_as_other_programs_write_it(zone):
    assert parse_instant(f"2030-01-01T01:00:00{zone}") == parse_instant("2030-01-01T00:00:00+0000")
    assert parse_instant("2030-01-01T00:00:00+0000") == parse_instant("2030-01-01T00:00:00Z")
