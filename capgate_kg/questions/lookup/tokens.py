"""Cutting names and prose into the words that the index stems."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise

# Words such as "up", "off" and "back" are not here: they tell `scale_up` from `scale_down`.
_STOP_WORDS = """
    a about also am an and any are as at be because been being both but by can could d did do does
    each for from had has have he her here him his how i if into is it its just ll m me might
    must my of or our please re s shall she should so some such t than thanks that the their them
    then there these they this those to us ve very was we were what when where whether which while
    who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Thai, Lao, Burmese, Khmer, kana, Han and Hangul do not put a space around each word.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)"
)
# Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowel points: people leave them out.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u05b0-\u05bd\u064b-\u0652]")


def words_of(text: str) -> list[str]:
    """Lower-case words of letters, marks and digits only, so none can hold query syntax."""
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text))
    runs = groupby(unicodedata.normalize("NFC", bare), _is_in_word)
    return [word.casefold() for inside, run in runs if inside for word in _parts("".join(run))]


def _is_in_word(char: str) -> bool:
    return unicodedata.category(char)[0] in "LMN"


def _parts(run: str) -> Iterator[str]:
    for number, piece in enumerate(_UNSPACED.split(run)):
        if number % 2:
            yield from piece
            yield from map("".join, pairwise(piece))
        elif piece:
            yield piece  # Whole too, so that "github" finds "GitHub".
            yield from _camel_parts(piece)


def _camel_parts(word: str) -> list[str]:
    if word[1:].islower() or word[1:].isdigit():
        return []
    cuts = [at for at in range(1, len(word)) if _starts_part(word, at)]
    return [word[start:end] for start, end in pairwise([0, *cuts, len(word)])] if cuts else []


def _starts_part(word: str, at: int) -> bool:
    rest = word[at + 1 : at + 3]
    ends_acronym = rest[:1].islower() and rest != "s"  # As in "HTTPServer", but not "URLs".
    return word[at].isupper() and (not word[at - 1].isupper() or ends_acronym)
