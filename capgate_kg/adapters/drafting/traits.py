"""Which tools could make up a leak, as far as their annotations tell."""

from typing import NamedTuple

from capgate_kg.adapters.drafting.suggestions import takes_a_url
from capgate_kg.adapters.drafting.tools import Tool

UNTRUSTED, PRIVATE, SENDS = "cg:ReadsUntrusted", "cg:ReadsPrivate", "cg:Sends"


class Leak(NamedTuple):
    """The names of the tools that can play each part."""

    untrusted: list[str]
    private: list[str]
    sends: list[str]


def traits_of(tool: Tool) -> list[str]:
    if not tool.open_world:
        return [PRIVATE] if tool.read_only else []
    if not tool.read_only:
        return [SENDS]
    if takes_a_url(tool):  # Fetching sends the URL, and whatever the model wrote into it.
        return [UNTRUSTED, SENDS]
    # No hint tells a stranger's comment from a customer's record, and one service holds both.
    return [UNTRUSTED, PRIVATE]


def leak_among(tools: list[Tool]) -> Leak | None:
    traits = {tool.name: traits_of(tool) for tool in tools}
    parts = ([n for n in traits if part in traits[n]] for part in (UNTRUSTED, PRIVATE, SENDS))
    leak = Leak(*parts)
    return leak if all(leak) else None
