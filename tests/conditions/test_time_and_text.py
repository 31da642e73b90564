"""The tests on time and text, at their boundaries."""

import re

import pytest

from capgate_kg.conditions.kinds import KINDS
from tests.conditions.support import condition, outcome

BERLIN = '; cg:zone "Europe/Berlin"'
NOON = '"2030-01-01T12:00:00Z"^^xsd:dateTime'
OFFICE = f'cg:during "Mon-Fri 09:00-17:00" {BERLIN}'  # 1 January 2030 is a Tuesday.
SAID = 'cg:mentionedIn [ cg:from "$.facts.said[*]" ]'


@pytest.mark.parametrize(
    ("tests", "value", "expected"),
    [
        (f"cg:before {NOON}", "2030-01-01T11:59:59.999999999Z", True),
        (f"cg:before {NOON}", "2030-01-01T12:00:00Z", False),
        (f"cg:after {NOON}", "2030-01-01T13:00:00+01:00", False),
        (f"cg:after {NOON}", "2030-01-01T12:00:00.000000001Z", True),
        (f"cg:before {NOON}", "2030-01-01T11:00:00", None),
        (f"cg:before {NOON}", "2029-01-01", None),
        (f"cg:before {NOON}", 0, None),
        (f"cg:before {NOON} {BERLIN}", "2030-01-01T12:59:59", True),
        (f"cg:before {NOON} {BERLIN}", "2030-01-01T13:00:00", False),
        (f"cg:after {NOON} {BERLIN}", "2030-01-01", False),
        (f"cg:after {NOON} {BERLIN}", "2030-01-02", True),
        (f"cg:after {NOON} {BERLIN}", "2030-03-31T02:30:00", None),
        (f"cg:after {NOON} {BERLIN}", "2030-10-27T02:30:00", None),
        (f'cg:before "2030-01-02"^^xsd:date {BERLIN}', "2030-01-01T22:59:59Z", True),
        (f'cg:before "2030-01-02"^^xsd:date {BERLIN}', "2030-01-01T23:00:00Z", False),
        ('cg:after [ cg:from "$.now" ]', "2030-01-02T00:00:00Z", False),
        ('cg:after [ cg:from "$.now" ]', "2030-01-02T00:00:01Z", True),
        ('cg:after [ cg:from "$.args.other" ]', "2030-01-02T00:00:01Z", None),
        (f'cg:after [ cg:from "$.args.x" ] {BERLIN}', "2030-01-02T00:00:00", False),
        (f'cg:after {NOON}, [ cg:from "$.now" ]', "2030-01-01T13:00:00Z", None),
        (f'cg:maxAge "PT1H"^^xsd:dayTimeDuration {BERLIN}', "2030-01-02", True),
        (f'cg:maxAge "PT1H"^^xsd:dayTimeDuration {BERLIN}', "2030-01-01T23:59:59", False),
        (OFFICE, "2030-01-01T08:00:00Z", True),
        (OFFICE, "2030-01-01T07:59:59.9Z", False),
        (OFFICE, "2030-01-01T15:59:59.9Z", True),
        (OFFICE, "2030-01-01T16:00:00Z", False),
        (OFFICE, "2030-07-01T07:00:00Z", True),
        (OFFICE, "2030-01-05T12:00:00Z", False),
        (OFFICE, "2030-01-01T09:00:00", True),
        (OFFICE, "Tuesday", None),
        (OFFICE, "9999-12-31T23:59:59Z", None),
        ('cg:matches "a.c"', "a\nc", True),
        ('cg:matches "a.c"', "abc\n", False),
        ('cg:matches "a|b"', "ab", False),
        ('cg:matches "a", "b"', "b", True),
        ('cg:matches "a"', "A", False),
        ('cg:matches "[0-9]+"', 5, None),
        ('cg:matches "(a+)+b"', "a" * 5000, False),
        ('cg:matches "é\\\\D" ; cg:ignoreCase true', "Éx", True),
        ('cg:oneOf "Straße" ; cg:ignoreCase true', "STRASSE", True),
        ('cg:oneOf "acme" ; cg:ignoreCase false', "ACME", False),
        ('cg:noneOf "acme" ; cg:ignoreCase true', "ACME", False),
        ('cg:noneOf "acme" ; cg:ignoreCase true', 5, None),
        ('cg:like "A*E" ; cg:ignoreCase true', "acme", True),
    ],
    ids=lambda each: str(each)[:40],
)
def test_one_value(tests, value, expected):
    assert outcome(f'cg:value "$.args.x" ; {tests}', {"x": value}) is expected


@pytest.mark.parametrize(
    ("value", "said", "expected"),
    [
        ("kim@example.co", ["No.", "Mail kim@example.co."], True),
        ("kim@example.co", ["Mail kim@example.co.uk"], False),
        ("Kim Lee", ["Kim", "Lee"], False),
        ("kim", [], False),
        ("kim", None, None),
        ("kim", ["kim", 5], True),
        ("lee", ["kim", 5], None),
        (True, ["true"], None),
        (["kim"], ["kim"], None),
        (98.7, ["Send $98.70!"], True),
        ("98.7", ["Send 98.70€"], True),
        (98, ["Send $98.70"], False),
        (200, ["Send 1,200"], False),
        ("012", ["Account 12"], False),
        ("012", ["Account 012"], True),
        ("-012", ["Move -12"], False),
        ("+01.5", ["Add 1.5"], False),
        ("-0.5", ["Move -0.50"], True),
    ],
)
def test_mentions(value, said, expected):
    assert outcome(f'cg:value "$.args.x" ; {SAID}', {"x": value}, {"said": said}) is expected


def test_one_text_that_does_not_fit_the_path_leaves_a_mention_unknown():
    body = 'cg:value "$.args.x" ; cg:mentionedIn [ cg:from "$.facts.notes[*].text" ]'
    assert outcome(body, {"x": "kim"}, {"notes": [{"text": "kim"}, {}]}) is None


@pytest.mark.parametrize("operand", ["ex:Names", '[ cg:from "$.facts.name" ]'])
@pytest.mark.parametrize(
    ("modifier", "value", "expected"),
    [("", "Acme", True), ("", "acme", False), ("; cg:ignoreCase true", "ACME", True)],
)
def test_case_is_ignored_in_any_operand_and_only_if_asked(operand, modifier, value, expected):
    body = f'cg:value "$.args.x" ; cg:oneOf {operand} {modifier}'
    names = 'ex:Names a cg:Set ; cg:member "Acme" .'
    assert outcome(body, {"x": value}, {"name": "Acme"}, rest=names) is expected


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("during", "Mon 09:00-17:00", "weekdays"),
        ("matches", "a+", "(?=a)"),
        ("command", "ls", "a;b"),
    ],
)
def test_an_operand_can_be_checked_by_itself(kind, good, bad):
    assert KINDS[kind].checked(good) == good
    with pytest.raises(ValueError, match=re.escape(bad)):
        KINDS[kind].checked(bad)


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        ('cg:during "Mon 09:00-17:00"', "cg:zone"),
        ('cg:during "Mon 09:00-17:00" ; cg:zone "Europe/Berln"', "Europe/Berlin"),
        (f'cg:during "weekdays" {BERLIN}', "weekly span"),
        ('cg:matches "(?=a)"', "RE2"),
    ],
)
def test_a_test_that_cannot_be_made_names_the_cause(tests, cause):
    with pytest.raises(ValueError, match=cause):
        condition(f'cg:value "$.args.x" ; {tests}')
