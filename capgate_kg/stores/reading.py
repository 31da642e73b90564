"""Reading a policy from a store, whole or not at all."""

import time
from typing import NamedTuple

from capgate_kg.errors import RemoteError
from capgate_kg.policy import Document
from capgate_kg.stores.client import GraphStore
from capgate_kg.stores.drift import Drift, drift_of
from capgate_kg.stores.layout import (
    PART_LENGTH,
    STORE,
    Layout,
    Manifest,
    hash_of,
    read_manifest,
    stated,
    unpack,
)
from capgate_kg.stores.named_graph import graph_in, read_policy

SMALL_GRAPH_BYTES = 2**20
_PAUSES = (0, 0.05, 0.2, 0.5)
_ATTEMPTS = 8


class NotWhole(RemoteError):
    """The store answered, but what it holds is missing or damaged."""


class Download(NamedTuple):
    documents: list[Document]
    drift: Drift | None = None


def download(url: str) -> Download:
    """A named graph, or the files of the version in use as pushed. Nothing is validated yet."""
    if graph := graph_in(url):
        return Download([read_policy(url, graph)])
    with GraphStore(url) as store:
        manifest = _wait_for_manifest(store)
        for _ in range(_ATTEMPTS):
            # A push may replace this version while it is being read.
            tried = manifest
            try:
                files = read_source(store, manifest)
            except NotWhole:
                if (manifest := _wait_for_manifest(store)) == tried:
                    raise
                continue
            drift = drift_of(store, url, manifest, files) if _has_triples(store, manifest) else None
            if drift is None or (manifest := _wait_for_manifest(store)) == tried:
                return Download(files, drift)
        raise store.error("the policy is being replaced faster than it can be read")


def revision(url: str) -> str:
    """A text that changes when other files are published. It takes one small request."""
    if graph_in(url):
        return ""
    with GraphStore(url) as store:
        return _wait_for_manifest(store).sha256


def _has_triples(store: GraphStore, manifest: Manifest) -> bool:
    """False if the pointer offers no graph to query, so that nobody could take one for it."""
    if manifest.mapped:
        return True
    pointer = store.get(Layout(store.policy_name).pointer, SMALL_GRAPH_BYTES)
    return not pointer or any(each.predicate.value == STORE + "graph" for each in pointer)


def manifest_in(store: GraphStore, graph: str) -> Manifest | None:
    texts = stated(store.get(graph, SMALL_GRAPH_BYTES), "manifest")
    if len(texts) > 1:
        raise _not_whole(store, "it has several manifests")
    try:
        return read_manifest(texts[0]) if texts else None
    except ValueError as error:
        raise _not_whole(store, str(error)) from None


def manifest_in_use(store: GraphStore) -> Manifest | None:
    """While a store replaces the pointer, or if that broke off, the standby has the last one."""
    layout = Layout(store.policy_name)
    return manifest_in(store, layout.pointer) or manifest_in(store, layout.standby)


def read_source(store: GraphStore, manifest: Manifest) -> list[Document]:
    parts = []
    for graph in Layout(store.policy_name).parts(manifest.version):
        texts = stated(store.get(graph, 2 * PART_LENGTH), "source")
        if len(texts) != 1:
            raise _not_whole(store, f"the graph {graph} is missing or changed")
        parts += texts
    if hash_of(parts) != manifest.sha256:
        raise _not_whole(store, "its source files are cut short or changed")
    try:
        return unpack(parts, store.shown)
    except ValueError as error:
        raise _not_whole(store, str(error)) from None


def _wait_for_manifest(store: GraphStore) -> Manifest:
    for pause in _PAUSES:
        time.sleep(pause)
        if manifest := manifest_in_use(store):
            return manifest
    raise store.error("no policy is published here (push one, or check the URL)")


def _not_whole(store: GraphStore, cause: str) -> NotWhole:
    return NotWhole(f"{store.shown}: the stored policy is refused: {cause}")
