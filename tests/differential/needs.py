"""Which parts of a request the rules for one name could read, so that the rest can be left out.

This only steers the generator. A part that is wrongly left out is absent for both sides.
"""

import re
from typing import NamedTuple

from tests.differential.conditions import FLAT, KEYS, WHOLE, Shape
from tests.differential.oracle_policy import covers, is_named_loosely
from tests.differential.pools import USUAL


class Needs(NamedTuple):
    """`others` names the arguments beside a document's, and None is all of them."""

    args: Shape = WHOLE
    facts: Shape = WHOLE
    others: set | None = None
    call: tuple = (FLAT, FLAT)  # The arguments and the result of an earlier one.
    history: bool = True
    lengths: tuple = (0, 1, 2, 4, 8)  # Of histories.

    def among(self, makers):
        return [each for each in makers.items() if self.others is None or each[0] in self.others]


EVERYTHING = Needs()


def needs_of(policy, name):
    held = [rule for rule in policy.capabilities.values() if covers(rule, name)]
    binding = [it for it in policy.restrictions.values() if is_named_loosely(name, it.patterns)]
    text = repr([held, binding, [policy.budgets[it] for rule in held for it in rule.budgets]])
    text += repr([it for it in policy.recalls.values() if f"$.earlier.{it.called}[" in text])
    text += repr([it for it in policy.entities.values() if f"ex:{it.id}" in text])
    unexpected = {key for rule in held if rule.only_args for key in {*KEYS} - {*rule.only_args}}
    text += "".join(f"$.args.{key} " for key in sorted(unexpected))

    def shape(before, **nested):
        keys = re.findall(rf"(?:{before})\.(\w+)", text)
        singles = tuple(kind for kind in USUAL if kind in keys)
        return Shape(singles, tuple(kind for kind in USUAL if f"{kind}_list" in keys), **nested)

    def document(root):
        item = shape(rf"\$\.{root}\.items\[[^]]*\]|@")
        box = shape(rf"\$\.{root}\['the box'\]|@")
        return shape(
            rf"\$\.{root}",
            item=item if f"$.{root}.items" in text else None,
            box=box if re.search(rf"\$\.{root}\W+the box", text) else None,
        )

    return Needs(
        document("args"),
        document("facts"),
        set(re.findall(r"\$\.(?:args|shell)\.(\w+)", text)),
        (shape(r"[]@]\.args"), shape(r"\.result")),
        "$.earlier" in text or "$.session" in text,
        (0, 1, 1, 2, 2, 3) if "$.earlier" in text else (0,),
    )
