"""Conditions on a call: true, false or unknown. Validation and decisions share this package."""

from capgate_kg.conditions.condition import Combination, Condition, Selection
from capgate_kg.conditions.context import Context, Own, read
from capgate_kg.conditions.explanation import Failure
from capgate_kg.conditions.tree import Constant, Constraint, Rule, ValueSet

__all__ = [
    "Combination",
    "Condition",
    "Constant",
    "Constraint",
    "Context",
    "Failure",
    "Own",
    "Rule",
    "Selection",
    "ValueSet",
    "read",
]
