"""Whether a value stands in a text as whole words."""

import re
from collections.abc import Iterator
from unicodedata import category

from capgate_kg.syntax import lazy
from capgate_kg.syntax.numbers import Number, as_number

_GAP = r"""(?:[\s"'`\u00ab\u00bb\u2018-\u201f()\[\]{}<>;]|,(?![0-9]))"""
_IS_GAP = lazy.pattern(_GAP)
_ENDS_WORD = lazy.pattern(rf"[.:!?]*+(?:{_GAP}|\Z)")
_WORD = lazy.pattern(rf"(?:(?!{_GAP}).)+", re.DOTALL)
_GROUPED = lazy.pattern(r"[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")


def has_words(text: str, words: str) -> bool:
    """Whether `words` is in `text` exactly, and neither starts nor ends inside a word."""
    if not any(word.rstrip(".:!?") for word in _WORD.findall(words)):
        return False
    at = text.find(words)
    while at >= 0:
        end = at + len(words)
        starts = at == 0 or _IS_GAP.match(text, at - 1) or _IS_GAP.match(text, at)
        if starts and (_ENDS_WORD.match(text, end) or _IS_GAP.match(text, end - 1)):
            return True
        at = text.find(words, at + 1)
    return False


def numbers_in(text: str) -> Iterator[Number]:
    """Each word that is a number, with or without a currency sign and commas between thousands."""
    for found in _WORD.findall(text):
        word = found.rstrip(".:!?")
        if word and category(word[0]) == "Sc":
            word = word[1:]
        elif word and category(word[-1]) == "Sc":
            word = word[:-1]
        number = as_number(word.replace(",", "") if _GROUPED.fullmatch(word) else word)
        if number is not None:
            yield number
