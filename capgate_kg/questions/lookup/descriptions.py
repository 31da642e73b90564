"""What a policy's author wrote about each capability."""

from collections import defaultdict
from typing import NamedTuple

from pyoxigraph import Store

from capgate_kg.graph.sparql import select
from capgate_kg.policy.store import UNNAMED
from capgate_kg.policy.vocabulary import local_name


class Description(NamedTuple):
    names: tuple[str, ...]  # What the capability is called, then the other names that it covers.
    labels: tuple[str, ...]
    synonyms: tuple[str, ...]
    comments: tuple[str, ...]


def read_descriptions(store: Store) -> dict[str, Description]:
    """By the capability's IRI, in IRI order."""
    said: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for capability, field, text in select(store, "descriptions"):
        said[capability.value][field.value].append(text.value)
    descriptions = {}
    for iri, fields in sorted(said.items()):
        texts = {field: sorted(fields[field]) for field in Description._fields}
        if not iri.startswith(UNNAMED):
            texts["names"].insert(0, local_name(iri))
        descriptions[iri] = Description(*(tuple(dict.fromkeys(each)) for each in texts.values()))
    return descriptions
