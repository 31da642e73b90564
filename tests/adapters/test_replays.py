"""One yes runs one call, however a framework comes to repeat it."""

from itertools import count
from typing import Annotated

import pytest
from agents.testing import ScriptedModel, assistant_message
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import Field

from capgate_kg.adapters.langchain import GateMiddleware
from tests.adapters.hosts import THREAD, ChatModel, LangChain, OpenAIAgents, PydanticAI

LARGE, LATER = {"order": "A", "amount": 600}, {"order": "B", "amount": 900}


def nested(gate, *turns, is_async=False):
    """An agent as a node of another graph. Each turn is a list of parallel calls."""
    run, ids = LangChain(gate, is_async), count()
    calls = [[{"name": "refund", "args": a, "id": f"c{next(ids)}"} for a in turn] for turn in turns]
    script = [*(AIMessage("", tool_calls=each) for each in calls), AIMessage("done")]
    middleware = GateMiddleware(gate, "refund-agent", approver="team-lead")
    inner = create_agent(ChatModel(messages=iter(script)), [run.function], middleware=[middleware])
    graph = StateGraph(MessagesState).add_node("desk", inner).add_edge(START, "desk")
    run.agent = graph.compile(InMemorySaver())
    return run.run({"messages": ["go"]})


def with_id(run, kind="approve"):
    return run.answer({"type": kind, "id": run.pauses[0].value["id"]})


@pytest.mark.parametrize("is_async", [False, True])
def test_a_subgraphs_old_yes_does_not_answer_a_later_question(gate, is_async):
    run = nested(gate, [LARGE], [LATER], is_async=is_async).approve()
    assert run.ran == [600]
    assert run.run(None).ran == [600]
    assert [each["args"] for each in gate.requests()] == [LATER]


def test_in_a_subgraph_answers_with_ids_get_every_pause(gate):
    run = with_id(nested(gate, [LARGE], [LATER]))
    assert "900" in run.question
    assert with_id(run).ran == [600, 900]


def test_in_a_subgraph_answers_by_interrupt_id_get_every_pause(gate):
    run = nested(gate, [LARGE], [LATER])
    for _ in range(2):
        run.answer({run.pauses[0].id: {"type": "approve"}})
    assert run.ran == [600, 900]


@pytest.mark.parametrize("kind", ["approve", "reject"])
def test_a_subgraphs_old_answer_with_an_id_fits_no_other_call(gate, kind):
    run = with_id(nested(gate, [LARGE], [LATER]), kind).run(None)
    assert 900 not in run.ran
    assert [each["args"] for each in gate.requests()] == [LATER]


def test_a_subgraphs_old_edit_does_not_replace_a_later_call(gate):
    run = nested(gate, [LARGE], [LATER]).edit({"order": "A", "amount": 100})
    assert run.run(None).ran == [100]


def test_a_subgraphs_parallel_questions_do_not_share_a_yes(gate):
    run = nested(gate, [LARGE, LATER])
    with pytest.raises(RuntimeError, match="multiple pending"):
        run.approve()
    assert run.run(None).ran == []


def test_langchain_resumed_twice_from_one_checkpoint(gate):
    run = LangChain(gate, approver="team-lead").start(LARGE)
    paused = run.agent.get_state(THREAD).config
    run.approve()
    for _ in range(2):
        with pytest.raises(RuntimeError, match="StopIteration"):  # The script has ended.
            run.agent.invoke(Command(resume={"type": "approve"}), paused)
    assert run.ran == [600]


def test_openai_resumed_again_from_one_state(gate, spent):
    run = OpenAIAgents(gate, approver="team-lead").start(LARGE)
    paused = run.result
    for _ in range(3):
        run.result, run.agent.model = paused, ScriptedModel([[assistant_message("done")]])
        run.approve()
    assert (run.ran, spent()) == ([600], 600)
    assert "held as request" in run.told


def test_openai_resumed_again_by_another_process(gate):
    run = OpenAIAgents(gate, approver="team-lead").start(LARGE)
    other = OpenAIAgents(gate, approver="team-lead").start()
    other.result, other.agent.model = run.result, ScriptedModel([[assistant_message("done")]])
    assert (run.approve().ran, other.approve().ran) == ([600], [])


def test_openai_asked_again_under_the_same_call_id(gate):
    for _ in range(2):
        assert OpenAIAgents(gate, approver="team-lead").start(LARGE).approve().ran == [600]


def test_openai_never_runs_another_default_than_it_showed(gate):
    ran = []

    def refund(amount: Annotated[int, Field(default_factory=count(600).__next__)]) -> None:
        """Refund."""
        ran.append(amount)

    run = OpenAIAgents(gate, function=refund, approver="team-lead").start({}, strict_mode=False)
    if run.question:
        run.approve()
    assert ran == []
    assert "held as request" in run.told


def test_pydantic_ai_resumed_again_asks_again(gate):
    run = PydanticAI(gate, approver="team-lead").start(LARGE)
    paused = run.result
    run.approve().result = paused
    assert run.approve().question
    assert run.ran == [600]
