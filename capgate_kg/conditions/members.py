"""What `cg:oneOf` means by equal."""

from collections.abc import Iterable, Sequence
from typing import Any

from capgate_kg.conditions.logic import Predicate
from capgate_kg.syntax.numbers import Number, as_number


class Members:
    """Scalars, hashed by type. Decimal text equals a number, but another text only as text."""

    __slots__ = ("booleans", "numbers", "numbers_in_text", "texts")

    def __init__(self, values: Iterable[object]) -> None:
        """Raises ValueError if a value is no scalar."""
        self.texts: set[str] = set()
        self.booleans: set[bool] = set()
        self.numbers: set[Number] = set()
        self.numbers_in_text: set[Number] = set()
        for value in values:
            number = as_number(value)
            if type(value) is str:
                self.texts.add(value)
                if number is not None:
                    self.numbers_in_text.add(number)
            elif type(value) is bool:
                self.booleans.add(value)
            elif number is not None:
                self.numbers.add(number)
            else:
                raise ValueError("an operand is not text, a number or a boolean")


def fold_case(value: Any) -> Any:
    return value.casefold() if type(value) is str else value


def equal_key(value: object) -> object:
    """Values that `cg:oneOf` holds equal share a key, as do some others. None for no scalar."""
    number = as_number(value)
    return value if number is None and type(value) in (str, bool) else number


def membership(groups: Sequence[Members], wanted: bool) -> Predicate:
    """Whether a value is among the members or, if that is not `wanted`, whether it is not."""
    if len(groups) == 1 and groups[0].texts and not groups[0].numbers:
        texts = groups[0].texts  # The common case, in which text needs one look-up.
        return lambda value: (
            (value in texts if type(value) is str else _is_among(value, groups)) is wanted
        )
    return lambda value: _is_among(value, groups) is wanted


def _is_among(value: object, groups: Sequence[Members]) -> bool:
    """Whether a value equals a member. Raises ValueError where no member can be compared."""
    if type(value) is str:
        return _text_is_among(value, groups)
    comparable = False
    if type(value) is bool:
        for group in groups:
            if value in group.booleans:
                return True
            comparable = comparable or bool(group.booleans)
        return _no_match(comparable, groups)
    number = as_number(value)
    if number is None:
        raise ValueError("it is not text, a number or a boolean")
    for group in groups:
        if number in group.numbers or number in group.numbers_in_text:
            return True
        comparable = comparable or bool(group.numbers or group.numbers_in_text)
    return _no_match(comparable, groups)


def _text_is_among(text: str, groups: Sequence[Members]) -> bool:
    comparable = False
    for group in groups:
        if text in group.texts:
            return True
        if group.texts:
            comparable = True
        if group.numbers and (number := as_number(text)) is not None:
            if number in group.numbers:
                return True
            comparable = True
    return _no_match(comparable, groups)


def _no_match(comparable: bool, groups: Sequence[Members]) -> bool:
    if not comparable and any(group.texts or group.numbers or group.booleans for group in groups):
        raise ValueError("no operand is of its type")
    return False
