"""The values that a search for a witness may give each part of a request."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, TypeAlias

from capgate_kg.conditions.condition import Condition
from capgate_kg.conditions.context import Own
from capgate_kg.conditions.reads import Reads
from capgate_kg.conditions.tree import REQUESTER, Entity
from capgate_kg.graph.sparql import scalar
from capgate_kg.policy.vocabulary import RDF, RDFS
from capgate_kg.questions.definitions import entities_in, recalls_in
from capgate_kg.questions.diff.chains import Suspicion
from capgate_kg.questions.diff.drift import ANYWHERE
from capgate_kg.questions.diff.samples import as_json, call_of, calls_for, probes_of, samples_for
from capgate_kg.questions.diff.sides import ComparedPolicy
from capgate_kg.rules import Capability, Principal, Restriction
from capgate_kg.syntax.graph_paths import Node, combined, link
from capgate_kg.syntax.numbers import around, spell
from capgate_kg.syntax.paths import Path, parse_path
from capgate_kg.syntax.times import SECOND, format_instant

Key: TypeAlias = str | Path

AT_THE_LIMIT = "limit"
"""The key of an operand, whose value for the request is to be its amount."""
RULES_A_LINK = 8

_NEARBY = 64
_KEYS = 12
_PEOPLE = 6
_MEMBERS = combined(
    "/", [combined("*", [link(RDFS + "subClassOf", True)]), link(RDF + "type", True)]
)


class WitnessOptions(dict[Key, list[Any]]):
    """Drawn from the rules on one name, in both versions, and from the graph around the change."""

    def __init__(
        self,
        versions: Sequence[ComparedPolicy],
        suspicion: Suspicion,
        agent: str,
        name: str,
        now: int,
    ) -> None:
        links = [v.link(each) for v in versions for each in v.profiles.chain(agent)[:RULES_A_LINK]]
        doubt = suspicion.doubt
        held = [(doubt.held.rule, suspicion.new)]
        held += [(doubt.former.rule, suspicion.old)] if doubt.former and suspicion.old else []
        held += [(h.rule, by) for by in links for h in by.held.including(name)[:RULES_A_LINK]]
        rules: list[tuple[Capability | Restriction, Own]] = [
            (r, by.principal.own) for r, by in held
        ]
        rules += [
            (r, by.principal.own) for by in links for r in by.reach.restrictions.on_some(name)
        ]
        each_reads = [rule.reads for rule, _ in rules]
        reads = Reads.of_all(each_reads)
        recalls = list(dict.fromkeys(r for each in each_reads for r in recalls_in(each).values()))
        probes = {
            p for rule, own in rules for c in _conditions(rule) for p in probes_of(c.tree, own)
        }
        for recall in recalls:
            for condition in recall.when:
                probes.update(
                    probes_of(condition.tree, suspicion.new.principal.own, call_of(recall))
                )
        pairs: list[tuple[Key, Any]] = [("history", {})] * reads.history
        pairs += _in_the_graph(versions[0], suspicion, agent, name, reads)
        pairs += calls_for(recalls, now)
        pairs += (
            (path, each) for path, values in samples_for(probes, now).items() for each in values
        )
        pairs += _bounds([rule for rule, _ in held], [each.principal for each in links])
        found: dict[Key, dict[str, Any]] = {}
        for key, value in pairs:
            # One earlier call serves both versions of a recall.
            plain = key._replace(recall=None) if isinstance(key, Path) else key
            found.setdefault(plain, {})[repr(value)] = value
        super().__init__((key, list(values.values())) for key, values in found.items())
        self._needs_many = reads.graph or reads.history

    def opening(self) -> dict[Key, Any]:
        """The first of each. A look-up helps only along with the arguments that it goes with."""
        first = {key: values[0] for key, values in self.items() if key not in ("at", "unit")}
        return first if self._needs_many else {}


def _conditions(rule: Capability | Restriction) -> tuple[Condition, ...]:
    return rule.when + rule.checks if isinstance(rule, Capability) else rule.when


def _in_the_graph(
    version: ComparedPolicy, suspicion: Suspicion, agent: str, name: str, reads: Reads
) -> Iterator[tuple[Key, Any]]:
    """Keys of entities, and people to act for, nearest the change or the caller first."""
    profiles = version.profiles
    must_act_for = suspicion.new.principal.must_act_for
    people = (
        version.authority.holders(name, humans_only=True) if must_act_for or reads.graph else ()
    )
    near: list[Node] = []
    if reads.graph:
        callers = [Node.of(profiles.iri(each)) for each in profiles.chain(agent)]
        for caller in callers:
            shifted = (n for s in suspicion.new.shifts for n in islice(s.nodes(caller), _NEARBY))
            near += sorted(node for node in shifted if node != ANYWHERE)
        near += [*callers, *(Node.of(profiles.iri(each)) for each in people[:2])]
        triples = version.side.engine.knowledge.triples
        steps = [link(iri, back) for iri in sorted(reads.links) for back in (False, True)]
        for node in near[:_KEYS] if steps else ():
            around_it = triples.reach(node, combined("+", [combined("|", steps)]), _NEARBY)
            near += sorted(each for each in around_it if isinstance(each, Node))
        near = list(dict.fromkeys(near))
        for entity in entities_in(reads):
            keys = (
                islice(_keys(version, entity, near), _KEYS) if entity.path.root != "focus" else ()
            )
            yield from ((entity.path, key) for key in keys)
    if must_act_for or reads.has(REQUESTER):
        names = filter(None, (profiles.humans.get(node.iri or "") for node in near))
        yield from (("acting_for", each) for each in [*islice(names, _PEOPLE), *people[:_PEOPLE]])


def _keys(version: ComparedPolicy, entity: Entity, near: list[Node]) -> Iterator[Any]:
    triples = version.side.engine.knowledge.triples
    members = triples.reach(Node.of(entity.of_class), _MEMBERS, _KEYS)
    for node in dict.fromkeys([*near, *sorted(each for each in members if isinstance(each, Node))]):
        if node.iri is not None and triples.is_a(node.iri, entity.of_class):
            if entity.key is None:
                yield node.iri
            else:
                keys = sorted(triples.reach(node, link(entity.key)), key=str)
                yield from (as_json(scalar(key)) for key in keys if not isinstance(key, Node))


def _bounds(rules: list[Capability], principals: list[Principal]) -> Iterator[tuple[Key, Any]]:
    limits = [rule.limit for rule in rules] + [b.limit for rule in rules for b in rule.budgets]
    near = (amount for limit in limits if limit is not None for amount in around(limit)[:2])
    amounts = [*near, 1, 0]
    yield from (("amount", spell(amount)) for amount in amounts)
    units = [*filter(None, (rule.unit for rule in rules)), "other"]
    yield from (("unit", unit) for unit in units)
    for dates in filter(None, [*(r.dates for r in rules), *(p.dates for p in principals)]):
        moments = (at - lag for at in dates if at is not None for lag in (0, SECOND))
        yield from (("at", format_instant(at)) for at in moments)
    expected = {name for rule in rules for name in rule.only_args or ()}
    common = expected.intersection(*(rule.only_args for rule in rules if rule.only_args))
    for name in [*sorted(expected - common), "other"]:
        yield parse_path("$.args")._replace(steps=(name,)), "x"
    for rule in rules:
        yield from ((AT_THE_LIMIT, operand) for operand in rule.operands)
        yield from ((rule.unit_from, unit) for unit in units if rule.unit_from)
        stated = (p for operand in rule.operands for p in operand.paths if isinstance(p, Path))
        for path in filter(None, [rule.amount_from, *(b.per for b in rule.budgets), *stated]):
            scale = (path is rule.amount_from and rule.amount_scale) or 1
            values = (as_json(Decimal(amount) / scale) for amount in amounts)
            yield from ((path, [value] if path.plural else value) for value in values)
