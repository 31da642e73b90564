"""Whole words and numbers in what somebody said."""

from decimal import Decimal

import pytest

from capgate_kg.syntax.mentions import has_words, numbers_in


@pytest.mark.parametrize(
    "text",
    [
        "kim",
        "to\nkim",
        '"kim"',
        "(kim)",
        "<kim>",
        "“kim”",
        "a;kim;b",
        "a,kim, b",
        "kim?!",
        "akim kim:",
    ],
)
def test_what_ends_a_word(text):
    assert has_words(text, "kim")


@pytest.mark.parametrize(
    "text", ["Kim", "akim", "kim.uk", "kim-2", "kim,2", ".kim", "a:kim", "kim/x", ""]
)
def test_what_does_not(text):
    assert not has_words(text, "kim")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Acme Ltd", True),
        ("Acme Ltd.", True),
        ("Ltd. (UK)", True),
        ("Acme  Ltd", False),
        ("me Ltd", False),
    ],
)
def test_several_words_stand_as_written(words, expected):
    assert has_words("Pay Acme Ltd. (UK) now", words) is expected


@pytest.mark.parametrize("words", ["", " ", ".", "("])
def test_what_has_no_word_is_never_mentioned(words):
    assert not has_words("so . ( it", words)


def test_numbers_are_whole_words():
    text = "$5, 6.50€. -7! 1,200.5 but not 8kg, A9, 1.2.3, 10,5, $$4, 1e3 or 3-4"
    assert list(numbers_in(text)) == [5, Decimal("6.5"), -7, Decimal("1200.5")]


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("kim, not kimberly", "kim", True),
        ("kimberly or kim or kimberly", "kim", True),
        ("x;a;ab", "a;a", False),
        ("ab c", "a", False),
        ("(a)b", "(a)", True),
        ("; ;a", "; ;a", True),
        ("a((a((a b", "((a", True),
        ("Plan X", "X", True),
        ("Run .", ".", False),
    ],
)
def test_where_words_start_and_end(text, words, expected):
    assert has_words(text, words) is expected


def test_a_sign_after_a_number_is_dropped_and_a_letter_is_not():
    assert list(numbers_in("Send 125€, not 30X")) == [125]
