"""Kleene's logic over predicates.

A predicate returns True or False, and raises where the answer is unknown: a ValueError holds the
reason. So a fault of any kind is unknown too, and judging and explaining run the same code.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

Predicate: TypeAlias = Callable[[Any], bool]


def every(values: Iterable[Any], holds: Predicate) -> bool:
    return not _any_gives(False, values, holds)


def some(values: Iterable[Any], holds: Predicate) -> bool:
    return _any_gives(True, values, holds)


def all_of(predicates: Sequence[Predicate]) -> Predicate:
    if len(predicates) == 1:
        return predicates[0]
    return lambda value: not _any_gives(False, predicates, lambda holds: holds(value))


def unknown(reason: str) -> Predicate:
    def holds(_: object) -> bool:
        raise ValueError(reason)

    return holds


def _any_gives(answer: bool, values: Iterable[Any], holds: Predicate) -> bool:
    doubt = None
    for value in values:
        try:
            if holds(value) is answer:
                return True
        except ValueError as error:  # A later value may yet settle it.
            doubt = doubt or str(error)
    if doubt is not None:
        raise ValueError(doubt)
    return False
