"""Seeded random policies that load, small edits of them, and requests to ask them.

rng = random.Random(seed)
policy = random_policy(rng, budgets=False)
path.write_text(to_turtle(policy), encoding="utf-8")
Gate.load(path).authorize(**random_request(rng, policy))

`graph=True` adds entities, graph paths and mappings, `sessions=True` adds recalls and the tests on
time and text, and `shell=True` adds rules on `$.shell`. Requests then follow the policy: they name
nodes, or bring a `history` or a line. A policy with a graph needs its data, as in `compare.load`:

policy = random_policy(rng, graph=True, sessions=True)
path.write_text(to_turtle(policy), encoding="utf-8")
data.write_text(data_turtle(policy), encoding="utf-8")
Gate.load(path, data=data).authorize(**random_request(rng, policy))

`policy.entities` has `Thing`, keyed by `$.args.thing`, and `Iri`, whose IRI is `$.args.iri`.
`graphs.random_data_edit` changes the data alone.
"""

from copy import deepcopy
from dataclasses import replace
from decimal import Decimal
from fnmatch import fnmatchcase

from capgate_kg.policy import Document
from capgate_kg.policy.validation import dead_rules
from capgate_kg.policy.validation.parsed import Parsed
from capgate_kg.policy.validation.stances import stances
from capgate_kg.syntax.iris import local_name
from tests.differential import pools
from tests.differential.asking import random_request
from tests.differential.conditions import (
    KEYS,
    MESSAGES,
    SETS,
    random_condition,
    random_path,
)
from tests.differential.line_rules import add_line_rules
from tests.differential.model import (
    BUILT_IN_LEVELS,
    Budget,
    Capability,
    Holder,
    Policy,
    Restriction,
)
from tests.differential.pools import HOUR, NOW
from tests.differential.surroundings import Author
from tests.differential.writing import data_turtle, to_turtle

__all__ = [
    "data_turtle",
    "random_edit",
    "random_policy",
    "random_request",
    "random_restriction",
    "to_turtle",
]

RESOURCES = ["Bank", "Files", "Cloud"]


def random_policy(rng, *, budgets=True, dates=True, graph=False, sessions=False, shell=False):
    """A policy with up to six principals. Without `dates`, no rule names a date."""
    policy = Policy(
        levels=dict(_some(rng, [("Intern", 5), ("Lead", 15), ("Owner", 99)], 0, 2)),
        resources={name: f"{name.lower()}:use" for name in _some(rng, RESOURCES, 0, 2)},
        sets={
            SETS["number"]: _some(rng, pools.OPERANDS["number"], 1, 3),
            SETS["text"]: _some(rng, pools.OPERANDS["text"], 1, 3),
            SETS["flag"]: _some(rng, [True, "acme", 5, Decimal("0.10")], 1, 3),
        },
    )
    for number in range(rng.randint(0, 3) if budgets else 0):
        _put(policy.budgets, _budget(rng, f"Pot{number}"))
    for name in [f"Grant{n}" for n in range(rng.randint(3, 7))] + _some(rng, ["refund"], 0, 1):
        _put(policy.capabilities, _capability(rng, policy, name, dates))
    kinds = ["Role"] * rng.randint(0, 3) + ["Human"] * rng.randint(1, 3)
    for number, kind in enumerate(kinds + ["Agent"] * rng.randint(1, 3)):
        _put(policy.holders, _holder(rng, policy, f"{kind.lower()}{number}", kind, dates))
    for kind in ("Prohibition", "Guardrail"):
        for _ in range(rng.randint(0, 2)):
            _put(policy.restrictions, random_restriction(rng, policy, kind))
    if graph or sessions:
        Author(rng, policy).extend(graph=graph, recalls=sessions)
    if shell:
        add_line_rules(rng, policy)
    return without_dead_rules(policy)


def _condition(rng, policy, helps):
    if policy.entities or policy.recalls:
        return Author(rng, policy).condition(helps)
    return random_condition(rng, helps)


