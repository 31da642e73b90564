"""A second implementation of the decision: no SPARQL, and no product code.

`policy` is a `Reading`. `spending` lists the calls admitted so far as (pot, amount, time). A pot is
(the budget, the principal or None if it is shared, the `cg:per` value or None).
"""

import math
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import NamedTuple

from tests.differential.model import From, Group
from tests.differential.oracle_conditions import ABSENT, Scene, all_hold, resolve, select
from tests.differential.oracle_values import MAX_DIGITS, is_scalar, number, total

UNCOMPARED = {"amount-missing", "amount-invalid", "unit-mismatch"}
WORST_LAST = ["allow", "escalate", "deny"]
SIGN_IN_HOURS = 8


@dataclass(slots=True)
class Answer:
    """`unread` has each (pot, amount) that lacks its key or its amount, which is then ABSENT."""

    verdict: str
    codes: set
    charges: dict
    unread: tuple = ()


class People(NamedTuple):
    """What a ledger says, and the capability whose holders' yeses are being counted."""

    suspended: set = frozenset()
    loans: list = ()
    counting: str | None = None


NOBODY = People()


def decide(policy, request, spending=(), approver=None, people=NOBODY):
    """With an `approver`, the answer if that human made the call, for the same requester."""
    answers, requester = [], _requester(policy, request)
    for name in [approver] if approver else (request["agent"], request.get("acting_for")):
        chain = policy.chain(name)
        if name is not None and not chain:
            answers.append(_deny("unknown-agent"))
        for link in chain:
            scene = Scene(policy, request, link, requester)
            answers.append(
                _judge(_standing(policy, request, link, people), scene, spending, people)
            )
    if len(answers) == 1:
        return answers[0]
    verdict = max([answer.verdict for answer in answers], key=WORST_LAST.index)
    codes, charges, unread = set(), {}, ()
    for answer in answers:
        codes |= answer.codes if answer.verdict == verdict else set()
        unread += answer.unread
        for pot, amount in answer.charges.items() if verdict != "deny" else ():
            charges[pot] = max(amount, charges.get(pot, 0))
    return Answer(verdict, codes, charges, unread)


def approvers(policy, request, spending=(), people=NOBODY):
    """(name, level) of each human whose yes would count, given that the request escalates."""
    able = [
        (human.called, _standing(policy, request, human, people).level)
        for human in policy.principals
        if human.kind == "Human" and ways(policy, request, spending, human.called, people)
    ]
    return sorted(able, key=lambda pair: (policy.rank(pair[1]), pair[0]))


def ways(policy, request, spending, human, people):
    """A human's allows, by the capability that a yes would count toward. None is for outright."""
    is_apart = parties(policy, request).isdisjoint(each.id for each in policy.chain(human))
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
    return {each.id for key in ("agent", "acting_for") for each in policy.chain(request.get(key))}


def holds(policy, request, name, people):
    """Whether that principal has any capability for the request's name."""
    return bool(_standing(policy, request, policy.chain(name)[0], people).capabilities)


def counts(policy, request, loan, people):
    role, borrower, lender, age, hours = loan
    role = policy.holders[role]
    if isinstance(lender, Group):
        return lender.name in role.groups and age < min(hours, role.max_hours or SIGN_IN_HOURS)
    borrower, lender = policy.holders[borrower], policy.holders[lender]
    return (
        age < min(hours, role.max_hours or 0)
        and lender.kind == "Human"
        and lender.called not in people.suspended
        and _in_date(lender, request)
        and not policy.identities(lender.id).isdisjoint(role.grantable_by)
        and all(each is not lender for each in policy.chain(borrower.called))
    )


def scene_of(policy, request):
    return Scene(policy, request, policy.chain(request["agent"])[0], _requester(policy, request))


def _requester(policy, request):
    chain = policy.chain(request.get("acting_for") or request["agent"])
    return chain[-1] if chain and chain[-1].kind == "Human" else None


def _standing(policy, request, principal, people):
    lent = frozenset()
    for loan in people.loans:
        if loan[1] == principal.id and counts(policy, request, loan, people):
            lent |= {loan[0]}
    return policy.standing(principal.id, lent, request["capability"])


