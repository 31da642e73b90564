"""A second implementation of the decision: no SPARQL, no memo, no index, no product code.

`spending` lists the calls admitted so far as (pot, amount, time). A pot is (the budget, the
principal or None if it is shared, the `cg:per` value or None).
"""

import math
import unicodedata
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from tests.differential.oracle_conditions import ABSENT, Scene, resolve, select, truth
from tests.differential.oracle_values import MAX_DIGITS, is_scalar, matches, number, total

UNCOMPARED = {"amount-missing", "amount-invalid", "unit-mismatch"}
WORST_LAST = ["allow", "escalate", "deny"]


class Answer(NamedTuple):
    verdict: str
    codes: set
    charges: dict


class People(NamedTuple):
    """What a ledger says, and the capability whose holders' yeses are being counted."""

    suspended: set = frozenset()
    loans: list = ()
    counting: str | None = None


NOBODY = People()


def decide(policy, request, spending=(), approver=None, people=NOBODY):
    """With an `approver`, the answer if that human made the call, for the same requester."""
    answers, scene = [], scene_of(policy, request)
    for name in [approver] if approver else (request["agent"], request.get("acting_for")):
        chain = _chain(policy, name)
        if name is not None and not chain:
            answers.append(_deny("unknown-agent"))
        for link in chain:
            link = _borrowing(policy, request, link, people)
            answers.append(_judge(scene._replace(caller=link), spending, people))
    verdict = max((answer.verdict for answer in answers), key=WORST_LAST.index)
    codes = {code for answer in answers if answer.verdict == verdict for code in answer.codes}
    charges = {}
    for answer in answers if verdict != "deny" else []:
        for pot, amount in answer.charges.items():
            charges[pot] = max(amount, charges.get(pot, 0))
    return Answer(verdict, codes, charges)


def approvers(policy, request, spending=(), people=NOBODY):
    """(name, level) of each human whose yes would count, given that the request escalates."""
    able = [
        (human.called, _level(policy, _borrowing(policy, request, human, people)))
        for human in policy.principals
        if human.kind == "Human" and ways(policy, request, spending, human.called, people)
    ]
    return sorted(able, key=lambda pair: (policy.rank(pair[1]), pair[0]))


def ways(policy, request, spending, human, people):
    """A human's allows, by the capability that a yes would count toward. None is for outright."""
    is_apart = parties(policy, request).isdisjoint(each.id for each in _chain(policy, human))
    joint = [
        rule.id
        for rule in policy.capabilities.values()
        if (is_apart if rule.independent else rule.approvals)
    ]
    found = {}
    for way in (None, *joint) if human != request["agent"] else ():
        answer = decide(policy, request, spending, human, people._replace(counting=way))
        if answer.verdict == "allow" and None not in found:
            found[way] = answer
    return found


def parties(policy, request):
    return {each.id for key in ("agent", "acting_for") for each in _chain(policy, request.get(key))}


def holds(policy, request, name, people):
    """Whether that principal has any capability for the request's name."""
    return bool(
        _covering(policy, request, _borrowing(policy, request, _chain(policy, name)[0], people))
    )


def counts(policy, request, loan, people):
    role, borrower, lender = (policy.holders[each] for each in loan[:3])
    age, hours = loan[3:]
    return (
        age < min(hours, role.max_hours or 0)
        and lender.kind == "Human"
        and lender.called not in people.suspended
        and _in_date(lender, request)
        and any(each.id in role.grantable_by for each in _with_roles(policy, lender))
        and lender not in _chain(policy, borrower.called)
    )


def scene_of(policy, request):
    last = _chain(policy, request.get("acting_for") or request["agent"])[-1:]
    requester = next((each for each in last if each.kind == "Human"), None)
    return Scene(policy, request, next(iter(_chain(policy, request["agent"])), None), requester)


def _borrowing(policy, request, principal, people):
    own = [loan for loan in people.loans if loan[1] == principal.id]
    lent = [loan[0] for loan in own if counts(policy, request, loan, people)]
    return replace(principal, roles=principal.roles + lent) if lent else principal


def _chain(policy, name):
    chain = [each for each in policy.principals if each.called == name]
    while chain and chain[-1].acts_for:
        chain.append(policy.holders[chain[-1].acts_for])
    return chain


def _deny(code):
    return Answer("deny", {code}, {})


def _now(request):
    return datetime.fromisoformat(request["at"])


def _in_date(node, request):
    if node.valid_from is not None and _now(request) < node.valid_from:
        return False
    return node.valid_until is None or _now(request) < node.valid_until


def _with_roles(policy, holder):
    roles = [policy.holders[name] for name in holder.roles]
    return [holder, *(each for role in roles for each in _with_roles(policy, role))]


def _level(policy, principal):
    return max((h.level or "Public" for h in _with_roles(policy, principal)), key=policy.rank)


def _fires(kind, scene):
    policy, request, principal, *_ = scene
    identities = {holder.id for holder in _with_roles(policy, principal)}
    own = {holder.id for holder in _with_roles(policy, policy.holders[principal.id])}
    name = request["capability"].strip().casefold()
    return any(
        rule.kind == kind
        and any(matches(pattern.strip().casefold(), name) for pattern in rule.patterns)
        and (not rule.applies_to or identities & set(rule.applies_to))
        and not own & set(rule.excepted)
        and all(truth(each, scene) is not False for each in rule.when)
        for rule in policy.restrictions.values()
    )


