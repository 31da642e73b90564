"""What every question is handed, and how it reports on long work."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request

Item = TypeVar("Item")

Decide: TypeAlias = Callable[[Request, Books], Decision]
Progress: TypeAlias = Callable[[int, int], None]
"""Called with the steps done and the steps in all."""


def tracked(items: Sequence[Item], progress: Progress | None) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        yield item
        if progress is not None:
            progress(done, len(items))
