"""What a policy's rules can read of a session, which is all that the ledger keeps of one."""

import json
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property, lru_cache, partial
from typing import Any
from weakref import WeakKeyDictionary

from capgate_kg.conditions.keeping import NOT_KEPT, Steps, kept, restored
from capgate_kg.decision.values import snapshot
from capgate_kg.errors import RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.graph.session_readers import session_readers
from capgate_kg.graph.sparql import select
from capgate_kg.ledger.credentials import masked
from capgate_kg.rules import Capability, Restriction
from capgate_kg.syntax import json_text
from capgate_kg.syntax.paths import UNKNOWN, Path
from capgate_kg.syntax.patterns import PatternIndex, caseless

MAX_KEPT_BYTES = 256 * 1024
"""Of what rules read in one call's arguments, in one result or in one message, as JSON."""

_DECODE = json.JSONDecoder(parse_float=Decimal).decode


class SessionNeeds:
    """Most calls need none of the rules compiled, so that waits until one does."""

    def __init__(self, engine: Engine) -> None:
        self._rules, self._policy = engine.authority.rules, engine.policy
        self._reads_history = engine.reads_history
        self.consults = lru_cache(1024)(self._consults)
        self.within = lru_cache(1024)(self._within)

    @cached_property
    def hears(self) -> bool:
        signs = (b"said", b"\\u", b"\\U")  # The word could be written with escapes.
        may = any(sign in each.data for each in self._policy.documents for sign in signs)
        return may and any(p.root == "session" and p.steps[0] == "said" for p in self._paths)

    @cached_property
    def _named(self) -> list[tuple[str, str, Callable[[], Capability | Restriction]]]:
        """Each name pattern in the policy, its rule's IRI, and what compiles that rule."""
        kinds = ("covers", self._rules.capability), ("restrictions", self._rules.restriction)
        return [
            (caseless(text.value), iri.value, partial(rule, iri.value))
            for query, rule in (kinds if self._reads_history else ())
            for iri, text in select(self._policy.store, query)
        ]

    @cached_property
    def _paths(self) -> set[Path]:
        """Those of the rules that may read a session."""
        readers = session_readers(self._policy.store)
        rules = (rule() for _, iri, rule in self._named if iri in readers)
        return {path for rule in rules for path in rule.reads.paths}

    @cached_property
    def _index(self) -> PatternIndex[Callable[[], Capability | Restriction]]:
        return PatternIndex((pattern, rule) for pattern, _, rule in self._named)

    def _consults(self, capability: str) -> bool:
        """Whether anybody's rule for this call reads the session."""
        return any(rule().reads.history for rule in self._index.find(caseless(capability)))

    def awaits(self, capability: str) -> bool:
        """Whether a rule reads how such a call ends."""
        return any(steps[:1] in (("status",), ("result",)) for steps in self.within(capability))

    def body(self, capability: str, field: str, value: Any) -> str:
        """What to store of a call's "args" or "result"."""
        wanted = [steps[1:] for steps in self.within(capability) if steps[:1] == (field,)]
        return written(value, wanted)

    def _within(self, capability: str) -> list[Steps]:
        recalls = self._rules.recalls if self._reads_history else ()
        names = {recall.name for recall in recalls if recall.names(capability)}
        earlier = (path for path in (self._paths if names else ()) if path.root == "earlier")
        return [path.steps[2:] for path in earlier if path.steps[0] in names]


_NEEDS: WeakKeyDictionary[Engine, SessionNeeds] = WeakKeyDictionary()


def needs_of(engine: Engine) -> SessionNeeds:
    return _NEEDS.get(engine) or _NEEDS.setdefault(engine, SessionNeeds(engine))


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
