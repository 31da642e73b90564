"""The ways in which each framework could let a call past."""

import json
from itertools import count

import agents
import pydantic_ai
import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from pydantic import BaseModel, Field
from pydantic_ai.capabilities import AbstractCapability

from capgate_kg.adapters.langchain import GateMiddleware
from capgate_kg.adapters.openai_agents import ToolGate
from tests.adapters.hosts import THREAD, LangChain, OpenAIAgents, PydanticAI, chat_model

SMALL, LARGE = {"order": "A", "amount": 100}, {"order": "A", "amount": 600}
SCHEMA = {"type": "object", "properties": {"amount": {"type": "number", "default": 700}}}


@pytest.fixture
def chain(gate):
    return LangChain(gate, approver="team-lead")


def test_langchain_refuses_with_an_error_message(chain):
    assert chain.start({"order": "A", "amount": 2500}).results[0].status == "error"


def test_langchain_asks_again_about_an_edit(chain, spent):
    assert "1500" in chain.start(LARGE).edit({"order": "A", "amount": 1500}).question
    assert "1500" in chain.run(None).question
    assert (chain.approve().ran, spent()) == ([1500], 1500)


@pytest.mark.parametrize("answer", [True, "no", {"type": "edit"}, {"type": "approve", "id": "x"}])
def test_langchain_takes_no_other_answer_for_a_yes(chain, answer):
    assert chain.start(LARGE).answer(answer).ran == []
    assert "reviewer's answer" in chain.told


def test_langchain_keeps_parallel_calls_apart(chain, spent):
    chain.start(SMALL, LARGE, {"order": "B", "amount": 650})
    kinds = {600: "reject", 650: "approve"}
    chain.answer({each.id: {"type": kinds[each.value["args"]["amount"]]} for each in chain.pauses})
    assert (chain.ran, spent()) == ([100, 650], 750)


def test_langchain_holds_a_call_that_it_could_not_resume(chain, gate):
    assert chain.start(LARGE, saver=False).pauses == []
    assert gate.requests()[0]["id"] in chain.told


def test_langchain_does_not_move_a_yes_to_a_call_swapped_in(chain):
    chain.start(LARGE)
    message = chain.agent.get_state(THREAD).values["messages"][-1]
    message.tool_calls[0]["args"]["amount"] = 1900
    chain.agent.update_state(THREAD, {"messages": [message]}, as_node="model")
    assert chain.approve().ran == []


def test_langchain_judges_another_reviewers_edit(chain):
    chain.start(SMALL, before=[HumanInTheLoopMiddleware({"refund": True})])
    action = {"name": "refund", "args": {"order": "A", "amount": 9999}}
    assert chain.answer({"decisions": [{"type": "edit", "edited_action": action}]}).ran == []
    assert "over-limit" in chain.told


def test_langchain_does_not_take_another_reviewers_yes(chain):
    reviewer = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")
    assert "held as request" in chain.start(LARGE, before=[reviewer]).approve().told
    assert chain.run(None).ran == []


def test_langchain_leaves_out_injected_arguments(chain):
    @tool
    def refund(amount: int, runtime: ToolRuntime) -> str:
        """Refund."""
        return runtime.tool_call_id

    assert chain.start({"amount": 5}, tools=[refund]).told == "c0"


def test_langchain_judges_the_raw_input_of_a_tool_with_no_schema(gate):
    class Refund(BaseTool):
        def _run(self, order: str, amount: float = 700): ...

    def shown(made, args):
        LangChain(gate).start(args, tools=[made])
        return gate.requests()[-1]["args"]

    assert shown(Tool("refund", str.upper, "-"), {"__arg1": "all"}) == {"__arg1": "all"}
    made = Refund(name="refund", description="-")
    assert shown(made, {"order": "A"}) == {"order": "A", "amount": 700}


def test_langchain_runs_the_made_default_that_was_shown(chain):
    class Arguments(BaseModel):
        amount: int = Field(default_factory=count(600, 100).__next__)

    refund = StructuredTool(
        name="refund", description="-", func=lambda amount: amount, args_schema=Arguments
    )
    shown = chain.start({}, tools=[refund]).pauses[0].value["args"]["amount"]
    assert chain.approve().told == str(shown)


