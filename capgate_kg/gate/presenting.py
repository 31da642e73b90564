"""The part of `Gate` that shows the policy: pictures, and passages for a model.

Each method imports its own code, since a plain decision needs none of it.
"""

from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from capgate_kg.decision.request import Request
from capgate_kg.gate.deciding import Deciding

if TYPE_CHECKING:
    from capgate_kg.questions.drawing import View
    from capgate_kg.questions.lookup import Embed, Finder, Hit


class Presenting(Deciding):
    """Each method raises RequestError for an `agent` that the policy does not have."""

    def graph_view(self, agent: str | None = None) -> "View":
        """The policy, or one principal's part, as `nodes` and `edges` ready for JSON.

        It can name other agents, so it is not for agents' eyes.
        """
        from capgate_kg.questions.drawing import view_of

        return view_of(self.authority, None if agent is None else _asked(agent).agent)

    def draw(self, agent: str | None = None, format: Literal["mermaid", "dot"] = "mermaid") -> str:
        """`graph_view` as the source of a picture."""
        from capgate_kg.questions.drawing import draw

        return draw(self.graph_view(agent), format)

    def lookup(
        self,
        query: str,
        agent: str | None = None,
        k: int = 5,
        *,
        embed: "Embed | None" = None,
        at: datetime | str | None = None,
    ) -> "list[Hit]":
        """The `k` capabilities that best match some text, each with a passage for a model.

        With `agent`, only that principal's own authority is searched and shown. `embed` takes a
        list of texts and gives a vector for each. Reads no ledger.
        """
        asked = _asked(agent, at)
        return self._finder.lookup(query, agent and asked.agent, k, embed, asked.at)

    @cached_property
    def _finder(self) -> "Finder":
        from capgate_kg.questions.lookup import Finder

        return Finder(self.authority)


def _asked(agent: str | None, at: datetime | str | None = None) -> Request:
    """Checks a name and a time as those of any request are checked."""
    return Request("any" if agent is None else agent, "any", at=at)
