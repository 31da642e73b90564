"""Publishing a policy: write a new version, read it back, and only then move the pointer."""

import time
from contextlib import suppress
from typing import NamedTuple, cast

import pyoxigraph as ox

from capgate_kg.errors import RemoteError
from capgate_kg.policy import Policy, digest_of
from capgate_kg.policy.vocabulary import XSD
from capgate_kg.stores.client import GraphStore
from capgate_kg.stores.layout import Layout, Manifest, Version, hash_of, pack, stated
from capgate_kg.stores.reading import (
    SMALL_GRAPH_BYTES,
    NotWhole,
    manifest_in,
    manifest_in_use,
    read_source,
)

_ABANDONED_AFTER = 86_400  # Until then, an unused version may be another push at work.
_USUAL_ROW_LIMIT = 10_000  # Virtuoso's, as packaged. It cuts an answer short without a sign.
# Virtuoso guesses the syntax from the first 64 KiB, and "<html>" in a literal there misleads it.
_PADDING = (b"#" * 63 + b"\n") * 1024


class Published(NamedTuple):
    """What a push did. `graph` holds the triples for others to query.

    `triples_read_back` is below `triples` where the store limits its answers. `tidy` is false if
    old graphs could not be removed, which a later push does.
    """

    url: str
    policy: str
    replaced: str | None
    graph: str
    triples: int
    triples_read_back: int
    tidy: bool


def publish(policy: Policy, url: str) -> Published:
    """Raises RemoteError, which says whether the version in use may have changed."""
    with GraphStore(url) as store:
        return _Push(store, policy.without_data()).run()


class _Push:
    def __init__(self, store: GraphStore, policy: Policy) -> None:
        self._store = store
        self._policy = policy
        self._layout = Layout(store.policy_name)
        self._parts = pack(policy.documents)
        self._version = Version.new(len(self._parts))
        self._manifest = Manifest(self._version, hash_of(self._parts), policy.digest, mapped=True)

    def run(self) -> Published:
        store, layout = self._store, self._layout
        self._in_use()  # Finds a wrong URL or wrong credentials before anything is written.
        try:
            store.add(layout.journal, layout.stating("version", self._version.name))
            self._write_source()
            read_back = self._write_triples()
            old = self._keep_standby()
        except RemoteError as error:
            with suppress(RemoteError):
                self._remove([self._version])
            raise RemoteError(f"{error}\nnothing was published") from None
        self._move_pointer()
        return Published(
            store.shown,
            self._policy.digest,
            old.digest if old else None,
            layout.triples(self._version),
            len(self._policy.store),
            read_back,
            self._tidy(old),
        )

    def _in_use(self) -> Manifest | None:
        with suppress(NotWhole):  # A push is also how a damaged pointer is mended.
            return manifest_in_use(self._store)
        return None

    def _keep_standby(self) -> Manifest | None:
        """Returns the version in use. If only the standby names it, that must not be touched."""
        with suppress(NotWhole):
            if old := manifest_in(self._store, self._layout.pointer):
                self._store.put(self._layout.standby, self._layout.pointing_at(old))
                return old
        return self._in_use()

    def _write_source(self) -> None:
        for graph, part in zip(self._layout.parts(self._version), self._parts, strict=True):
            self._store.put(graph, self._layout.stating("source", part))
        if digest_of(read_source(self._store, self._manifest)) != self._policy.digest:
            raise self._store.error("the files read back are not those of this policy")

    def _write_triples(self) -> int:
        """Returns how many triples the store gave back."""
        graph, local = self._layout.triples(self._version), self._policy.store
        data = cast(bytes, local.dump(format=ox.RdfFormat.N_TRIPLES, from_graph=ox.DefaultGraph()))
        self._store.put(graph, _PADDING + data)
        back = self._store.get(graph, 4 * len(data) + SMALL_GRAPH_BYTES)
        sent, kept = {_outline(quad.triple) for quad in local}, set(map(_outline, back))
        limited = _USUAL_ROW_LIMIT <= len(back) < len(local)
        if not (kept <= sent if limited else kept == sent):
            raise self._store.error(
                f"the store lost or changed triples: it was sent {len(local):,} "
                f"and gave back {len(back):,}, with {len(sent ^ kept):,} differences"
            )
        return len(back)

    def _move_pointer(self) -> None:
        store, layout = self._store, self._layout
        try:
            store.put(layout.pointer, layout.pointing_at(self._manifest))
            failure = store.error("the pointer did not stay: another push may have come after")
        except RemoteError as error:
            failure = error
        # Only the answer may have been lost. The version's graphs stay in any case, because a
        # request that timed out can still be carried out.
        with suppress(RemoteError):
            if manifest_in(store, layout.pointer) == self._manifest:
                return
        raise RemoteError(
            f"{failure}\nthe new version is not confirmed: gates load either it or the last "
            "good one, so push again"
        )

    def _tidy(self, old: Manifest | None) -> bool:
        try:
            self._store.delete(self._layout.standby)
            unused = {old.version} if old else set()
            unused |= {v for v in self._journal() if v.started < time.time() - _ABANDONED_AFTER}
            if current := manifest_in_use(self._store):
                unused.discard(current.version)
            self._remove(sorted(unused))
        except RemoteError:
            return False
        return True

    def _journal(self) -> list[Version]:
        """Every version that may have graphs. The protocol has no way to list graphs."""
        versions = []
        for name in stated(self._store.get(self._layout.journal, SMALL_GRAPH_BYTES), "version"):
            with suppress(ValueError):
                versions.append(Version.parse(name))
        return versions

    def _remove(self, versions: list[Version]) -> None:
        store, layout = self._store, self._layout
        for version in versions:
            for graph in (layout.triples(version), *layout.parts(version)):
                store.delete(graph)
        if versions:
            left = (layout.stating("version", v.name) for v in self._journal() if v not in versions)
            store.put(layout.journal, b"".join(left))


def _outline(triple: ox.Triple) -> tuple[str, ...]:
    """A triple without what stores may spell their own way: blank nodes and typed values."""
    parts = []
    for term in triple:
        if isinstance(term, ox.NamedNode):
            parts.append(str(term))
        elif isinstance(term, ox.Literal):
            is_text = term.language or term.datatype.value == f"{XSD}string"
            parts.append(str(term) if is_text else "value")
        else:
            parts.append("blank")
    return tuple(parts)
