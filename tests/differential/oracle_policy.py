"""A policy as the oracle reads it: what does not depend on the call is worked out once."""

from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from tests.differential import oracle_graph
from tests.differential.model import NAMESPACE, Holder, Policy
from tests.differential.oracle_values import matches, one_of


class Standing(NamedTuple):
    """What a principal has, with its roles. The rules are those for one name."""

    principal: Holder
    level: str
    resources: set
    capabilities: list
    prohibitions: list
    guardrails: list


class Reading(Policy):
    """The policy must not change afterwards."""

    principals = cached_property(Policy.principals.fget)

    def __init__(self, policy):
        super().__init__(**vars(policy))
        self.triples = oracle_graph.triples_of(policy)
        for method in ("chain", "identities", "standing", "rank", "reach", "is_recalled"):
            setattr(self, method, cache(getattr(self, method)))
        self.named = lru_cache(None, typed=True)(self.named)

    def chain(self, name):
        """The principal of that name, and those that it acts for."""
        chain = [each for each in self.principals if each.called == name]
        while chain and chain[-1].acts_for:
            chain.append(self.holders[chain[-1].acts_for])
        return chain

    def identities(self, holder):
        """Its own id, and those of all its roles."""
        return {holder}.union(*map(self.identities, self.holders[holder].roles))

    def standing(self, principal, lent, name):
        own = self.identities(principal)
        identities = own.union(*map(self.identities, lent))
        holders = [self.holders[each] for each in identities]
        held = sorted({capability for each in holders for capability in each.capabilities})
        binding = [
            rule
            for rule in self.restrictions.values()
            if is_named_loosely(name, rule.patterns)
            and (not rule.applies_to or identities & set(rule.applies_to))
            and not own & set(rule.excepted)
        ]
        return Standing(
            self.holders[principal],
            max((each.level or "Public" for each in holders), key=self.rank),
            {resource for each in holders for resource in each.resources},
            [rule for rule in map(self.capabilities.get, held) if covers(rule, name)],
            [rule for rule in binding if rule.kind == "Prohibition"],
            [rule for rule in binding if rule.kind == "Guardrail"],
        )

    def is_recalled(self, recall, name):
        return is_named_loosely(name, self.recalls[recall].patterns)

    def reach(self, node, path):
        return list(oracle_graph.reach(self.triples, node, path))

    def named(self, entity, scalar):
        """The nodes that a value could mean."""
        entity = self.entities[entity]

        def is_named(node):
            if entity.key is None:
                return node.spelt.startswith("ex:") and scalar == NAMESPACE + node.spelt[3:]
            return one_of(scalar, self.reach(node, entity.key))

        return list(filter(is_named, oracle_graph.members(self.triples, entity.of_class)))


def covers(capability, name):
    return any(matches(pattern, name) for pattern in capability.patterns)


def is_named_loosely(name, patterns):
    name = name.strip().casefold()
    return any(matches(pattern.strip().casefold(), name) for pattern in patterns)
