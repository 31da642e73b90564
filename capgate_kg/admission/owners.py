"""Which policy a row of the ledger belongs to. Names recur between policies, and IRIs do not."""

from heapq import nsmallest

from pyoxigraph import NamedNode

from capgate_kg.decision.request import Request
from capgate_kg.graph.engine import Engine
from capgate_kg.policy.documents import RELATIVE_ROOT
from capgate_kg.policy.store import UNNAMED
from capgate_kg.policy.vocabulary import CG

_PASSING = (UNNAMED, RELATIVE_ROOT)  # How the IRIs of blank nodes and relative names start.
_TYPE = NamedNode("http://www.w3.org/1999/02/22-rdf-syntax-ns#type")
_SIGNS = 8


def owner_of(engine: Engine, request: Request) -> tuple[str, str]:
    """What ties a call to its policy, and the agent's IRI if it has one that outlives edits.

    An agent with none is known by its name, so a rejection still stands after any edit.
    """
    standing = engine.authority.chain(request.agent, request.capability)[0]
    if standing.principal is None:
        return "", ""
    if not (iri := standing.principal.iri).startswith(_PASSING):
        return iri, iri
    others = (grant.capability.iri for grant in standing.grants)
    return next((iri for iri in others if not iri.startswith(_PASSING)), engine.policy.digest), ""


def is_ours(engine: Engine, agent: str, owner: str) -> bool:
    """Whether a call belongs to this policy."""
    principal = engine.authority.principal(agent)
    return principal is not None and (
        owner in (principal.iri, engine.policy.digest)
        or owner in engine.authority.capabilities_of(principal)
    )


def signs_of(engine: Engine) -> list[str]:
    """What ties the user's words to a policy: a few agents' IRIs, or else capabilities'."""
    for kind in ("Agent", "Capability"):
        quads = engine.policy.store.quads_for_pattern(None, _TYPE, NamedNode(CG + kind))
        iris = (quad.subject.value for quad in quads if isinstance(quad.subject, NamedNode))
        if lasting := nsmallest(_SIGNS, (iri for iri in iris if not iri.startswith(_PASSING))):
            return lasting
    return [engine.policy.digest]


def has_sign(engine: Engine, signs: list[str]) -> bool:
    typed = engine.policy.store.quads_for_pattern
    return signs == [engine.policy.digest] or any(
        any(typed(NamedNode(iri), _TYPE, NamedNode(CG + kind)))
        for iri in signs
        if ":" in iri
        for kind in ("Agent", "Capability")
    )