def random_restriction(rng, policy, kind):
    """A prohibition or guardrail that `policy` does not have yet."""
    while True:
        rule = _restriction(rng, policy, kind)
        if rule.id not in _never_firing(replace(policy, restrictions={rule.id: rule})):
            return rule


def _restriction(rng, policy, kind):
    holders = _some(rng, list(policy.holders), 2, 3)
    taken = policy.restrictions
    return Restriction(
        next(f"{kind}{n}" for n in range(len(taken) + 1) if f"{kind}{n}" not in taken),
        kind,
        _some(rng, pools.RESTRICTED, 1, 2),
        applies_to=holders[1:] if rng.random() < 0.5 else [],
        excepted=holders[:1] if rng.random() < 0.4 else [],
        when=[_condition(rng, policy, False) for _ in range(rng.choice([0, 1, 1, 2]))],
        message=rng.choice(MESSAGES),
    )


def random_edit(rng, policy):
    """A copy of the policy with one small change, which may widen it, narrow it or do nothing."""
    policy = deepcopy(policy)
    holder = rng.choice(list(policy.holders.values()))
    capability = rng.choice(list(policy.capabilities.values()))
    earlier = list(policy.holders.values())[: list(policy.holders).index(holder.id)]
    match rng.randrange(13):
        case 0:
            holder.level = _level(rng, policy)
        case 1:
            _toggle(holder.resources, rng.choice(RESOURCES))
        case 2:
            _toggle(holder.capabilities, capability.id)
        case 3 if roles := [other.id for other in earlier if other.kind == "Role"]:
            _toggle(holder.roles, rng.choice(roles))
        case 4 if holder.kind != "Role":
            holder.acts_for = rng.choice([None, *(h.id for h in earlier if h.kind != "Role")])
        case 5:
            capability.level = _level(rng, policy)
        case 6:
            capability.limit = rng.choice([None, *pools.LIMITS])
        case 7:
            capability.checks = [] if capability.checks else [_condition(rng, policy, True)]
        case 8:
            capability.when = [] if capability.when else [_condition(rng, policy, True)]
        case 9 if capability.covers:
            capability.covers = _some(rng, pools.COVERS, 1, 3)
        case 10 if policy.restrictions:
            del policy.restrictions[rng.choice(list(policy.restrictions))]
        case 11:
            kind = rng.choice(["Prohibition", "Guardrail"])
            _put(policy.restrictions, random_restriction(rng, policy, kind))
        case _:
            _toggle(capability.requires, rng.choice(RESOURCES))
    return without_dead_rules(policy)


def has_dead_rule(policy):
    return without_dead_rules(deepcopy(policy)) != policy


def without_dead_rules(policy):
    """Take from each holder whatever would make one of its limits, checks or budgets idle."""
    for name in _never_firing(policy):
        if name in policy.recalls:
            policy.recalls[name].when = []
        elif policy.restrictions.pop(name, None) is None:
            policy.capabilities[name].when, policy.capabilities[name].checks = [], []
    for holder in policy.holders.values():
        held = [policy.capabilities[name] for name in holder.capabilities]
        holder.capabilities = [
            wide.id for wide in held if not any(_shadows(policy, wide, other) for other in held)
        ]
    return policy


def _never_firing(policy):
    """The rules that loading would refuse for binding nobody, or for tests that contradict."""
    unmapped = {name: replace(holder, mapped=None) for name, holder in policy.holders.items()}
    graph = Parsed([Document("policy.ttl", to_turtle(replace(policy, holders=unmapped)).encode())])
    parts = stances(graph)
    rule_of = {part.node: part.rule for part in parts}
    faults = dead_rules.faults(graph, parts)
    return {local_name(str(rule_of.get(fault.node, fault.node))) for fault in faults}


