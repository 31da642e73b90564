"""What an approval covers of the graph."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from capgate_kg.conditions.context import Context
from capgate_kg.conditions.readings import of_condition, of_operands
from capgate_kg.decision.request import Request
from capgate_kg.rules import Standing


def values_read(chain: Iterable[Standing], request: Request) -> set[str]:
    """A digest for each condition or limit that reads the graph, of all that it reads there."""
    texts = (f"{each.name} {text}" for each in chain for text in _readings(each, request) if text)
    return {sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32] for text in texts}


def _readings(standing: Standing, request: Request) -> Iterator[str]:
    if standing.principal is None:
        return
    context = Context(request, standing.principal.own, standing.principal.iri)
    conditions = [c for rule in standing.prohibitions + standing.guardrails for c in rule.when]
    for capability in (grant.capability for grant in standing.grants):
        conditions += capability.when + capability.checks
        yield from (of_operands(each, context) for each in capability.operands)
    yield from (of_condition(each, context) for each in conditions)
