"""Conditions on a request: true, false or unknown."""

from capgate_kg.decision.conditions.condition import Combination, Condition, Selection
from capgate_kg.decision.conditions.explanation import Failure
from capgate_kg.decision.conditions.predicates import Own
from capgate_kg.decision.conditions.tree import Constant, Constraint, Rule, ValueSet

__all__ = [
    "Combination",
    "Condition",
    "Constant",
    "Constraint",
    "Failure",
    "Own",
    "Rule",
    "Selection",
    "ValueSet",
]