def _shadows(policy, wide, narrow):
    def bounded(capability):
        return capability.limit is not None or capability.checks or capability.budgets

    return (
        wide is not narrow
        and not (bounded(wide) or wide.when)
        and (bounded(narrow) or narrow.only_args or narrow.amount_from)
        and policy.rank(wide.level) <= policy.rank(narrow.level)
        and set(wide.requires) <= set(narrow.requires)
        and any(
            fnmatchcase(ours, theirs) or fnmatchcase(theirs, ours)
            for ours in wide.patterns
            for theirs in narrow.patterns
        )
    )


def _some(rng, pool, least, most):
    return rng.sample(pool, min(len(pool), rng.randint(least, most)))


def _maybe(rng, chance, pool):
    return rng.choice(pool) if pool and rng.random() < chance else None


def _put(group, node):
    group[node.id] = node


def _toggle(items, item):
    items.remove(item) if item in items else items.append(item)


def _level(rng, policy):
    return rng.choice([*BUILT_IN_LEVELS, *policy.levels])


def _dated(rng, node, dates):
    if dates:
        node.valid_from = _maybe(rng, 0.1, [NOW - HOUR, NOW.astimezone(pools.INDIA)])
        node.valid_until = _maybe(rng, 0.1, [NOW + HOUR, NOW + 2 * HOUR])
    return node


def _budget(rng, name):
    limit = _maybe(rng, 0.6, [10, 100, Decimal("600.5"), 2000])
    return Budget(
        name,
        limit=limit,
        unit=None if limit is None else _maybe(rng, 0.7, pools.UNITS),
        max_calls=_maybe(rng, 1 if limit is None else 0.3, [1, 3, 10]),
        window_seconds=_maybe(rng, 0.5, [60, 3600]),
        shared=rng.choice([None, True, False]),
        per=_maybe(rng, 0.4, ["$.args.text", "$.facts.number", "$.args.flag"]),
    )


def _capability(rng, policy, name, dates):
    unit = _maybe(rng, 0.5, pools.UNITS)
    fitting = [pot.id for pot in policy.budgets.values() if pot.limit is None or pot.unit == unit]
    capability = Capability(
        name,
        _level(rng, policy) if rng.random() < 0.5 else "Public",
        covers=[] if name in pools.TOOLS else _some(rng, pools.COVERS, 1, 4),
        requires=_some(rng, RESOURCES, 1, 2) if rng.random() < 0.3 else [],
        limit=_maybe(rng, 0.35, pools.LIMITS),
        unit=unit,
        amount_from=_maybe(rng, 0.2, [random_path(rng, "number", rng.random() < 0.5)]),
        only_args=rng.sample(KEYS, len(KEYS) - rng.randint(0, 1)) if rng.random() < 0.1 else [],
        when=[random_condition(rng, True) for _ in range(rng.choice([0] * 6 + [1, 1, 2]))],
        checks=[random_condition(rng, True) for _ in range(rng.choice([0] * 4 + [1, 1, 2]))],
        budgets=_some(rng, fitting, 0, 2),
    )
    return _dated(rng, capability, dates)


def _holder(rng, policy, name, kind, dates):
    """Refers only to earlier holders, so there is no cycle."""
    roles = [holder.id for holder in policy.holders.values() if holder.kind == "Role"]
    holder = Holder(
        name,
        kind,
        level=_level(rng, policy) if rng.random() < 0.7 else None,
        resources=_some(rng, RESOURCES, 0, 3),
        capabilities=_some(rng, list(policy.capabilities), *((0, 3) if kind == "Role" else (2, 6))),
        roles=_some(rng, roles, 0, 2),
    )
    if kind == "Role":
        return holder
    holder.own = {f"own-{each}": _some(rng, pools.OPERANDS[each], 0, 2) for each in SETS}
    holder.name = _maybe(rng, 0.3, [f"Zoë {name}", f'a "{name}" }}'])
    others = [principal.id for principal in policy.principals]
    holder.acts_for = _maybe(rng, 0.35 if kind == "Agent" else 0.1, others)
    return _dated(rng, holder, dates)
