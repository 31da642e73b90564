"""What must be said about a kind of test. Every default errs on the safe side."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, TypeAlias

from capgate_kg.conditions.operands import Compiled
from capgate_kg.conditions.tree import Constant, Constraint, Scalar, Source


class Operands(NamedTuple):
    """A test's operands, with its sets and `cg:own` values filled in."""

    values: frozenset[Constant]
    paths: tuple[Source, ...]


Implies: TypeAlias = Callable[[Operands, Operands, bool], bool]


def not_proved(one: Operands, other: Operands, outcome: bool) -> bool:
    return False


class Kind(NamedTuple):
    """One kind of test, such as `cg:like`."""

    name: str
    """The local name of its property."""
    takes: Literal[
        "scalars", "numbers", "texts", "times", "text", "duration", "nodes", "conditions"
    ]
    """The first four may also come from a set, `cg:from` or `cg:own`."""
    compile: Callable[[Constraint], Compiled]
    """Its evaluation. Raises ValueError for operands that it cannot use."""
    words: str
    """Ends the sentence "the value is …", with the operands at `{}`."""
    joint: str = " or "
    words_for_one: str | None = None
    checked: Callable[[str], str] = str
    """A text operand in its normal form. Raises ValueError for one that loading must refuse."""
    samples: Callable[[Scalar, int], Iterable[object]] = lambda operand, now: (operand,)
    """Values near an operand, on both sides of it if it is a bound. `diff` tries them."""
    strangers: tuple[object, ...] = (1, "other", 2)
    """Values that are unlikely to have anything to do with any operand."""
    implies: Implies = not_proved
    """Whether each value that gives the outcome with the first operands gives it with the second.

    Both have the same paths. It may miss a proof, and must never make one up.
    """
    by_text_alone: bool = False
    """Whether the outcome follows from the value's text, whatever the machine and the time."""
    varies: bool = False
    """Whether the same value can give another outcome later."""
    modifier: Literal["ignoreCase", "zone"] | None = None
    """The property that may stand beside it, and change how it reads a value."""

    @property
    def compares(self) -> bool:
        """Whether operands may be sets, values of the call or properties of the principal."""
        return self.takes in ("scalars", "numbers", "texts", "times")
