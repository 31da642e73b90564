"""The session and the tool call that the running code is within."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache, partial, wraps
from threading import Event, Thread
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from capgate_kg.decision.request import checked_name
from capgate_kg.enforce.outcome import Outcome


class Scope(NamedTuple):
    session: str | None = None
    is_tool: bool = False  # If so, the input of an agent that starts here is a model's work.
    call_ended: Event | None = None
    is_lent: bool = False  # To another thread, which may go on to work for others.
    is_stray: bool = False  # A tool started this work, and nobody knows whom it now serves.
    origin: str | None = None  # That tool's session, which may yet get what comes of the work.
    is_direct: bool = False  # The host vouches that no queue brought the input.


_ORIGIN = "CAPGATE_ORIGIN"  # In the environment of a process that a tool has started.
_TASK_WORDS = 4  # Fewer could stand in a user's message by chance.
_LONGEST_ANSWER = 15  # A word such as "yes" or "refund" is any user's whole message.
_BEFORE_ENV = 11  # Of the parameters of `Popen.__init__`.

_SCOPE: ContextVar[Scope | None] = ContextVar("capgate_session", default=None)
_RUNNING: dict[Event, tuple[str, object]] = {}  # The session and arguments of each call.


def current_scope() -> Scope:
    if (scope := _SCOPE.get()) is None:
        origin = os.environ.get(_ORIGIN)
        return _stray(unquote(origin, errors="surrogatepass")) if origin else Scope()
    is_over = scope.is_lent and scope.call_ended is not None and scope.call_ended.is_set()
    return _stray(None) if is_over else scope


def in_session(name: str, *, delegated: bool | None = None) -> AbstractContextManager[None]:
    """Put the guarded calls and the agents' runs of a `with` block in this session.

    `delegated` says that the input of those runs is a model's work, and not the user's words.
    False says that it is not a task from a queue, even if it repeats a running call's argument.
    """
    scope = current_scope()._replace(session=checked_name("session", name), is_lent=False)
    is_tool = scope.is_tool or bool(delegated)
    return _within(scope._replace(is_tool=is_tool, is_direct=delegated is False))


@contextmanager
def in_tool(admitted: Outcome) -> Iterator[None]:
    """What an admitted call starts is part of its session."""
    request = admitted.decision.request if admitted.decision is not None else None
    session, ended = request.session if request else None, None
    if request and session is not None:
        _follow_work()
        _RUNNING[ended := Event()] = session, request.args
    try:
        with _within(Scope(session, True, ended)):
            yield
    finally:
        if ended is not None:
            _RUNNING.pop(ended, None)
            ended.set()


def origin_of(message: str) -> str | None:
    """The session of a running call whose argument this repeats, as a task from a queue does."""
    for session, args in _RUNNING.copy().values():
        for text in filter(None, map(str.strip, _texts(args))):
            if text in message and (text == message.strip() or len(text.split()) >= _TASK_WORDS):
                return session
    return None


def is_short_answer(message: str) -> bool:
    return len(words := message.split()) == 1 and len(words[0]) <= _LONGEST_ANSWER


def _texts(value: object) -> Iterable[str]:
    if isinstance(value, Mapping | list | tuple):
        parts = value.values() if isinstance(value, Mapping) else value
        return [text for part in parts for text in _texts(part)]
    return [value] if isinstance(value, str) else []


def _stray(origin: str | None) -> Scope:
    return Scope(is_tool=True, is_stray=True, origin=origin)


@contextmanager
def _within(scope: Scope | None) -> Iterator[None]:
    token = _SCOPE.set(scope)
    try:
        yield
    finally:
        _SCOPE.reset(token)


def _run_lent(scope: Scope, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with _within(scope._replace(is_lent=True)):
        return work(*args, **kwargs)


def _as_variable(session: str) -> str:
    return quote(session, errors="surrogatepass")


def _run_as_process(origin: str, run: Callable[[], None]) -> None:
    os.environ[_ORIGIN] = _as_variable(origin)
    with _within(None):
        run()


def _tools_scope() -> Scope | None:
    """If a tool is running here, in a session."""
    scope = _SCOPE.get()
    return scope if scope is not None and scope.call_ended is not None else None


@cache
def _follow_work() -> None:
    """A thread or a process gets no context, so an agent there would take its task for a user's."""
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
    from multiprocessing.process import BaseProcess
    from subprocess import Popen

    def started(start: Any, worker: Any) -> None:
        if (scope := _tools_scope()) and isinstance(worker, Thread):
            worker.run = partial(_run_lent, scope, worker.run)  # type: ignore[method-assign]
        elif scope and scope.session:
            worker.run = partial(_run_as_process, scope.session, worker.run)
        start(worker)

    def submitted(submit: Any, pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (scope := _tools_scope()) is None:
            return submit(pool, work, *args, **kwargs)
        scope = scope if isinstance(pool, ThreadPoolExecutor) else _stray(scope.session)
        with _within(None):  # The job is the tool's, but a worker that it starts is the pool's.
            return submit(pool, _run_lent, scope, work, *args, **kwargs)

    def opened(open: Any, *args: Any, **options: Any) -> None:
        if (scope := _tools_scope()) and scope.session and len(args) <= _BEFORE_ENV:
            given = os.environ if options.get("env") is None else options["env"]
            options["env"] = {**given, _ORIGIN: _as_variable(scope.session)}
        open(*args, **options)

    for kind in (Thread, BaseProcess):
        _wrap(kind, "start", started)
    for pool in (ThreadPoolExecutor, ProcessPoolExecutor):
        _wrap(pool, "submit", submitted)
    _wrap(Popen, "__init__", opened)
    if hasattr(os, "register_at_fork"):  # A child would never see its parent's calls end.
        os.register_at_fork(after_in_child=_RUNNING.clear)


def _wrap(kind: type, name: str, around: Callable[..., Any]) -> None:
    method = getattr(kind, name)
    setattr(kind, name, wraps(method)(lambda *args, **kwargs: around(method, *args, **kwargs)))
