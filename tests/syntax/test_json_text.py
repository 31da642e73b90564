from decimal import Decimal

import pytest

from capgate_kg.syntax.json_text import dumps, loads


def test_numbers_keep_every_digit():
    text = '{"a": [0.300000000000000000000000000000001, 18446744073709551617, true, "\\u00e9"]}'
    assert loads(text)["a"][0] > Decimal("0.3")
    assert dumps(loads(text)) == text


def test_bytes_may_have_a_byte_order_mark():
    assert loads('\ufeff{"é": 1}\r\n'.encode()) == {"é": 1}


def test_what_json_cannot_hold_is_written_as_text():
    assert dumps([float("nan"), Decimal("Infinity")]) == '["nan", "Infinity"]'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": {"b": 1, "\\u0062": 2}}', 'the key "b" appears twice'),
        ("[NaN]", "NaN is not a number"),
        ("-Infinity", "Infinity is not a number"),
        ("1e99999999999999999999", "out of range"),
        ('{\n"a": }', "line 2, column 6"),
        ("{} {}", "not valid JSON"),
        (b'"\xff"', "not UTF-8"),
        pytest.param("[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        loads(text)
