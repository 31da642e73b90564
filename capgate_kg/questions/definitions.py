"""Entities and recalls in plain words, for the people who review a policy."""

from typing import TYPE_CHECKING

from capgate_kg.conditions.reads import Reads
from capgate_kg.conditions.tree import Entity
from capgate_kg.questions.words import some_of
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.times import describe_duration
from capgate_kg.text import shorten

if TYPE_CHECKING:
    from capgate_kg.conditions.recalls import Recall


def recalls_in(reads: Reads) -> "dict[str, Recall]":
    found = {path.recall.name: path.recall for path in reads.paths if path.recall}
    return dict(sorted(found.items()))


def entities_in(reads: Reads) -> list[Entity]:
    found = (each for each in reads.anchors if isinstance(each, Entity))
    return sorted(found, key=lambda entity: (entity.name, entity.path.text, entity.of_class))


def describe_entity(entity: Entity) -> str:
    kind, key = shorten(local_name(entity.of_class)), shorten(local_name(entity.key or "") or "IRI")
    return f"the {kind} whose {key} is {shorten(entity.path.text, 200)}"


def describe_recall(recall: "Recall") -> str:
    window = f" in the last {describe_duration(recall.window)}" if recall.window else ""
    when = " and ".join(condition.describe() for condition in recall.when)
    return f"{some_of(recall.patterns)}{window}" + (f", where {when}" if when else "")
