"""The bounds that a capability sets, and which of them another capability makes void."""

from capgate_kg.decision.rules import Capability


def bounds_of(rule: Capability) -> list[str]:
    present = {
        "limit": rule.limit is not None,
        "check": rule.checks or rule.only_args,
        "budget": rule.budgets,
    }
    return [word for word, is_there in present.items() if is_there]


def voided_bounds(narrow: Capability, broad: Capability) -> list[str]:
    """The bounds of `narrow` that `broad` loosens, if it sets no bound of its own in exchange."""
    ours, theirs = _checks(narrow), _checks(broad)
    if not (theirs <= ours and set(broad.budgets) <= set(narrow.budgets)):
        return []
    if broad.limit is not None:
        alike = (broad.unit, broad.amount_from) == (narrow.unit, narrow.amount_from)
        if not alike or narrow.limit is None or broad.limit < narrow.limit:
            return []
    looser = {
        "limit": broad.limit != narrow.limit,
        "check": theirs < ours,
        "budget": len(broad.budgets) < len(narrow.budgets),
    }
    return [word for word, is_looser in looser.items() if is_looser]


def _checks(rule: Capability) -> set[object]:
    return {*(check.tree for check in rule.checks), *filter(None, [rule.only_args])}
