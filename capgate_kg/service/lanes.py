"""Threads for work that can block. Each kind has its own, so that none starves another."""

from asyncio import get_running_loop
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from time import monotonic
from typing import ParamSpec, TypeVar

from capgate_kg.service.replies import Refusal

MAX_QUEUE_SECONDS = 5

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Lane:
    def __init__(self, name: str, threads: int) -> None:
        self._name = name
        self._pool = ThreadPoolExecutor(threads, f"capgate-{name}")

    async def run(self, work: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Work that has queued for long is dropped: an admit's caller may have given up."""
        deadline = monotonic() + MAX_QUEUE_SECONDS

        def job() -> _T:
            if monotonic() > deadline:
                raise Refusal(503, "busy", f"too many {self._name} are waiting: nothing was done")
            return work(*args, **kwargs)

        return await get_running_loop().run_in_executor(self._pool, copy_context().run, job)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