@cache
def _deny(code):
    return Answer("deny", frozenset([code]), {})


def _now(request):
    return datetime.fromisoformat(request["at"])


def _in_date(node, request):
    if node.valid_from is not None and _now(request) < node.valid_from:
        return False
    return node.valid_until is None or _now(request) < node.valid_until


def _any_fires(rules, scene):
    return bool(rules) and any(all_hold(rule.when, scene) is not False for rule in rules)


def _judge(standing, scene, spending, people):
    request, principal = scene.request, scene.caller
    if principal.called in people.suspended:
        return _deny("suspended")
    if not _in_date(principal, request):
        return _deny("agent-inactive")
    if principal.must_act_for and scene.requester is None:
        return _deny("no-requester")
    if _any_fires(standing.prohibitions, scene):
        return _deny("prohibited")
    if not standing.capabilities:
        return _deny("undeclared")
    candidates = [
        _shortfall(capability, standing, scene, spending, people.counting)
        for capability in standing.capabilities
        if _in_date(capability, request) and all_hold(capability.when, scene)
    ]
    if not candidates:
        return _deny("out-of-scope")
    codes, *costs = min(candidates, key=lambda it: (len(it[0]), "needs-approvals" not in it[0]))
    if principal.kind == "Agent" and _any_fires(standing.guardrails, scene):
        codes.add("guardrail")
    return Answer("escalate" if codes else "allow", codes, *costs)


def _shortfall(capability, standing, scene, spending, counting):
    """The codes that keep one capability from allowing the call, and what it would charge."""
    policy, request = scene.policy, scene.request
    budgets = [policy.budgets[name] for name in capability.budgets]
    codes, amount = _amount(capability, budgets, scene)
    compared = 0 if "unit-mismatch" in codes else amount
    if policy.rank(standing.level) < policy.rank(capability.level):
        codes.add("level-too-low")
    if not standing.resources.issuperset(capability.requires):
        codes.add("resource-missing")
    if not codes & UNCOMPARED and _is_over(amount, capability.limit, scene):
        codes.add("over-limit")
    if capability.only_args and set(request.get("args") or {}) - set(capability.only_args):
        codes.add("check-failed")
    if not all_hold(capability.checks, scene):
        codes.add("check-failed")
    charges, unread = {}, ()
    for budget in budgets:
        pot = _pot(budget, scene)
        if pot[2] is ABSENT or _exceeds(budget, pot, compared, scene, spending):
            codes.add("over-budget")
        if pot[2] is not ABSENT:
            charges[pot] = amount or number(request.get("amount")) or 0
        if pot[2] is ABSENT or codes & UNCOMPARED:
            unread += ((pot, ABSENT if codes & UNCOMPARED else amount),)
    if not codes and (capability.approvals or capability.independent) and capability.id != counting:
        codes.add("needs-approvals")
    return codes, charges, unread


def _is_over(amount, limit, scene):
    """An unknown limit is exceeded even by nothing."""
    if limit is None:
        return False
    if not isinstance(limit, From):
        return amount > number(limit)
    limits = [number(value) for value in resolve([limit], scene) or [None]]
    return None in limits or amount > min(limits)


def _amount(capability, budgets, scene):
    """What is wrong with the amount, and the amount: 0 if it is missing or invalid."""
    codes, request = set(), scene.request
    limited = capability.limit is not None
    for budget in budgets:
        limited = limited or budget.limit is not None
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
        return budget.id, owner, ABSENT
    return budget.id, owner, pot_key(values[0])


@lru_cache(10_000, typed=True)
def pot_key(value):
    if isinstance(value, str):
        seen = (c for c in value if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf"))
        plain = "".join(str(unicodedata.decimal(c, c)) for c in seen)
        value = " ".join(plain.casefold().split())
    return str(value).lower() if number(value) is None else number(value)


def _exceeds(budget, pot, amount, scene, spending):
    window = budget.window_seconds
    since = window and _now(scene.request) - timedelta(seconds=window)
    amounts = [spent for it, spent, time in spending if it == pot and (not since or time > since)]
    if budget.max_calls is not None and len(amounts) + 1 > budget.max_calls:
        return True
    return _is_over(sum(amounts) + amount if amount else -math.inf, budget.limit, scene)
