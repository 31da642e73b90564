"""Times and numbers, against plain arithmetic."""

import calendar
import re
import struct
from fractions import Fraction
from math import isfinite

from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import as_number, spell, total
from capgate_kg.syntax.times import SECOND, format_instant, parse_duration, parse_instant
from tests.fuzz.target import as_bytes, attempt, target


@target(
    ["2030-02-28T23:59:59.25+05:30", "0001-01-01t00:00:00z", "9999-12-31 23:59:59-00:00"],
    ["00", "24", "29", "60", "99", *"Z+-.:"],
)
def instants(text):
    instant = parse_instant(text)
    if instant is None:
        return False
    year, month, day, hour, minute, second = fields = [*map(int, re.findall(r"\d+", text[:19]))]
    assert 1 <= day <= calendar.monthrange(year, month)[1]
    assert hour < 24 and minute < 60 and second < 60
    fraction, zone = re.split(r"(?=[-+Zz])", text[19:])
    offset = 0 if zone in "Zz" else int(f"{zone[0]}60") * (60 * int(zone[1:3]) + int(zone[4:]))
    assert instant == (calendar.timegm(fields) - offset + Fraction(f"0{fraction}")) * SECOND // 1
    assert parse_instant(format_instant(instant)) == instant
    return True


@target(["P1DT2H3M4.5S", "PT90M"], [*"PDTHMSY.-", "999999"])
def durations(text):
    duration = parse_duration(text)
    if duration is None:
        return False
    sizes = {"D": 86400, "H": 3600, "M": 60, "S": 1}
    parts = re.findall(r"([\d.]+)(\D)", text)
    assert parts and "M" not in text.partition("T")[0]
    assert duration == sum(Fraction(count) * sizes[unit] for count, unit in parts) * SECOND
    return True


@target(
    ["600", "-.5", "12.50e-3", "9" * 100, "0." + "0" * 99 + "1"], [*"+-.eE_", "e99", "NaN", "00"]
)
def numbers(text):
    """As text, as JSON, and as the bits of a float."""
    (bits,) = struct.unpack("d", as_bytes(text)[:8].ljust(8))
    parsed = attempt(json_text.loads, text)
    assert isfinite(bits) or as_number(bits) is None
    readings = [(text, text), (bits, repr(bits))]
    if not isinstance(parsed, str):
        readings.append((parsed, text))
    for value, written in readings:
        if (number := as_number(value)) is not None:
            exact = Fraction(written if number else written.lower().partition("e")[0])
            assert Fraction(number) == Fraction(spell(number)) == exact
            assert Fraction(total([number, 10**99, number])) == 2 * exact + 10**99
            assert as_number(spell(number)) == number
    return as_number(text) is not None or as_number(parsed) is not None
