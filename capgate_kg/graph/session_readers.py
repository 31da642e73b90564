"""Which rules may read a session, found without compiling any of them."""

from pyoxigraph import Store

from capgate_kg.graph.sparql import select


def session_readers(store: Store) -> set[str]:
    """The IRI of every node from which any run of triples leads to a path into a session."""
    rows = select(store, "surroundings")
    pending = [node for _, node, path in rows if path]
    found = set(pending)
    for node in pending:
        above = {quad.subject for quad in store.quads_for_pattern(None, None, node)} - found
        found |= above
        pending += above
    return {node.value for node in found}