def _covering(policy, request, principal):
    held = {name for holder in _with_roles(policy, principal) for name in holder.capabilities}
    return [
        capability
        for capability in map(policy.capabilities.get, sorted(held))
        if any(matches(pattern, request["capability"]) for pattern in capability.patterns)
    ]


def _judge(scene, spending, people):
    policy, request, principal, *_ = scene
    if principal.called in people.suspended:
        return _deny("suspended")
    if not _in_date(principal, request):
        return _deny("agent-inactive")
    if principal.must_act_for and scene.requester is None:
        return _deny("no-requester")
    if _fires("Prohibition", scene):
        return _deny("prohibited")
    covering = _covering(policy, request, principal)
    if not covering:
        return _deny("undeclared")
    candidates = [
        _shortfall(capability, scene, spending, people.counting)
        for capability in covering
        if _in_date(capability, request)
        and all(truth(each, scene) is True for each in capability.when)
    ]
    if not candidates:
        return _deny("out-of-scope")
    codes, charges = min(candidates, key=lambda it: (len(it[0]), "needs-approvals" not in it[0]))
    if principal.kind == "Agent" and _fires("Guardrail", scene):
        codes.add("guardrail")
    return Answer("escalate" if codes else "allow", codes, charges)


def _shortfall(capability, scene, spending, counting):
    """The codes that keep one capability from allowing the call, and what it would charge."""
    policy, request, principal, *_ = scene
    budgets = [policy.budgets[name] for name in capability.budgets]
    codes, amount = _amount(capability, budgets, scene)
    compared = 0 if "unit-mismatch" in codes else amount
    if policy.rank(_level(policy, principal)) < policy.rank(capability.level):
        codes.add("level-too-low")
    resources = {name for holder in _with_roles(policy, principal) for name in holder.resources}
    if set(capability.requires) - resources:
        codes.add("resource-missing")
    if not codes & UNCOMPARED and _is_over(amount, capability.limit, scene):
        codes.add("over-limit")
    if capability.only_args and set(request.get("args") or {}) - set(capability.only_args):
        codes.add("check-failed")
    if any(truth(each, scene) is not True for each in capability.checks):
        codes.add("check-failed")
    charges = {}
    for budget in budgets:
        pot = _pot(budget, scene)
        if pot is None or _exceeds(budget, pot, compared, scene, spending):
            codes.add("over-budget")
        if pot is not None:
            charges[pot] = amount or number(request.get("amount")) or 0
    if not codes and (capability.approvals or capability.independent) and capability.id != counting:
        codes.add("needs-approvals")
    return codes, charges


def _is_over(amount, limit, scene):
    """An unknown limit is exceeded even by nothing."""
    if limit is None:
        return False
    limits = [number(value) for value in resolve([limit], scene) or [None]]
    return None in limits or amount > min(limits)


def _amount(capability, budgets, scene):
    """What is wrong with the amount, and the amount: 0 if it is missing or invalid."""
    codes, request = set(), scene.request
    limited = any(each.limit is not None for each in [capability, *budgets])
    amount = number(request.get("amount"))
    if capability.amount_from and ("args" in request or "facts" in request):
        values, scale = select(capability.amount_from, scene), number(capability.amount_scale)
        if values is ABSENT:
            codes.add("amount-missing")
        elif total(values) is None or (scale and total(values) * scale >= 10**MAX_DIGITS):
            codes.add("amount-invalid")
        else:
            amount = max(total(values) * (scale or 1), amount or 0)
    elif limited and amount is None:
        codes.add("amount-missing")
    amount = 0 if codes else amount or 0
    unit_matters = "unit" in request and (limited or capability.unit is not None)
    if unit_matters and request["unit"].casefold() != (capability.unit or "").casefold():
        codes.add("unit-mismatch")
    if capability.unit_from and ("args" in request or "facts" in request):
        units = select(capability.unit_from, scene)
        if units is ABSENT or str(units[0]).casefold() != capability.unit.casefold():
            codes.add("unit-mismatch")
    return codes, amount


def _pot(budget, scene):
    owner = None if budget.shared else scene.caller.id
    if budget.per is None:
        return budget.id, owner, None
    values = select(budget.per, scene)
    if values is ABSENT or not is_scalar(values[0]):
        return None
    if isinstance(value := values[0], str):
        seen = (c for c in value if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf"))
        plain = "".join(str(unicodedata.decimal(c, c)) for c in seen)
        value = " ".join(plain.casefold().split())
    return budget.id, owner, str(value).lower() if number(value) is None else number(value)


def _exceeds(budget, pot, amount, scene, spending):
    window, request = budget.window_seconds, scene.request
    amounts = [
        spent
        for charged, spent, time in spending
        if charged == pot and (window is None or time > _now(request) - timedelta(seconds=window))
    ]
    if budget.max_calls is not None and len(amounts) + 1 > budget.max_calls:
        return True
    return _is_over(sum(amounts) + amount if amount else -math.inf, budget.limit, scene)
