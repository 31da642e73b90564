"""Small random edits of every kind that can change a verdict."""

from copy import deepcopy
from dataclasses import replace

from tests.differential import pools
from tests.differential.generate import random_edit, without_dead_rules
from tests.differential.graphs import KEYS, THINGS, VALUED, random_data_edit
from tests.differential.model import Combination, ex


def edited(rng, policy):
    """A copy of the policy with one change. It may not be valid."""
    if rng.random() < 0.3:
        return random_edit(rng, policy)
    policy = deepcopy(policy)
    rng.choice(_EDITS)(rng, policy)
    return without_dead_rules(policy)


def edited_around(rng, policy):
    """As `edited`, for a policy that reads the graph and the session."""
    if rng.random() < 0.2:
        return random_edit(rng, policy)
    policy, triples = deepcopy(policy), rng.choice(["data", "data", "data", "stated"])
    principal, recall = rng.choice(policy.principals), _any(rng, policy.recalls)
    match rng.randrange(9):
        case 0 | 1 | 2:
            for _ in range(rng.randint(1, 6)):
                policy = random_data_edit(rng, policy)
        case 3:
            kept = [each for each in getattr(policy, triples) if rng.random() < 0.9]
            setattr(policy, triples, kept)
        case 4:
            policy.data += [(rng.choice(THINGS), ex("code"), rng.choice(KEYS))]
            policy.data += [(rng.choice(THINGS), VALUED["number"], rng.choice([0, 2, 500]))]
        case 5:
            recall.window_seconds = rng.choice([None, 30, 60, 3600])
        case 6:
            recall.patterns = _varied(rng, recall.patterns, pools.TOOLS)
        case 7 if principal.kind == "Agent":
            principal.must_act_for = not principal.must_act_for
        case _:
            _principal(rng, policy)
    return without_dead_rules(policy)


def _any(rng, group):
    return rng.choice(list(group.values()))


def _varied(rng, items, pool):
    """The list with an item added, dropped or replaced. It never becomes empty."""
    kept = rng.sample(items, max(len(items) - rng.randint(0, 1), 0))
    return list(dict.fromkeys(kept if kept and rng.random() < 0.5 else [*kept, rng.choice(pool)]))


def _principal(rng, policy):
    principal = rng.choice(policy.principals)
    match rng.randrange(5):
        case 0:
            principal.kind = "Human" if principal.kind == "Agent" else "Agent"
        case 1:
            principal.name = "renamed"
        case 2:
            principal.valid_until = rng.choice([None, pools.NOW, pools.NOW + pools.HOUR])
        case 3:
            principal.acts_for = None
        case _:
            key = rng.choice(list(principal.own))
            pool = pools.OPERANDS[key.removeprefix("own-")]
            principal.own[key] = _varied(rng, principal.own[key], pool)


def _capability(rng, policy):
    rule = _any(rng, policy.capabilities)
    match rng.randrange(6):
        case 0:
            rule.unit = rng.choice([None, "usd", *pools.UNITS])
        case 1:
            rule.amount_from = rng.choice([None, "$.args.number", "$.facts.number"])
        case 2:
            rule.only_args = rule.only_args[1:] if rule.only_args else ["text", "number"]
        case 3:
            rule.valid_from = rng.choice([None, pools.NOW - pools.HOUR, pools.NOW])
        case 4:
            rule.when, rule.checks = rule.checks, rule.when
        case _:
            rule.budgets = rule.budgets[1:]


def _budget(rng, policy):
    if policy.budgets:
        budget = _any(rng, policy.budgets)
        change = rng.choice(
            [
                {"limit": budget.limit and budget.limit * rng.choice([0, 2])},
                {"max_calls": rng.choice([1, 3, 10])},
                {"window_seconds": rng.choice([None, 60, 3600])},
                {"shared": not budget.shared},
                {"per": rng.choice([None, "$.args.text"])},
            ]
        )
        policy.budgets[budget.id] = replace(budget, **change)


def _restriction(rng, policy):
    if policy.restrictions:
        rule = _any(rng, policy.restrictions)
        match rng.randrange(4):
            case 0:
                rule.patterns = _varied(rng, rule.patterns, pools.RESTRICTED)
            case 1:
                rule.kind = "Guardrail" if rule.kind == "Prohibition" else "Prohibition"
            case 2:
                rule.excepted = _varied(rng, rule.excepted, list(policy.holders))
            case _:
                rule.applies_to = _varied(rng, rule.applies_to, list(policy.holders))


def _set_or_rank(rng, policy):
    if policy.levels and rng.random() < 0.3:
        policy.levels[rng.choice(list(policy.levels))] = rng.choice([1, 12, 25, 50])
    else:
        name = rng.choice(list(policy.sets))
        pool = [*pools.OPERANDS["number"], *pools.OPERANDS["text"]]
        policy.sets[name] = _varied(rng, policy.sets[name], pool)


def edit_condition(rng, policy):
    pending = [c for rule in policy.capabilities.values() for c in (*rule.when, *rule.checks)]
    pending += [c for rule in policy.restrictions.values() for c in rule.when]
    for node in pending:
        pending += node.parts if isinstance(node, Combination) else []
    if not pending:
        return
    node = rng.choice(pending)
    if isinstance(node, Combination):
        if node.combinator != "not" and rng.random() < 0.5:
            node.combinator = "allOf" if node.combinator == "anyOf" else "anyOf"
        else:
            node.parts = node.parts[1:] or node.parts
    elif rng.random() < 0.2:
        node.if_absent = rng.choice([None, True, False])
    else:
        test = rng.choice(list(node.tests))
        alike = [x for c in pending for x in getattr(c, "tests", {}).get(test, [])]
        if test in ("atMost", "atLeast", "maxAge"):
            node.tests[test] = [rng.choice([*alike, 1, 5, 60])]
        else:
            node.tests[test] = _varied(rng, node.tests[test], alike)


_EDITS = [_principal, _capability, _budget, _restriction, _set_or_rank, *[edit_condition] * 2]
