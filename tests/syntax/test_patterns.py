import random
from fnmatch import fnmatchcase

import pytest

from capgate_kg.syntax import patterns
from capgate_kg.syntax.patterns import PatternIndex, PatternSet


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("/data", "/data", True),
        ("/data", "/database", False),
        ("read", "read\n", False),
        ("read_*", "unread_x", False),
        ("read_*", "Read_x", False),
        ("*", "", True),
        ("a*b", "a\n/b", True),
        ("ab*ba", "aba", False),
        ("*ab*b", "ab", False),
        ("*aa*aa*", "aaa", False),
        ("a?[b].", "a?[b].", True),
        ("a?*", "ab", False),
    ],
)
def test_only_the_star_is_special_and_the_whole_text_must_match(pattern, text, expected):
    assert PatternSet([pattern]).matches(text) is expected
    assert PatternIndex([(pattern, 0)]).find(text) == [0] * expected


def test_agrees_with_fnmatch():
    rng = random.Random(1)

    def word(letters):
        return "".join(rng.choices(letters, k=rng.randrange(7)))

    for size in [0, 1, 2, 5, 20, 150] * 8:
        pairs = [(word("abc*"), rng.randrange(size)) for _ in range(size)]
        pairs += [(f"*{word('abc')}*", rng.randrange(size)) for _ in range(size // 2)]
        index, chosen = PatternIndex(pairs), PatternSet(pattern for pattern, _ in pairs[:size])
        order = list(dict.fromkeys(item for _, item in pairs))
        for text in (word("abc") for _ in range(30)):
            found = {item for pattern, item in pairs if fnmatchcase(text, pattern)}
            assert index.find(text) == [item for item in order if item in found]
            assert chosen.matches(text) is any(fnmatchcase(text, one) for one, _ in pairs[:size])


def test_a_megabyte_causes_no_backtracking():
    text = "a" * 2**20
    assert not PatternSet(["*a*a*a*a*b", "*a*a*a*a*b*"]).matches(text)
    assert not PatternSet(f"*{'a' * n}*a*a*b*" for n in range(1, 20)).matches(text)


@pytest.mark.parametrize("form", ["s{}:Get*", "*:s{}", "arn:*:s{}", "arn:*:s{}:*", "*:s{}:*"])
def test_few_of_many_patterns_are_tried(form, monkeypatch):
    tried = []
    compile_pattern = patterns._matcher

    def counting(pattern):
        return lambda text: tried.append(pattern) or compile_pattern(pattern)(text)

    monkeypatch.setattr(patterns, "_matcher", counting)
    index = PatternIndex((form.format(number), number) for number in range(3000))
    assert index.find(form.format(1234).replace("*", "x")) == [1234]
    assert len(tried) == 1


def test_every_ending_counts_however_many_there_are():
    patterns = PatternSet(f"*.{number}" for number in range(200))
    assert all(patterns.matches(f"file.{number}") for number in range(200))
    assert not patterns.matches("file.200")
