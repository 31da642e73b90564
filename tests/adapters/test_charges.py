"""One call is charged once, however it is retried, paused or cancelled."""

import asyncio
import threading
from contextlib import suppress

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException, tool
from langgraph.types import interrupt
from pydantic import BaseModel
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import FunctionToolset, WrapperToolset

from capgate_kg.adapters.langchain import GateMiddleware
from capgate_kg.adapters.openai_agents import ToolGate
from capgate_kg.adapters.pydantic_ai import GateCapability
from tests.adapters.hosts import ChatModel, LangChain, OpenAIAgents, PydanticAI

SMALL, LARGE = {"order": "A", "amount": 400}, {"order": "A", "amount": 600}


def flaky(tries, failures=2, error=ConnectionError):
    def refund(order: str, amount: float) -> str:
        """Refund."""
        tries.append(amount)
        if len(tries) <= failures:
            raise error("Try again.")
        return "refunded"

    return refund


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("args", [SMALL, LARGE])
def test_langchain_retries(gate, spent, is_async, place, args):
    tries = []
    run = LangChain(gate, is_async, flaky(tries), approver="team-lead")
    if run.start(args, **{place: [ToolRetryMiddleware(initial_delay=0)]}).question:
        run.approve()
    assert (run.told, len(tries), spent()) == ("refunded", 3, args["amount"])


def test_a_retry_does_not_outlive_a_new_denial(gate):
    tries = []
    run = LangChain(gate, function=flaky(tries), facts=lambda *_: {"disputed": bool(tries)})
    assert "denied" in run.start(SMALL, before=[ToolRetryMiddleware(initial_delay=0)]).told
    assert len(tries) == 1


@pytest.mark.parametrize("args", [SMALL, LARGE])
def test_langchain_tool_that_pauses_itself(gate, spent, args):
    def refund(order: str, amount: float) -> str:
        """Refund."""
        return interrupt({"ask": "Which card?"})

    run = LangChain(gate, function=refund, approver="team-lead").start(args)
    if run.question:
        run.approve()
    assert (run.answer("Visa").told, spent()) == ("Visa", args["amount"])


@pytest.mark.parametrize("turns", [[1, 1], [2]])
def test_langchain_charges_a_call_that_reuses_the_id_of_a_failed_one(gate, spent, turns):
    tries, call = [], {"name": "refund", "args": SMALL, "id": "1"}
    refund = tool(flaky(tries, error=ToolException))
    refund.handle_tool_error = True
    script = [*(AIMessage("", tool_calls=[call] * n) for n in turns), AIMessage("done")]
    middleware = [GateMiddleware(gate, "refund-agent")]
    agent = create_agent(ChatModel(messages=iter(script)), [refund], middleware=middleware)
    agent.invoke({"messages": ["go"]}, {"max_concurrency": 1})
    assert spent() == sum(tries) >= 400


def test_pydantic_ai_charges_a_call_that_reuses_the_id_of_a_failed_one(gate, spent):
    tries, call = [], ToolCallPart("refund", SMALL, "1")
    script = iter([[call], [call], [TextPart("done")]])
    agent = pydantic_ai.Agent(
        FunctionModel(lambda *_: ModelResponse(next(script))),
        tools=[flaky(tries, 1, pydantic_ai.ModelRetry)],
        capabilities=[GateCapability(gate, "refund-agent")],
    )
    agent.run_sync("go")
    assert spent() == sum(tries) == 800


def asking_first(run, how):
    def refund(ctx: pydantic_ai.RunContext, order: str, amount: float) -> str:
        if not ctx.tool_call_approved:
            raise pydantic_ai.ApprovalRequired
        return run.function(order, amount)

    if how == "tool":
        return [FunctionToolset([refund])]
    return [FunctionToolset([run.function]).approval_required()]


@pytest.mark.parametrize("how", ["toolset", "tool"])
@pytest.mark.parametrize(("answer", "ran"), [(True, [400]), (False, [])])
def test_pydantic_ai_paused_by_something_else(gate, spent, how, answer, ran):
    run = PydanticAI(gate)
    run.start(SMALL, toolsets=asking_first(run, how)).answer(answer)
    assert (run.ran, spent()) == (ran, sum(ran))


@pytest.mark.parametrize("how", ["toolset", "tool"])
def test_pydantic_ai_keeps_an_approval_through_such_a_pause(gate, spent, how):
    run = PydanticAI(gate)
    run.start(LARGE, toolsets=asking_first(run, how))
    gate.approve(gate.requests()[0]["id"], "team-lead")
    paused = run.start(LARGE, toolsets=asking_first(run, how)).result
    assert (run.approve().ran, spent()) == ([600], 600)
    run.result = paused
    assert run.approve().ran == [600]