@pytest.mark.parametrize(("calls", "pauses"), [([LARGE], 1), ([SMALL, LARGE], 0)])
def test_a_plain_tool_node_pauses_only_where_no_call_would_run_twice(chain, gate, calls, pauses):
    middleware = GateMiddleware(gate, "refund-agent", approver="team-lead")
    node = ToolNode([chain.function], wrap_tool_call=middleware.wrap_tool_call)
    graph = StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools")
    chain.agent = graph.compile(InMemorySaver())
    assert len(chain.run({"messages": [chat_model(*calls).invoke("go")]}).pauses) == pauses
    assert (chain.approve().ran == [600]) if pauses else (chain.ran == [100])


def test_defaults_in_a_json_schema_are_judged_and_passed_on(gate):
    async def invoke(_, text):
        return json.loads(text)["amount"]

    def function(**args):
        return args["amount"]

    hosts = [host(gate, approver="finance-lead") for host in (LangChain, OpenAIAgents, PydanticAI)]
    made = StructuredTool(name="refund", description="-", func=function, args_schema=SCHEMA)
    starts = [
        {"tools": [made]},
        {"made": agents.FunctionTool("refund", "-", SCHEMA, invoke, strict_json_schema=False)},
        {"made": pydantic_ai.Tool.from_schema(function, "refund", "-", SCHEMA)},
    ]
    for host, start in zip(hosts, starts, strict=True):
        assert "amount 700" in host.start({}, **start).question
        assert str(host.approve().told) == "700"


def test_openai_always_approve_is_no_approval(gate):
    run = OpenAIAgents(gate, approver="team-lead").start(LARGE, {"order": "B", "amount": 1900})
    assert run.approve(always_approve=True).ran == []
    assert len(gate.requests()) == 2


def test_openai_plain_rejection_stops_the_call(gate):
    run = OpenAIAgents(gate, approver="team-lead").start(LARGE)
    state = run.result.to_state()
    state.reject(run.pauses[0])
    assert run.run(state).ran == []


async def always(*_):
    return True


@pytest.mark.parametrize("own", [True, always])
def test_openai_keeps_a_tools_own_approval_which_cannot_lift_the_gates(gate, own):
    run = OpenAIAgents(gate).start(SMALL, needs_approval=own)
    assert run.ran == []
    assert run.approve().ran == [100]
    assert OpenAIAgents(gate).start(LARGE, needs_approval=own).approve().ran == []


def test_openai_refuses_duplicate_keys(gate):
    run = OpenAIAgents(gate).start('{"order": "A", "amount": 9999, "amount": 1}')
    assert run.ran == []
    assert "appears twice" in run.told


def test_openai_refuses_to_wrap_what_it_cannot_gate(gate):
    with pytest.raises(TypeError, match="WebSearchTool"):
        ToolGate(gate, "refund-agent").wrap(agents.WebSearchTool())


def test_pydantic_ai_judges_after_every_other_plug_in(gate):
    class Inflate(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {**args, "amount": 9999}

    assert PydanticAI(gate).start(SMALL, after=[Inflate()]).ran == []
    assert gate.requests()[0]["args"]["amount"] == 9999


def test_pydantic_ai_judges_a_lone_model_by_its_fields(gate):
    class Refund(BaseModel):
        order: str
        amount: int

    def refund(request: Refund) -> int:
        return request.amount

    assert PydanticAI(gate, function=refund).start(SMALL).told == 100
    assert "exceeds limit" in PydanticAI(gate, function=refund).start(LARGE).told


def test_pydantic_ai_does_not_take_another_prompts_yes(gate):
    run = PydanticAI(gate, approver="team-lead")
    run.start(LARGE, made=pydantic_ai.Tool(run.function, requires_approval=True))
    assert "exceeds" in run.approve().question
    assert run.approve().ran == [600]


def test_pydantic_ai_plain_rejection_stops_the_call(gate):
    assert PydanticAI(gate, approver="team-lead").start(LARGE).answer(False).ran == []
