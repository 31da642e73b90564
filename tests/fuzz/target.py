"""What a fuzz target is."""

import json
from collections.abc import Callable
from copy import deepcopy
from typing import NamedTuple


class Target(NamedTuple):
    check: Callable[[str], bool]  # Raises for a fault. True if the parser accepted the text.
    seeds: list[str]
    tokens: list[str]  # Pieces for the fuzzer to splice in.


TARGETS: dict[str, Target] = {}
MODULES = ("operands", "scalars", "surroundings", "policies", "proxy", "hosts", "files")
"""Those with targets, but for `peers`, which needs packages that the tests do without."""

_ODD_VALUES = [None, True, 0, 1.5, "", " ", "a", "/", "~nobody-at-all", "\0", "\ud800", "${a}"]
_ODD_VALUES += [[], [None], [[]], ["a", 1], {}, {"a": {}}, {"": None}]


def target(seeds, tokens):
    def register(check):
        TARGETS[check.__name__] = Target(check, seeds, list(tokens))
        return check

    return register


def attempt(parse, *arguments):
    """The result, or None for a refusal."""
    try:
        return parse(*arguments)
    except ValueError:
        return None


def as_bytes(text):
    """What the fuzzer made, even if that was not UTF-8."""
    return text.encode(errors="surrogateescape")


def reshaped(documents, text):
    """JSON text. The first byte picks a document, and each pair after it replaces a value there."""
    first, *rest = as_bytes(text)[:9] or b"\0"
    whole = [deepcopy(documents[first % len(documents)])]
    for where, what in zip(rest[::2], rest[1::2], strict=False):
        places = list(_places(whole))
        holder, key = places[where % len(places)]
        holder[key] = deepcopy(_ODD_VALUES[what % len(_ODD_VALUES)])
    return json.dumps(whole[0])


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
