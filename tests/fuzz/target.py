"""What a fuzz target is."""

from collections.abc import Callable
from typing import NamedTuple


class Target(NamedTuple):
    check: Callable[[str], bool]  # Raises for a fault. True if the parser accepted the text.
    seeds: list[str]
    tokens: list[str]  # Pieces for the fuzzer to splice in.


TARGETS: dict[str, Target] = {}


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
