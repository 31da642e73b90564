import asyncio
import dataclasses
import enum
import inspect
import pickle
import threading
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

import pydantic
import pytest

from capgate_kg import Denied, Escalated, Gate, LedgerError, RequestError
from tests.support import DATA


@pytest.fixture
def guard(gate):
    return partial(gate.guard, agent="refund-agent", capability="refund")


def test_allow_escalate_approve_and_reject(gate, spent):
    ran = []

    @gate.guard(agent="refund-agent")
    def refund(order, amount=600):
        """Refund an order."""
        ran.append(amount)

    refund("A", 100)
    with pytest.raises(Escalated, match="team-lead") as raised:
        refund("A")
    held = raised.value
    assert (held.decision.codes, held.approvers) == ({"over-limit"}, ("team-lead", "finance-lead"))
    gate.approve(held.id, "team-lead")
    refund(amount=600, order="A")
    with pytest.raises(Escalated) as raised:
        refund("A")
    gate.reject(raised.value.id, "team-lead", "once is enough")
    with pytest.raises(Denied, match="once is enough"):
        refund("A")
    assert (ran, spent()) == ([100, 600], 700)
    assert (refund.__doc__, str(inspect.signature(refund))) == (
        "Refund an order.",
        "(order, amount=600)",
    )


def test_a_refusal_survives_a_process_boundary(guard):
    with pytest.raises(Escalated) as raised:
        guard()(lambda amount: None)(600)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.id, str(copy)) == (Escalated, raised.value.id, str(raised.value))


def test_parameters_are_only_arguments(guard):
    @guard(facts={"disputed": True})
    def refund(amount, agent, facts, approved, acting_for): ...

    with pytest.raises(Denied) as raised:
        refund(5, "finance-lead", {"disputed": False}, True, "finance-lead")
    assert raised.value.decision.agent == "refund-agent"


def test_methods(guard):
    class Desk:
        @guard()
        def refund(self, amount):
            return amount

        @classmethod
        @guard()
        def for_all(cls, amount):
            return amount

        @staticmethod
        @guard()
        def alone(amount):
            return amount

        def bare(self, amount):
            return amount

    for method in (Desk().refund, Desk.for_all, Desk.alone, guard()(Desk().bare)):
        assert method(5) == 5
        with pytest.raises(Escalated):
            method(600)


@pytest.fixture
def judged(guard):
    """The arguments that the policy sees in a call."""

    def call(function, /, *args, **kwargs):
        seen = []
        with pytest.raises(Escalated):
            guard(facts=lambda tool, args: seen.append(args))(function)(*args, **kwargs)
        return seen[0]

    return call


def test_variable_arguments(judged):
    assert judged(lambda a, *rest, b=2, **more: None, 1, 8, 9, self=3) == {
        "a": 1,
        "rest": [8, 9],
        "b": 2,
        "self": 3,
    }
    with pytest.raises(RequestError, match="two arguments"):
        judged(lambda amount, /, **more: None, 9999, amount=1)


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Line:
    price: Decimal


class Hidden(pydantic.BaseModel, extra="allow"):
    amount: int = pydantic.Field(exclude=True)


@pytest.mark.parametrize(
    ("value", "seen"),
    [
        (Path("/srv/a"), "/srv/a"),
        (datetime(2030, 1, 2, tzinfo=UTC), "2030-01-02T00:00:00+00:00"),
        (Colour.RED, "red"),
        ((Line(Decimal("1.10")),), [{"price": Decimal("1.10")}]),
        (Hidden(amount=9, more=1), {"amount": 9, "more": 1}),
        (pydantic.RootModel[list[int]]([1]), [1]),
        (pydantic.HttpUrl("https://example.org/a"), "https://example.org/a"),
        ({"b", "a"}, ["a", "b"]),
        ({7: Colour.RED}, {"7": "red"}),
    ],
)
def test_python_values(judged, value, seen):
    assert judged(lambda value: None, value) == {"value": seen}


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize("value", [object(), b"x", iter([1]), {1: 1, "1": 2}, LOOP, Line])
def test_other_values_are_refused_unless_ignored(guard, value):
    def refund(amount, extra):
        return amount

    with pytest.raises(RequestError, match='"extra"'):
        guard()(refund)(5, value)
    assert guard(ignore=["extra"])(refund)(5, value) == 5


