"""`cg:mentionedIn`."""

from functools import cache
from typing import Any

from capgate_kg.conditions.kinds.kind import Kind
from capgate_kg.conditions.kinds.text import by_inclusion
from capgate_kg.conditions.logic import Predicate
from capgate_kg.conditions.operands import Compiled, with_operands
from capgate_kg.conditions.tree import Constraint
from capgate_kg.syntax.mentions import has_words, numbers_in
from capgate_kg.syntax.numbers import Number, as_number


def _compile(test: Constraint) -> Compiled:
    constants = [*test.constants, *(member for values in test.sets for member in values.members)]

    def build(operands: list[Any]) -> Predicate:
        given = [*(value for _, value in constants), *operands]
        texts = [each for each in given if type(each) is str]
        numbers = cache(lambda: {number for text in texts for number in numbers_in(text)})

        def holds(value: object) -> bool:
            number = _quantity(value)
            if type(value) is not str and number is None:
                raise ValueError("it is not text or a number")
            if type(value) is str and any(has_words(text, value) for text in texts):
                return True
            if number is not None and number in numbers():
                return True
            if len(texts) < len(given):
                raise ValueError("an operand is not text, or is not known")
            return False

        return holds

    return with_operands(test, build)


def _quantity(value: object) -> Number | None:
    """Text such as "0012" is a code, which the word 12 does not name."""
    is_code = (
        type(value) is str and value.lstrip("+-")[:1] == "0" and value.lstrip("+-")[1:2].isdigit()
    )
    return None if is_code else as_number(value)


MENTIONED_IN = Kind(
    "mentionedIn",
    "texts",
    _compile,
    "mentioned in {}",
    strangers=("other", "word"),
    implies=by_inclusion(),
)