class RetryingPlugIn(AbstractCapability):
    async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
        with suppress(ConnectionError):
            return await handler(args)
        return await handler(args)


class Twice(WrapperToolset):
    async def call_tool(self, *call):
        with suppress(ConnectionError):
            await super().call_tool(*call)
        return await super().call_tool(*call)


def test_pydantic_ai_retried_by_a_plug_in(gate, spent):
    tries = []
    PydanticAI(gate, function=flaky(tries, 1)).start(SMALL, after=[RetryingPlugIn()])
    assert (len(tries), spent()) == (2, 400)


@pytest.mark.parametrize(("failures", "charged"), [(1, 400), (0, 800)])
def test_pydantic_ai_run_again_by_a_toolset(gate, spent, failures, charged):
    tries = []
    PydanticAI(gate).start(SMALL, toolsets=[Twice(FunctionToolset([flaky(tries, failures)]))])
    assert (len(tries), spent()) == (2, charged)


@pytest.mark.parametrize(("amount", "approver"), [(400, None), (600, "team-lead"), (600, None)])
def test_openai_agent_as_a_tool_that_pauses(gate, spent, amount, approver):
    class Arguments(BaseModel):
        amount: int

    @agents.function_tool(needs_approval=True)
    def confirm() -> str:
        return "yes"

    def script(name, args, words):
        return ScriptedModel([[function_call(name, args, call_id="1")], [assistant_message(words)]])

    if (amount, approver) == (600, None):
        gate.approve(gate.admit("refund-agent", "refund", args={"amount": 600}).id, "team-lead")
    inner = agents.Agent("clerk", model=script("confirm", {}, "refunded"), tools=[confirm])
    run = OpenAIAgents(gate)
    run.tool_gate = ToolGate(gate, "refund-agent", approver=approver, ungated=["confirm"])
    tools = run.tool_gate.wrap(inner.as_tool("refund", "-", parameters=Arguments))
    run.agent = agents.Agent("desk", model=script("refund", {"amount": amount}, "-"), tools=tools)
    asked = []
    run.run("go")
    while run.pauses and len(asked) < 5:
        asked.append(run.pauses[0].name)
        run.approve()
    assert asked == (["refund", "confirm"] if approver else ["confirm"])
    assert (run.told, spent()) == ("refunded", amount)


def start_in(host, gate):
    """Starts a run of one call as a coroutine."""
    if host == "guard":

        async def refund(order, amount):
            raise AssertionError("it ran")

        return lambda: gate.guard("refund-agent")(refund)(**SMALL)
    run = host(gate)
    run.run = lambda *_, **__: None
    run.start(SMALL)
    return {
        LangChain: lambda: run.agent.ainvoke({"messages": ["go"]}, {"thread_id": "1"}),
        OpenAIAgents: lambda: agents.Runner.run(run.agent, "go"),
        PydanticAI: lambda: run.agent.run("go"),
    }[host]


@pytest.mark.parametrize("host", ["guard", LangChain, OpenAIAgents, PydanticAI])
def test_a_call_that_is_cancelled_while_it_is_admitted(gate, spent, host, monkeypatch):
    admit, charged, cancelled = gate.admit, threading.Event(), threading.Event()

    def slow(*args, **kwargs):
        admission = admit(*args, **kwargs)
        charged.set()
        cancelled.wait(60)
        return admission

    monkeypatch.setattr(gate, "admit", slow)
    start = start_in(host, gate)

    async def main():
        task = asyncio.ensure_future(start())
        await asyncio.to_thread(charged.wait, 60)
        assert spent() == 400
        task.cancel()
        asyncio.get_running_loop().call_later(0.1, cancelled.set)
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert spent() == 0


def test_a_call_that_is_cancelled_while_it_runs_stays_charged(gate, spent):
    @gate.guard("refund-agent")
    async def refund(amount):
        asyncio.current_task().cancel()
        await asyncio.sleep(60)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(refund(5))
    assert spent() == 5


def test_pydantic_ai_cancelled_while_a_toolset_keeps_the_call_waiting(gate, spent):
    class Waiting(WrapperToolset):
        async def call_tool(self, *call):
            assert spent() == 400
            raise asyncio.CancelledError

    run = PydanticAI(gate, is_async=True)
    with pytest.raises(asyncio.CancelledError):
        run.start(SMALL, toolsets=[Waiting(FunctionToolset([run.function]))])
    assert spent() == 0
