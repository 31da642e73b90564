"""A memory of bounded size."""

from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Recent(Generic[_T]):
    """Remembers a little about the latest calls. To forget one must be safe."""

    def __init__(self, size: int = 1000) -> None:
        self._size = size
        self._values: dict[Hashable, _T] = {}
        self._lock = Lock()

    def put(self, key: Hashable, value: _T) -> None:
        with self._lock:
            self._values.pop(key, None)
            self._values[key] = value
            if len(self._values) > self._size:
                del self._values[next(iter(self._values))]

    def get(self, key: Hashable, default: _T | None = None) -> _T | None:
        return self._values.get(key, default)

    def pop(self, key: Hashable) -> _T | None:
        with self._lock:
            return self._values.pop(key, None)
