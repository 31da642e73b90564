"""A local gate and a remote one offer the same methods."""

import inspect

import pytest

from capgate_kg import Gate
from capgate_kg.enforce.guard import guard
from capgate_kg.gate.interface import GateInterface
from capgate_kg.gate.remote import RemoteGate
from tests.support import DATA


@pytest.mark.parametrize("kind", [Gate, RemoteGate])
def test_no_method_is_left_to_the_empty_declaration(kind):
    methods = inspect.getmembers(GateInterface, inspect.isfunction)
    empty = [(name, each) for name, each in methods if inspect.getsource(each).endswith("...\n")]
    assert "authorize" in dict(empty)
    assert not [name for name, declaration in empty if getattr(kind, name) is declaration]


def test_guard_has_its_real_keywords():
    keywords = list(inspect.signature(guard).parameters)[1:]
    for gate in (Gate.load(DATA / "refunds"), RemoteGate("http://127.0.0.1:1", "cgt_unused")):
        assert list(inspect.signature(gate.guard).parameters) == keywords
