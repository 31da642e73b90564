"""The session and the tool call that the running code is within."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from threading import Event, Thread
from typing import Any, NamedTuple

from capgate_kg.decision.request import checked_name
from capgate_kg.enforce.outcome import Outcome


class Scope(NamedTuple):
    session: str | None = None
    is_tool: bool = False  # If so, the input of an agent that starts here is a model's work.
    call_ended: Event | None = None
    is_lent: bool = False  # To another thread, which may go on to work for others.
    is_stray: bool = False  # A tool started this thread, and nobody knows whom it now serves.


_SCOPE = ContextVar("capgate_session", default=Scope())  # noqa: B039 - It cannot be changed.


def current_scope() -> Scope:
    scope = _SCOPE.get()
    is_over = scope.is_lent and scope.call_ended is not None and scope.call_ended.is_set()
    return Scope(is_tool=True, is_stray=True) if is_over else scope


def in_session(name: str) -> AbstractContextManager[None]:
    """Put the guarded calls and the agents' runs of a `with` block in this session."""
    return _within(current_scope()._replace(session=checked_name("session", name), is_lent=False))


@contextmanager
def in_tool(admitted: Outcome) -> Iterator[None]:
    """What an admitted call starts is part of its session."""
    session = admitted.decision.request.session if admitted.decision is not None else None
    ended = None
    if session is not None:
        _follow_threads()
        ended = Event()
    try:
        with _within(Scope(session, True, ended)):
            yield
    finally:
        if ended is not None:
            ended.set()


@contextmanager
def _within(scope: Scope) -> Iterator[None]:
    token = _SCOPE.set(scope)
    try:
        yield
    finally:
        _SCOPE.reset(token)


def _run_lent(scope: Scope, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with _within(scope._replace(is_lent=True)):
        return work(*args, **kwargs)


@cache
def _follow_threads() -> None:
    """Python gives a thread no context, so an agent there would take its task for a user's."""
    from concurrent.futures import ThreadPoolExecutor

    start = Thread.start
    submit: Any = ThreadPoolExecutor.submit

    @wraps(start)
    def started(thread: Any) -> None:
        if (scope := _SCOPE.get()).call_ended is not None:
            thread.run = partial(_run_lent, scope, thread.run)
        start(thread)

    @wraps(submit)
    def submitted(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (scope := _SCOPE.get()).call_ended is None:
            return submit(pool, work, *args, **kwargs)
        with _within(Scope()):  # The job is the tool's, but a worker that it starts is the pool's.
            return submit(pool, _run_lent, scope, work, *args, **kwargs)

    Thread.start = started  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submitted  # type: ignore[method-assign]
