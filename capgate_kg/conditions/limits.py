"""A `cg:limit` that is an operand, and so is known only once there is a call."""

from capgate_kg.conditions.context import Context
from capgate_kg.conditions.operands import operands_from
from capgate_kg.conditions.tree import Constraint
from capgate_kg.errors import GateError
from capgate_kg.syntax.numbers import Number, as_number


def lowest(limit: Constraint, context: Context) -> Number | None:
    """The lowest value that the operand gives. None if that is unknown."""
    try:
        found = list(map(as_number, operands_from(limit, context)))
    except GateError:
        raise
    except ValueError:
        return None
    numbers = [number for number in found if number is not None]
    return min(numbers) if numbers and len(numbers) == len(found) else None
