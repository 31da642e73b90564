"""Keeping other agents' names out of what an agent reads."""

import re
from functools import cached_property

from pyoxigraph import Store

from capgate_kg.graph.sparql import select

ANOTHER_AGENT = "another agent"


class Peers:
    """An author's note may say which agent can do more, and a misled one would go to it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def hidden_from(self, agent: str, text: str) -> str:
        """The text, with the name of every agent but `agent` replaced."""
        named = [name for name in self._names if name in text]
        if not named:
            return text
        pattern = "|".join(map(re.escape, sorted(named, key=len, reverse=True)))
        return re.sub(
            rf"(?<!\w)(?:{pattern})(?!\w)",
            lambda found: found[0] if found[0] == agent else ANOTHER_AGENT,
            text,
        )

    @cached_property
    def _names(self) -> list[str]:
        return [name.value for (name,) in select(self._store, "agent-names")]
