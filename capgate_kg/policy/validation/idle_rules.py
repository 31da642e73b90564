"""Rules that are well formed, and would silently do nothing."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from rdflib import URIRef

from capgate_kg.policy.validation.literals import number_of, text_of
from capgate_kg.policy.validation.nodes import covered_names
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term, is_blank
from capgate_kg.rules.within import Needs, needs_no_more
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.patterns import PatternSet, caseless
from capgate_kg.text import quoted

_SAFEGUARDS = ("limit", "check", "budget")
_CONDITIONS = (
    *_SAFEGUARDS,
    "when",
    "onlyArgs",
    "amountFrom",
    "unitFrom",
    "validFrom",
    "validUntil",
    "approvals",
)
_FEW_PAIRS = 100


def faults(graph: Parsed) -> Iterator[Fault]:
    """Safeguards that another grant bypasses, and rules on names or values that nobody uses."""
    yield from _bypassed_safeguards(graph)
    yield from _misnamed_restrictions(graph)
    yield from _misread_operands(graph)


def _bypassed_safeguards(graph: Parsed) -> Iterator[Fault]:
    capabilities = graph.instances("Capability")
    guarded = {node for node in capabilities if graph.has(node, *_SAFEGUARDS)}
    free = {node for node in capabilities if not graph.has(node, *_CONDITIONS)}
    free = {node for node in free if not graph.is_true(node, "independent")}
    if not guarded or not free:
        return

    @cache
    def names(capability: Term) -> list[str]:
        return covered_names(graph, capability)

    @cache
    def patterns(capability: Term) -> PatternSet:
        return PatternSet(names(capability))

    def bypassed_name(strict: Term, lax: Term) -> str | None:
        # Read as text, a pattern matches another only if that one covers all that it does.
        name = next(filter(patterns(lax).matches, names(strict)), None)
        return name if name and needs_no_more(_needs(graph, lax), _needs(graph, strict)) else None

    compared = set()
    for holder in graph.subjects.get("hasCapability", ()):
        held = graph.values(holder, "hasCapability")
        stricts = [node for node in held if node in guarded]
        laxes = [node for node in held if node in free]
        if len(stricts) * len(laxes) > _FEW_PAIRS:
            anything = PatternSet([name for lax in laxes for name in names(lax)])
            stricts = [node for node in stricts if any(map(anything.matches, names(node)))]
        for pair in ((strict, lax) for strict in stricts for lax in laxes):
            if pair in compared:
                continue
            compared.add(pair)
            if (name := bypassed_name(*pair)) is not None:
                strict, lax = pair
                safeguard = next(key for key in _SAFEGUARDS if graph.has(strict, key))
                other = "a blank capability" if is_blank(lax) else local_name(str(lax))
                message = (
                    f"its cg:{safeguard} would do nothing, because {other} is held too "
                    f"and allows {quoted(name)} freely"
                )
                hint = "narrow or remove that capability, or use a cg:Guardrail"
                yield Fault(message, holder, "hasCapability", strict, hint)


def _needs(graph: Parsed, capability: Term) -> Needs:
    levels = graph.values(capability, "authorizationLevel")
    ranks = (number_of(rank) for level in levels for rank in graph.values(level, "rank"))
    return Needs(next(ranks, None), set(graph.values(capability, "requires")))


def _misnamed_restrictions(graph: Parsed) -> Iterator[Fault]:
    rules = list(graph.statements("forbids", "guards", "calls"))
    if not rules:
        return
    by_spelling: dict[str, list[URIRef]] = defaultdict(list)
    real_names: set[str] = set()
    for node in graph.instances("Capability"):
        real_names.update(map(caseless, covered_names(graph, node)))
        for spelling in () if is_blank(node) else (str(node), local_name(str(node))):
            by_spelling[caseless(spelling)].append(node)

    @cache
    def meet(rule: URIRef, key: str, capability: URIRef) -> bool:
        """Whether the rule names something that the capability covers."""
        restricted = [caseless(text) for text in graph.texts(rule, key)]
        covered = [caseless(name) for name in covered_names(graph, capability)]
        if any(map(PatternSet(restricted).matches, covered)):
            return True
        # A "*" covers the text "ex:Everything" too, but no tool is called that.
        specific = PatternSet(name for name in covered if name.strip("*"))
        anything = PatternSet(covered)
        own_iri = caseless(str(capability))
        return any(
            (specific if caseless(_as_iri(graph, text)) == own_iri else anything).matches(
                caseless(text)
            )
            for text in graph.texts(rule, key)
        )

    for rule, key, value in rules:
        text = text_of(value)
        if text is None or caseless(text) in real_names:
            continue
        named = by_spelling.get(caseless(_as_iri(graph, text)), ())
        if named and not any(meet(rule, key, capability) for capability in named):
            message = "this is a capability's IRI, and no request asks for it by that name"
            hint = f"did you mean {quoted(covered_names(graph, named[0])[0])}?"
            yield Fault(message, rule, key, value, hint)


def _misread_operands(graph: Parsed) -> Iterator[Fault]:
    """In a blocklist, either slip would leave the values that were meant unblocked."""
    sets = {str(node) for node in graph.instances("Set") if not is_blank(node)}
    for node, key, value in graph.statements("oneOf", "noneOf", "member"):
        text = text_of(value)
        if text is None:
            if str(value) == "000":
                yield Fault("to Turtle, 1,000 is two values", node, key, value, "write 1000")
        elif key != "member" and sets and _as_iri(graph, text) in sets:
            yield Fault("in quotes, this is text and not the set", node, key, value, "drop them")


def _as_iri(graph: Parsed, text: str) -> str:
    """The IRI that a text would be without its quotes."""
    prefix, colon, rest = text.strip().strip("<>").partition(":")
    return graph.prefixes.get(prefix, prefix + colon) + rest if colon else prefix
