"""Keeping only those parts of a call that some rule reads. The rest comes back as unknown."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, TypeAlias

from capgate_kg.syntax.paths import EACH, MEMBER, UNKNOWN, Partial, Step

Steps: TypeAlias = tuple[Step, ...]

NOT_KEPT: Any = {}
"""How an unknown value is written. An object is written as {"all": …} or {"some": …}."""


def kept(value: Any, wanted: Iterable[Steps]) -> Any:
    """JSON that `restored` turns into a value which gives the same at each of these paths."""
    wanted = list(wanted)
    if not wanted or value is UNKNOWN:
        return NOT_KEPT
    deeper = [steps for steps in wanted if steps]

    def below(*ways: Step) -> list[Steps]:
        return [steps[1:] for steps in deeper if steps[0] in ways]

    if type(value) is list:
        size = len(value)
        return [kept(item, below(EACH, at, at - size)) for at, item in enumerate(value)]
    if type(value) is dict:
        if below(MEMBER):
            return {"all": {name: kept(each, below(MEMBER, name)) for name, each in value.items()}}
        names = sorted({steps[0] for steps in deeper if isinstance(steps[0], str)})
        return {"some": {name: kept(value.get(name), below(name)) for name in names}}
    if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        return NOT_KEPT
    return value if value is None or () in wanted else NOT_KEPT


def restored(written: Any) -> Any:
    if type(written) is list:
        return list(map(restored, written))
    if type(written) is not dict:
        return written
    for form, kind in (("all", dict), ("some", Partial)):
        if form in written:
            return kind({name: restored(member) for name, member in written[form].items()})
    return UNKNOWN
