"""Finding the name that a pattern was meant to match, and does not."""

import re
from collections.abc import Iterable

from capgate_kg.syntax.patterns import PatternSet


def near_miss(pattern: str, names: Iterable[str], *, exact_case: bool = False) -> str | None:
    """The name that a restricting pattern was evidently meant to match and does not.

    A pattern that matches any of the names misses none. Restrictions match tools in any case;
    pass `exact_case` for the names of arguments.
    """
    fold = str if exact_case else lambda text: text.strip().casefold()
    known = sorted(names)
    matches = PatternSet([fold(pattern)]).matches
    if any(matches(fold(name)) for name in known):
        return None
    resembles = PatternSet([_letters(pattern)]).matches
    return next((name for name in known if resembles(_letters(name))), None)


def _letters(text: str) -> str:
    return re.sub(r"[^\w*]|_", "", text.casefold())