def test_amount_names_a_parameter():
    guard = Gate.load(DATA / "support").guard(
        "Senior-Support-Agent", "Process-Refund", amount="usd"
    )
    refund = guard(lambda usd=None: "done")
    assert refund(500) == "done"
    for usd, code in ((501, "over-limit"), (None, "amount-missing")):
        with pytest.raises(Escalated) as raised:
            refund(usd)
        assert raised.value.decision.codes == {code}
    with pytest.raises(RequestError, match="negative"):
        refund(-1)
    with pytest.raises(TypeError, match="did you mean usds"):
        guard(lambda usds: None)


def test_acting_for_may_change_but_not_vanish(guard):
    refund = guard(acting_for=iter(["team-lead", "stranger", None]).__next__)(lambda amount: 1)
    assert refund(5) == 1
    for error in (Denied, RequestError):
        with pytest.raises(error):
            refund(5)


def test_misuse_is_refused_at_once(gate, guard):
    for misuse in (lambda: gate.guard(len), lambda: guard()(Line), lambda: guard(ignore="x")(len)):
        with pytest.raises(TypeError):
            misuse()


def test_a_gate_error_blocks(tmp_path):
    ran = []
    guard = Gate.load(DATA / "refunds", ledger=tmp_path).guard("refund-agent", "refund")
    with pytest.raises(LedgerError):
        guard(lambda amount: ran.append(amount))(5)
    assert ran == []


def test_async_is_judged_off_the_loop_when_awaited(guard, spent):
    threads = []

    @guard(facts=lambda *_: threads.append(threading.current_thread()))
    async def refund(amount):
        return amount

    pending = refund(5)
    assert inspect.iscoroutinefunction(refund)
    assert (spent(), asyncio.run(pending), spent()) == (0, 5, 5)
    assert threads[0] is not threading.current_thread()
    with pytest.raises(Escalated):
        asyncio.run(refund(600))


def test_arguments_that_change_while_they_are_judged(guard, spent):
    orders = ["A"]

    @guard(facts=lambda *_: orders.append("B"))
    async def refund(amount, orders): ...

    with pytest.raises(RequestError, match="changed"):
        asyncio.run(refund(5, orders))
    assert spent() == 0


def test_a_generator_is_admitted_when_it_starts(guard, spent):
    @guard()
    def refund(amount):
        yield (yield amount)

    steps = refund(5)
    assert (spent(), next(steps), steps.send("back"), spent()) == (0, 5, "back", 5)
    with pytest.raises(Escalated):
        next(refund(600))


def test_an_async_generator(guard, spent):
    closed = []

    @guard()
    async def refund(amount):
        try:
            yield (yield amount)
        finally:
            closed.append(amount)

    async def use():
        steps = refund(5)
        assert [await anext(steps), await steps.asend("back")] == [5, "back"]
        await steps.aclose()
        assert [each async for each in refund(6)] == [6, None]
        with pytest.raises(Escalated):
            await anext(refund(600))

    asyncio.run(use())
    assert (closed, spent()) == ([5, 6], 11)


def test_options_may_be_async_functions(guard):
    loops = []

    async def facts(tool, args):
        loops.append(asyncio.get_running_loop())
        return {"disputed": args["amount"] == 6}

    async def user():
        return "team-lead"

    async def refund(amount):
        return amount

    guard = guard(facts=facts, acting_for=user)
    plain = guard(lambda amount: amount)

    async def use():
        assert (await guard(refund)(5), plain(5)) == (5, 5)
        assert loops[0] is asyncio.get_running_loop()

    asyncio.run(use())
    with pytest.raises(Denied):
        plain(6)
