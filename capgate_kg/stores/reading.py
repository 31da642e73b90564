"""Reading a published policy, whole or not at all."""

import time

from capgate_kg.errors import RemoteError
from capgate_kg.policy import Document
from capgate_kg.stores.client import GraphStore
from capgate_kg.stores.layout import (
    PART_LENGTH,
    Layout,
    Manifest,
    hash_of,
    read_manifest,
    stated,
    unpack,
)

SMALL_GRAPH_BYTES = 2**20
_PAUSES = (0, 0.05, 0.2, 0.5)
_ATTEMPTS = 8


class NotWhole(RemoteError):
    """The store answered, but what it holds is missing or damaged."""


def download(url: str) -> list[Document]:
    """The files of the version in use, byte for byte as pushed. They are not yet validated."""
    with GraphStore(url) as store:
        manifest = _wait_for_manifest(store)
        for _ in range(_ATTEMPTS):
            try:
                return read_source(store, manifest)
            except NotWhole:
                # A push may have replaced this version while it was being read.
                tried, manifest = manifest, _wait_for_manifest(store)
                if manifest == tried:
                    raise
        raise store.error("the policy is being replaced faster than it can be read")


def revision(url: str) -> str:
    """A text that changes when other files are published. It takes one small request."""
    with GraphStore(url) as store:
        return _wait_for_manifest(store).sha256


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
