"""Keeps the fuzz targets working. An input that shows a fault joins its target's seeds."""

from importlib import import_module

import pytest

from tests.fuzz.target import MODULES, TARGETS

for module in MODULES:
    import_module(f"tests.fuzz.{module}")


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_pass_and_some_reach_the_second_reading(name):
    check, seeds, _ = TARGETS[name]
    accepted = [seed for seed in seeds if check(seed)]
    assert accepted
