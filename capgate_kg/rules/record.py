"""A base for the records that every decision reads.

Python reads a slot several times as fast as a named tuple's field, and importing `dataclasses`
would slow each command's start. Nothing changes a record once it is made.
"""

from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform


@dataclass_transform()
class _RecordType(type):
    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> "_RecordType":
        declared = type(name, (), body).__annotations__  # Python 3.14 has none in the body.
        fields = tuple(declared) if bases else ()
        defaults = tuple(body.pop(field) for field in fields if field in body)
        if fields:
            assignments = "; ".join(f"self.{field} = {field}" for field in fields)
            exec(f"def __init__(self, {', '.join(fields)}): {assignments}", {}, body)
            body["__init__"].__defaults__ = defaults
            body["_values"] = attrgetter(*fields)
        return super().__new__(cls, name, bases, {**body, "__slots__": fields})


class Record(metaclass=_RecordType):
    """Declared, compared and copied as a `NamedTuple` is."""

    if TYPE_CHECKING:
        __slots__: ClassVar[tuple[str, ...]]
        _values: ClassVar["attrgetter[tuple[Any, ...]]"]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values(self) == self._values(other)

    def __hash__(self) -> int:
        return hash(self._values(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._values(self)}"

    def _replace(self, **changes: Any) -> Self:
        return type(self)(**dict(zip(self.__slots__, self._values(self), strict=True)) | changes)
