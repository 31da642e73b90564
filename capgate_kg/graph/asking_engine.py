"""The engine for data at an endpoint. It remembers nothing of that from one decision to the next.

Principals and roles that mappings give are the exception, since they are validated with the policy.
So each decision first checks that those which bear on it are still as they were.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from threading import Lock
from time import monotonic_ns
from typing import Any, TypeVar, cast

from pyoxigraph import NamedNode

from capgate_kg.decision.budgets import UNSPENT, Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.graph.asked_triples import MAY_WAIT, AskedTriples, Unread
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.cohorts import Poll
from capgate_kg.graph.engine import Engine
from capgate_kg.graph.knowledge import Knowledge
from capgate_kg.policy import Policy, load_policy
from capgate_kg.policy.data import Data

_Result = TypeVar("_Result")

# By engine, since a live gate asks two policies while an edit waits.
_SHARED: ContextVar["dict[Engine, _Reading] | None"] = ContextVar("readings", default=None)


class _Reading(Knowledge):
    """What one decision and its approvers have read."""

    triples: AskedTriples

    def __init__(self, engine: "AskingEngine") -> None:
        data = _data_of(engine.policy)
        stores, confirm = [engine.policy.store, data.store], partial(engine.confirm_everyone, self)
        super().__init__(AskedTriples(stores, data.endpoints, confirm))
        self.has_everyone = not data.answers
        self.confirmed: set[str] = set()


class _Mapped:
    """What the endpoints told the mappings, by subject."""

    def __init__(self, data: Data) -> None:
        self.questions = set(data.answers)
        self.links = frozenset(link for link, _ in self.questions)
        self.about: dict[Any, set[tuple[Any, ...]]] = defaultdict(set)
        for (link, _), pairs in data.answers.items():
            for subject, value in pairs:
                self.about[subject].add((subject, link, value))

    def holds(self, nodes: set[Any], triples: AskedTriples) -> bool:
        """Of these nodes, and of all that they are linked to, which may have become roles."""
        nodes = (
            nodes
            | {value for node in nodes for _, _, value in self.about.get(node, ())}
            | {
                quad.object
                for store in triples.stores
                for node in nodes
                for link in self.links
                for quad in store.quads_for_pattern(node, link, None)
            }
        )
        nodes = {node for node in nodes if isinstance(node, NamedNode)}
        now = {
            (subject, link, value)
            for subject, link, value in triples.asked(nodes, self.links)
            if (link, None) in self.questions or (link, value) in self.questions
        }
        return now == {triple for node in nodes for triple in self.about.get(node, ())}


class AskingEngine(Engine):
    """`on_change` is called once `policy` and `authority` have been replaced."""

    asks_a_store = True

    def __init__(self, policy: Policy, books: Books, on_change: Callable[[], None]) -> None:
        super().__init__(policy, books)
        self._is_plain = False
        self._on_change = on_change
        self._people = self.authority, _Mapped(_data_of(policy))
        self._read_at, self._replacing = 0, Lock()

    @property
    def knowledge(self) -> _Reading:
        if (shared := _SHARED.get()) is None:
            return _Reading(self)
        if self not in shared:
            shared[self] = _Reading(self)
        return shared[self]

    @contextmanager
    def one_reading(self) -> Iterator[_Reading]:
        token = _SHARED.set({} if (shared := _SHARED.get()) is None else shared)
        try:
            yield self.knowledge
        finally:
            _SHARED.reset(token)

    def refresh(self) -> None:
        self.confirm_everyone(self.knowledge)

    def apart(self, work: Callable[[], _Result], request: Request | None = None) -> _Result:
        with self.one_reading():
            token = MAY_WAIT.set(True)
            try:
                while True:
                    if request is not None:
                        self._read_ahead(request)
                    MAY_WAIT.set(False)
                    try:
                        return work()
                    except Unread as unread:
                        MAY_WAIT.set(True)
                        request = unread.request
                        unread.read()
            finally:
                MAY_WAIT.reset(token)

    def situated(self, request: Request, books: Books) -> Request:
        if request.setting.origin[0] is self:
            self._confirm(cast(_Reading, request.setting.graph), request)
            return super().situated(request, books)
        with self.one_reading() as reading:
            self._confirm(reading, request)
            request = super().situated(request, books)
        return request.within(request.setting._replace(graph=reading))

    def decide(self, request: Request, books: Books) -> Decision:
        try:
            return super().decide(request, books)
        except Unread as unread:
            unread.request = request
            raise

    def poll(self, request: Request, books: Books) -> Poll:
        request = self.situated(request, UNSPENT)
        self._expect_approvers(request)
        return super().poll(request, books)

    def _read_ahead(self, request: Request) -> None:
        """A guess at what will be needed. It judges nothing."""
        request = self.situated(request, UNSPENT)
        if self.knowledge.has_everyone:
            self._expect_approvers(request)
        decision = self.decide(request, UNSPENT)
        decision.to_dict()
        if decision.verdict == "escalate":
            self.values_read(decision.request)

    def _expect_approvers(self, request: Request) -> None:
        reading = cast(_Reading, request.setting.graph)
        self.confirm_everyone(reading)
        authority = self.authority
        humans = map(authority.principal, authority.holders(request.capability, humans_only=True))
        reading.triples.peers.update(NamedNode(each.iri) for each in humans if each)

    def _confirm(self, reading: _Reading, request: Request) -> None:
        names = set(filter(None, (request.agent, request.acting_for))) - reading.confirmed
        if reading.has_everyone or not names:
            return
        authority, mapped = self._people
        nodes = _nodes_of(authority, names, request.capability)
        if nodes is None or not mapped.holds(nodes, reading.triples):
            self.confirm_everyone(reading)
        reading.confirmed |= names

    def confirm_everyone(self, reading: _Reading) -> None:
        if not reading.has_everyone:
            reading.triples.once("everyone", self._replace)
            reading.triples.use([self.policy.store, _data_of(self.policy).store])
            reading.has_everyone = True

    def _replace(self) -> None:
        started, fresh = monotonic_ns(), _data_of(self.policy).afresh()
        with self._replacing:
            if started > self._read_at:  # A slow reading must not undo a later one.
                if fresh.answers != _data_of(self.policy).answers:
                    self.policy = load_policy(*self.policy.documents, data=fresh)
                    self.authority = Authority(self.policy)
                    self._on_change()
                    self._people = self.authority, _Mapped(fresh)
                self._read_at = started


def _nodes_of(authority: Authority, names: Iterable[str], capability: str) -> set[Any] | None:
    """Those who will be judged, and their roles. None if a name is not known."""
    nodes: set[Any] = set()
    for standing in (each for name in names for each in authority.chain(name, capability)):
        if standing.principal is None:
            return None
        nodes.update(map(NamedNode, (standing.principal.iri, *standing.principal.roles)))
    return nodes


def _data_of(policy: Policy) -> Data:
    return cast(Data, policy.data)
