"""What `filter` asks about each item, the same for a gate here and a gate elsewhere."""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

from capgate_kg.decision.values import snapshot
from capgate_kg.errors import RequestError


def listed(items: Iterable[Any]) -> list[Any]:
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise RequestError(f"items must be a list, not {type(items).__name__}")
    return list(items)


def question_for(item: Any, args: Callable[[Any], Any] | None) -> Any:
    """A key or an object of arguments, in JSON's types. None if it cannot be judged."""
    asked = item if args is None else args(item)
    if not isinstance(asked, Mapping | str | int | float | Decimal | None):
        raise RequestError(
            f"an item must give a key or a mapping of arguments, not {type(asked).__name__}: "
            "pass args, a function from an item to its arguments"
        )
    try:
        return snapshot("args", {"": asked})[""]
    except RequestError:
        return None
