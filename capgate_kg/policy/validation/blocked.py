"""The values that a rule's blocklists stop, taken together."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from capgate_kg.conditions.kinds import compile_tests
from capgate_kg.conditions.tree import Constant, Constraint
from capgate_kg.policy.validation.parsed import Parsed
from capgate_kg.policy.validation.stances import Stance, operands

LONGEST_ENTRY = 1024
SOME_HOME, SOME_PROJECT = "/home/user", "/project"
VARIABLE = re.compile(r"/(?:\$\{?(?:HOME|USER)\}?|~)(?=/)")

_READ_AS = {
    **dict.fromkeys(("oneOf", "noneOf"), "oneOf"),
    **dict.fromkeys(("like", "under"), "like"),
    "matches": "matches",
}


def blocked_by(graph: Parsed, stances: Iterable[Stance]) -> Callable[[str], bool]:
    lists: dict[tuple[str, bool], list[str]] = {}
    for stance in stances:
        for test, read_as in _READ_AS.items():
            if graph.has(stance.node, test) and stance.is_blocklist(test):
                texts = [str(value) for value in operands(graph, stance.node, test)]
                if test == "under":
                    texts = [text.rstrip("/") + end for text in texts for end in ("", "/*")]
                folds = test != "under" and graph.is_true(stance.node, "ignoreCase")
                lists.setdefault((read_as, folds), []).extend(texts)
    tests = []
    for (name, folds), texts in lists.items():
        with suppress(ValueError):  # A malformed expression is reported elsewhere.
            test_of_all = Constraint(name, tuple(map(Constant.of, texts)), ignore_case=folds)
            tests.append(compile_tests([test_of_all]).fixed if texts else None)
    # Wherever the home or the project is, an entry that ends the same way stands for it.
    ends = {
        text[at:]
        for texts in lists.values()
        for text in texts
        if text[:1] == "/" and not VARIABLE.search(text)
        for at in range(1, min(len(text), LONGEST_ENTRY))
        if text[at] == "/"
    }
    return lambda value: (
        any(holds and holds(value) for holds in tests)
        or value.removeprefix(SOME_HOME).removeprefix(SOME_PROJECT) in ends
    )
