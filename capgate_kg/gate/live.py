"""A gate that follows its policy and its data files, for programs that keep running."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Event, Lock, Thread
from time import monotonic, thread_time
from typing import Any, NamedTuple, NoReturn, Self

from capgate_kg.admission.books import LedgerSource
from capgate_kg.errors import GateError, PolicyError
from capgate_kg.gate.gate import Gate
from capgate_kg.gate.loosening import losses, stricter_of
from capgate_kg.gate.sources import data_from, endpoints_among, fetch, is_url
from capgate_kg.gate.stored import Stores
from capgate_kg.policy import Document, Source, digest_of, load_policy, read_documents
from capgate_kg.policy.sources import Remembered
from capgate_kg.text import printable

INTERVAL = 0.5
STILLNESS = 5.0

_REST_PER_READ = 20  # Watching a huge policy takes at most a twentieth of a core.
_KEPT = "POLICY NOT RELOADED. The last good one stays in force"
_HEEDED = f"{_KEPT}, less what the new data takes away"


def _to_stderr(text: str) -> None:
    sys.stderr.write("".join(f"capgate-kg: {printable(line)}\n" for line in text.split("\n")))
    sys.stderr.flush()


class _Seen(NamedTuple):
    policy: list[Document]
    data: list[Document]
    drift: str = ""
    edited: list[Document] | None = None

    @property
    def digests(self) -> tuple[str, str]:
        return digest_of(self.policy), digest_of(self.data)


class LiveGate:
    """`current` is the gate in force. Take it once for each request.

    Within `with`, a thread looks for changes every `interval` seconds, and loads what two looks
    in a row agree on. Half of a change can be valid and lack its prohibitions, so a policy that
    may allow more comes into force only once the sources have been still for `stillness` seconds.
    Until then, each call gets the stricter of the two policies' verdicts.
    A policy that does not load leaves `current` as it was, and sets `error`.
    So does a pushed graph that was edited in its store, but what that edit takes away counts.
    """

    def __init__(
        self,
        sources: Iterable[Source],
        ledger: LedgerSource = None,
        *,
        data: Iterable[Source] = (),
        interval: float = INTERVAL,
        stillness: float = STILLNESS,
        on_reload: Callable[[Gate], None] | None = None,
        report: Callable[[str], None] = _to_stderr,
    ) -> None:
        """Raises as `Gate.load` does. `report` is told of each reload, and once of each failure."""
        sources, data = list(sources), list(data)
        self._data = [_pinned(source) for source in data if not is_url(source)]
        self._endpoints = endpoints_among(data)
        self._policy_files: Remembered = {}
        self._data_files: Remembered = {}
        self._stores = Stores([str(source) for source in sources if is_url(source)])
        self._others = [_pinned(source) for source in sources if not is_url(source)]
        self._interval = interval
        self._stillness = stillness
        self._still_since = monotonic()
        self._waiting: tuple[Gate, list[str]] | None = None
        self._report = report
        self._stop = Event()
        self._polling = Lock()
        self._thread: Thread | None = None
        self._read_seconds = 0.0
        self._seen: _Seen | str = self._read()
        if self._seen.drift:
            raise PolicyError(self._seen.drift)
        self._tried: _Seen | str | None = self._seen
        self.current = self._gate(self._seen, ledger)
        self._settled = self.current  # `current`, without what a waiting edit forbids.
        self.on_reload = on_reload
        self.error: str | None = None
        self.reloads = 0
        self.failures = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Begin to watch."""
        if self._thread is None:
            self._stop = Event()
            self._thread = Thread(target=self._watch, args=(self._stop,), daemon=True)
            self._thread.start()

    def close(self) -> None:
        """Stop watching, and disconnect from the ledger."""
        self._stop.set()
        if self._thread is not None:
            self._thread.join(1)  # A slow store or a long validation must not delay an exit.
            self._thread = None
        self.current.close()

    def status(self) -> dict[str, Any]:
        """For a readiness probe. `error` is None unless the sources, as they are, do not load."""
        counts = {"reloads": self.reloads, "failures": self.failures}
        return {"policy": self.current.policy.digest, "error": self.error, **counts}

    def poll(self) -> bool:
        """Look once. True if that put a new gate in force."""
        with self._polling:
            before = self._seen
            try:
                self._seen = self._read()
            except (GateError, OSError) as error:
                self._seen = _describe(error)
            if self._seen != before:
                self._still_since, self._waiting, self._tried = monotonic(), None, None
                return False
            if self._waiting is not None:
                return self._is_still() and self._enforce(*self._waiting)
            if self._seen == self._tried:
                return False
            self._tried = self._seen
            if isinstance(self._seen, str):
                self._fail(self._seen)
                return False
            if self._seen.drift:
                self._heed_drift(self._seen)
                return False
            return self._load(self._seen)

    def _is_still(self) -> bool:
        return monotonic() - self._still_since >= self._stillness

    def _gate(self, seen: _Seen, ledger: LedgerSource, has_fitted: bool = False) -> Gate:
        if data := data_from(seen.data, self._endpoints):
            data.has_fitted = has_fitted
        return Gate(load_policy(*seen.policy, data=data), ledger)

    def _load(self, seen: _Seen) -> bool:
        policy = self._settled.policy
        in_force = _Seen([*policy.documents], [*policy.data.documents] if policy.data else [])
        if seen.digests == in_force.digests:
            self.current = self._settled
            if self.error is not None:
                self.error = None
                self._say("the policy is readable again, and is the one in force")
            return False
        # Taken now: what happens to the sources during a long validation has not been seen.
        is_still = self._is_still()
        try:
            gate = self._gate(seen, self.current.ledger)
        except PolicyError as error:
            is_heeded = seen.digests[0] == in_force.digests[0] and self._heed_data(seen)
            self._fail(_describe(error), _HEEDED if is_heeded else _KEPT)
            return False
        lost = losses(self._settled, gate)
        if is_still or not lost:
            return self._enforce(gate, lost)
        self._waiting, self.error = (gate, lost), None
        self.current = stricter_of(self._settled, gate)
        self._say(f"the edit may allow more, so it waits for {self._stillness:g} s of stillness")
        return False

    def _heed_data(self, seen: _Seen) -> bool:
        """Data that has lost the last use of a property may be broken, or be a revocation."""
        with suppress(PolicyError):
            gate = self._gate(seen, self.current.ledger, has_fitted=True)
            self.current = stricter_of(self._settled, gate)
            return True
        return False

    def _heed_drift(self, seen: _Seen) -> None:
        """An edit may be a revocation, so it can take away. Only a push can grant."""
        gate, outcome = None, "The edited graph is no valid policy, so no call gets a verdict"
        if seen.edited is not None:
            with suppress(GateError):
                gate = self._gate(_Seen(seen.edited, seen.data), self.current.ledger)
                outcome = "Each call gets the stricter verdict of the last good one and the edit"
        self.current = stricter_of(self._settled, gate or _refusing(self._settled))
        self._fail(seen.drift, f"POLICY HAS DRIFTED. {outcome}")

    def _enforce(self, gate: Gate, lost: list[str]) -> bool:
        self.current = self._settled = gate
        self.error = self._waiting = None
        self.reloads += 1
        self._say("\n".join([f"policy reloaded: {gate.policy.digest}", *lost]))
        if self.on_reload is not None:
            self.on_reload(gate)
        return True

    def _watch(self, stop: Event) -> None:
        while not stop.wait(max(self._interval, self._read_seconds * _REST_PER_READ)):
            try:
                self.poll()
            except BaseException as error:  # noqa: BLE001 - Not even a panic may end the watch.
                self._tried = None
                self._fail(_describe(error))

    def _fail(self, error: str, outcome: str = _KEPT) -> None:
        if error != self.error:
            self.error = error
            self.failures += 1
            self._say(f"{outcome} ({self.current.policy.digest}).\n{error}")

    def _say(self, text: str) -> None:
        with suppress(OSError, ValueError):  # A closed stderr must not stop the reloading.
            self._report(text)

    def _read(self) -> _Seen:
        stored = self._stores.read(may_rest=self._thread is not None)
        started = thread_time()
        documents = fetch([*stored.documents, *self._others], self._policy_files)
        data = read_documents(self._data, self._data_files, as_data=True)
        self._read_seconds = thread_time() - started
        if not stored.drift or stored.edited is None:
            return _Seen(documents, data, stored.drift)
        others = [each for each in documents if each not in stored.documents]
        return _Seen(documents, data, stored.drift, [*stored.edited, *others])


def _refusing(like: Gate) -> Gate:
    def refuse(*_: object) -> NoReturn:
        raise PolicyError("the policy has drifted in its store, and must be pushed again")

    gate = Gate(like.policy, like.ledger)
    gate.decide = refuse  # type: ignore[assignment]
    return gate


def _pinned(source: Source) -> Source:
    """A path that a later chdir cannot move, or a graph as it is now."""
    if isinstance(source, str | os.PathLike):
        # Links stay unresolved: swapping one is how a deployment changes a policy.
        return os.path.join(os.getcwd(), source) if os.fspath(source) else source  # noqa: PTH109, PTH118
    (document,) = fetch([source])
    return document


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, GateError) else f"{type(error).__name__}: {error}"
