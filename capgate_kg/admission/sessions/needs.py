"""What a policy's rules can read of a session, which is all that the ledger keeps of one."""

import json
from decimal import Decimal
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

from capgate_kg.conditions.keeping import NOT_KEPT, Steps, kept, restored
from capgate_kg.conditions.reads import Reads
from capgate_kg.decision.values import snapshot
from capgate_kg.errors import RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.graph.sparql import select
from capgate_kg.ledger.credentials import masked
from capgate_kg.syntax import json_text
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.syntax.patterns import PatternSet

MAX_KEPT_BYTES = 256 * 1024
"""Of what rules read in one call's arguments, in one result or in one message, as JSON."""

_DECODE = json.JSONDecoder(parse_float=Decimal).decode


class Needs:
    def __init__(self, engine: Engine) -> None:
        rules, store = engine.authority.rules, engine.policy.store
        readers: list[tuple[str, Reads]] = []
        if engine.reads_history:
            for query, rule in (("covers", rules.capability), ("restrictions", rules.restriction)):
                rows = select(store, query)
                readers += ((text.value, rule(iri.value).reads) for iri, text in rows)
        paths = {path for _, reads in readers for path in reads.paths}
        self.hears = any(path.root == "session" and path.steps[0] == "said" for path in paths)
        self._earlier = [path for path in paths if path.root == "earlier"]
        self._recalls = rules.recalls if self._earlier else []
        names = {text.strip().casefold() for text, reads in readers if reads.history}
        self._consulting = PatternSet(names).matches
        self.within = lru_cache(1024)(self._within)

    def consults(self, capability: str) -> bool:
        """Whether anybody's rule for this call reads the session."""
        return self._consulting(capability.strip().casefold())

    def awaits(self, capability: str) -> bool:
        """Whether a rule reads how such a call ends."""
        return any(steps[:1] in (("status",), ("result",)) for steps in self.within(capability))

    def body(self, capability: str, field: str, value: Any) -> str:
        """What to store of a call's "args" or "result"."""
        wanted = [steps[1:] for steps in self.within(capability) if steps[:1] == (field,)]
        return written(value, wanted)

    def _within(self, capability: str) -> list[Steps]:
        names = {recall.name for recall in self._recalls if recall.names(capability)}
        return [path.steps[2:] for path in self._earlier if path.steps[0] in names]


_NEEDS: WeakKeyDictionary[Engine, Needs] = WeakKeyDictionary()


def needs_of(engine: Engine) -> Needs:
    return _NEEDS.get(engine) or _NEEDS.setdefault(engine, Needs(engine))


def written(value: Any, wanted: list[Steps]) -> str:
    """Blank where nothing is wanted, and for a value that is too large or is not JSON."""
    if not wanted or value is UNKNOWN:
        return ""
    try:
        parts = {"kept": kept(snapshot("value", {"": value})[""], wanted)}
    except RequestError:
        return ""
    if len(json_text.dumps(parts)) > MAX_KEPT_BYTES:
        return ""
    return json_text.dumps(_without_secrets(parts, masked(parts)))


def value_in(body: str) -> Any:
    return restored(_DECODE(body)["kept"]) if body.startswith("{") else UNKNOWN


def _without_secrets(value: Any, shown: Any) -> Any:
    """A rule must not take a mask for the value, so whatever holds one is unknown."""
    if value == shown:
        return value
    if type(value) is list:
        return list(map(_without_secrets, value, shown))
    if type(value) is dict and value.keys() == shown.keys():
        members = {name: _without_secrets(value[name], shown[name]) for name in value}
        if not any(members.get(form) is NOT_KEPT for form in ("all", "some")):
            return members
    return NOT_KEPT
