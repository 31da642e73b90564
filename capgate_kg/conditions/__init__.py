"""Conditions on a call: true, false or unknown. Validation and decisions share this package.

Only what every decision needs is imported here. A policy with no conditions loads no `condition`.
"""

from capgate_kg.conditions.context import Context, Own, read
from capgate_kg.conditions.tree import Constant, Constraint, Rule, ValueSet

__all__ = ["Constant", "Constraint", "Context", "Own", "Rule", "ValueSet", "read"]
