"""What `guard` records, and in which session."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import pytest

from capgate_kg import Escalated, in_session


@dataclass
class Order:
    paid: Decimal


def last_status(gate):
    return gate.session("s")["earlier"][-1]["status"]


def can_refund(gate):
    return bool(gate.authorize("clerk", "refund", args={"order": "A", "amount": 5}, session="s"))


@pytest.mark.parametrize("session", ["s", lambda: "s", None])
def test_a_refund_follows_its_look_up(shop, session):
    get_order = shop.guard("clerk", "get_order", session=session)(lambda id: Order(Decimal(5)))
    refund = shop.guard("clerk", "refund", session=session)(lambda order, amount: "refunded")
    with in_session("other" if session else "s"):
        with pytest.raises(Escalated):
            refund("A", 5)
        get_order("A")
        assert refund("A", 5) == "refunded"
    assert shop.session("s")["calls"] == 2


def test_with_no_session_the_history_is_not_taken_for_clean(shop):
    with pytest.raises(Escalated):
        shop.guard("clerk", "send_email")(lambda to: "sent")(["lee@example.org"])


@pytest.mark.parametrize("odd", [object(), b"bytes", iter([1]), float("nan")])
def test_a_result_that_is_not_json_is_unknown_and_is_returned(shop, odd):
    get_order = shop.guard("clerk", "get_order", session="s")(lambda id: {"paid": odd})
    assert get_order("A")["paid"] is odd
    assert not can_refund(shop)


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_coroutine_is_recorded_when_it_ends(shop, is_hidden):
    async def get_order(id):
        return {"paid": 5}

    function = (lambda id: get_order(id)) if is_hidden else get_order
    asyncio.run(shop.guard("clerk", "get_order", session="s")(function)("A"))
    assert can_refund(shop)


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize("kind", range(4))
def test_each_kind_of_function_records_its_end(shop, kind, fails):
    def plain():
        assert last_status(shop) == "running"
        if fails:
            raise OSError

    def generator():
        yield 1
        plain()

    async def coroutine():
        plain()

    async def async_generator():
        yield 1
        plain()

    async def drain(items):
        return [item async for item in items]

    function, use = [
        (plain, id),
        (generator, list),
        (coroutine, asyncio.run),
        (async_generator, lambda items: asyncio.run(drain(items))),
    ][kind]
    with suppress(OSError):
        use(shop.guard("clerk", "run_tests", session="s")(function)())
    assert last_status(shop) == ("failed" if fails else "succeeded")


def test_a_stream_that_its_reader_stops_was_read(shop):
    @shop.guard("clerk", session="s")
    def run_tests():
        yield from (1, 2)

    items = run_tests()
    assert next(items) == 1
    items.close()
    assert last_status(shop) == "succeeded"


@pytest.mark.parametrize("streams", [False, True])
def test_a_cancelled_call_may_have_run(shop, streams):
    async def plain():
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    async def stream():
        yield await plain()

    async def call():
        guard = shop.guard("clerk", capability="run_tests", session="s")
        await (anext(guard(stream)()) if streams else guard(plain)())

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(call())
    assert last_status(shop) == "running"
