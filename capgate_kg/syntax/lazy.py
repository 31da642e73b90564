"""Regular expressions that are compiled on first use. Most of them, a short run never needs."""

import re
from typing import Any, AnyStr, cast


class _Pattern:
    def __init__(self, text: Any, flags: int) -> None:
        self._source = text, flags

    def __getattr__(self, name: str) -> object:
        vars(self)[name] = member = getattr(re.compile(*self._source), name)
        return member


def pattern(text: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """It has a compiled pattern's methods, but cannot be passed to the functions of `re`."""
    return cast("re.Pattern[AnyStr]", _Pattern(text, flags))
