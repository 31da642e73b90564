"""The words of a name, and whether one word is a slip for another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from capgate_kg.text import printable

_LONGEST_WORD = 40
# Cyrillic and Greek letters that are drawn as Latin ones.
_LOOK_ALIKES = str.maketrans(
    "\u0430\u0441\u0435\u043e\u0440\u0445\u0443\u0456\u0458\u0455\u0501\u04bb\u04cf"
    "\u0410\u0412\u0421\u0415\u041d\u0406\u041a\u041c\u041e\u0420\u0405\u0422\u0425"
    "\u03b1\u03b9\u03bd\u03bf\u03c1\u03c5\u0391\u0392\u0395\u0397\u0399\u039a\u039c\u039d"
    "\u039f\u03a1\u03a4\u03a7\u0131\u0261\u2010\u2012\u2013\u2014\u2212\u2217\u2044\u2215",
    "aceopxyijsdhlABCEHIKMOPSTXaivopuABEHIKMNOPTXig-----*//",
)
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_PLURAL = re.compile(r"(?<=\w\w)(?:(?<=ss|sh|ch)es|(?<=x)es|(?<!s)s)$")
# Each is one keystroke from another word that tools are named with, and is no slip for it.
_REAL_WORDS = frozenset(
    re.findall(
        r"\w+",
        """alert alter async back band bank bill bind block blob blog boot book bot call card care
        cart case cash cast chart chat check clear clean clock clone close code cold comment
        commit contact contract copy core cost count data date deal dead debit debt deploy draft
        drift edit exit fail feed fee file fill find fine fire flag flat fold folder fork form
        from fund git head heal heap hold hook host last lead leak lease least line link lint
        list live load loan lock log logic login logo long look loop mail main mark mask meal
        mode model more move mute node none note pack page paid pair park part patch path pay
        peek peer ping plan plant play poll pool port post price print prize pull quota quote
        rate read reader ready real rent repay replay reply repo reset resent rest role roll room
        root route router rule sale save scale scan scope score seat seed seek sell send sent
        serve server set shard share ship shop show sign site size skill slack slot span spam spend
        stack stage star start stash stat state step stock stop store story swap sync tab tag task
        tax team term test text thread threat tier time timer trace track trade trail train trial
        trim trip unit use user vote wait wake walk word work worker write writer""",
    )
)


def as_drawn(text: str) -> str:
    """The text that a reader sees: no invisible characters, and Latin for what looks Latin."""
    if text.isascii() and text.isprintable():
        return text
    plain = unicodedata.normalize("NFKC", text).translate(_LOOK_ALIKES)
    return "".join(char for char in plain if char.isspace() or printable(char) == char)


def words_of(name: str) -> list[str]:
    """In lower case and without accents. A `*` stays in the word that it touches."""
    text = as_drawn(name)
    if not text.isascii():
        letters = unicodedata.normalize("NFD", text)
        text = "".join(char for char in letters if not unicodedata.combining(char))
    return re.findall(r"(?:[^\W_]|\*)+", _HUMP.sub(" ", text).casefold())


def singular(word: str) -> str:
    """Good enough to tell that two words differ only in number."""
    return word[:-3] + "y" if word.endswith("ies") else _PLURAL.sub("", word)


class Vocabulary:
    """Finds the words that a written one may be a slip for, without trying each."""

    def __init__(self, words: Iterable[str]) -> None:
        self._filed: dict[str, list[str]] = defaultdict(list)
        for word in set(words):
            for key in _keys(word):
                self._filed[key].append(word)

    def meant_by(self, written: str) -> list[str]:
        near = {word for key in _keys(written) for word in self._filed.get(key, ())} - {written}
        return sorted(word for word in near if _is_slip(written, word))


def _keys(word: str) -> set[str]:
    """Two words that are one keystroke apart share a key."""
    if len(word) > _LONGEST_WORD:
        return set()
    letters = (at for at, char in enumerate(word) if not char.isdigit() or char in "01")
    return {word, singular(word), *(word[:at] + word[at + 1 :] for at in letters)}


def _is_slip(written: str, meant: str) -> bool:
    if singular(written) == singular(meant):
        return True
    if singular(written) in _REAL_WORDS:
        return False
    short, long = sorted((written, meant), key=len)
    at = next((at for at, char in enumerate(short) if char != long[at]), len(short))
    # Another number is another thing, and so, in a short word, is another first letter.
    could_differ = len(long) >= (4 if at else 6)
    if len(short) < len(long):
        return short[at:] == long[at + 1 :] and could_differ and not long[at].isdigit()
    if short[at + 1 :] == long[at + 1 :]:
        return could_differ and not (short[at] + long[at]).isdigit()
    pair = short[at : at + 2]
    return long == short[:at] + pair[::-1] + short[at + 2 :] and len(long) > 2 and pair.isalpha()
