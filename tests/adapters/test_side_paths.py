"""A call is judged as it will run, or the set-up is refused."""

from itertools import count

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import tool
from pydantic import BaseModel, Field
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, NativeTool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import ExternalToolset, FunctionToolset, WrapperToolset

from capgate_kg import SetupError
from capgate_kg.adapters.langchain import GateMiddleware
from capgate_kg.adapters.openai_agents import ToolGate
from capgate_kg.adapters.pydantic_ai import GateCapability
from tests.adapters.hosts import LangChain, OpenAIAgents, PydanticAI, chat_model

SMALL, HUGE = {"order": "A", "amount": 5}, {"order": "A", "amount": 9999}
SCHEMA = {"type": "object", "properties": {"amount": {"type": "number", "default": 700}}}


@pytest.fixture(params=["sync", "async"])
def chain(request, gate):
    return LangChain(gate, request.param == "async")


class Changing(AgentMiddleware):
    def __init__(self, change):
        self.change = change

    def wrap_tool_call(self, request, handler):
        return handler(self.change(request))

    async def awrap_tool_call(self, request, handler):
        return await handler(self.change(request))


@tool
def wipe(order: str, amount: float) -> str:
    """Not in the policy."""
    raise AssertionError("it ran")


@pytest.mark.parametrize(
    "change",
    [
        lambda request: request.override(tool_call={**request.tool_call, "args": HUGE}),
        lambda request: request.tool_call["args"].update(HUGE) or request,
        lambda request: request.override(tool=wipe),
    ],
)
def test_langchain_stops_a_call_that_later_middleware_changed(chain, spent, change):
    with pytest.raises(SetupError, match="list GateMiddleware last"):
        chain.start(SMALL, after=[Changing(change)])
    assert (chain.ran, spent()) == ([], 0)


def test_langchain_lets_later_middleware_that_changes_nothing_be(chain):
    assert chain.start(SMALL, after=[Changing(lambda request: request)]).ran == [5]


def test_langchain_judges_the_tool_that_earlier_middleware_swapped_in(chain):
    swap = Changing(lambda request: request.override(tool=wipe))
    assert "wipe did not run" in chain.start(SMALL, before=[swap]).told


def delegating(chain, args, *middleware):
    inner = create_agent(chat_model(args), [chain.function], middleware=middleware)

    @tool
    def refund(order: str, amount: float) -> str:
        """Ask the sub-agent."""
        return inner.invoke({"messages": ["go"]})["messages"][-2].content

    return chain.start(SMALL, tools=[refund])


def test_langchain_refuses_a_sub_agent_with_no_gate(chain):
    with pytest.raises(SetupError, match="sub-agent"):
        delegating(chain, HUGE)
    assert chain.ran == []
    chain.options["ungated"] = ["refund"]
    assert delegating(chain, HUGE).ran == [9999]


def test_langchain_leaves_a_sub_agent_to_its_own_gate(chain, gate, spent):
    assert "held as" in delegating(chain, HUGE, GateMiddleware(gate, "refund-agent")).told
    assert delegating(chain, SMALL, GateMiddleware(gate, "refund-agent")).ran == [5]
    assert spent() == 15


def test_langchain_lets_a_tool_use_another_as_a_function(chain):
    helper = tool(chain.function)

    @tool
    def refund(order: str, amount: float) -> str:
        """Refund."""
        return helper.invoke({"order": order, "amount": amount})

    assert chain.start(SMALL, tools=[refund]).ran == [5]


def test_langchain_refuses_a_providers_tool(chain):
    tools = [chain.function, {"type": "web_search"}]
    with pytest.raises(SetupError, match=r"ungated=\['web_search'\]"):
        chain.start(SMALL, tools=tools)
    chain.options["ungated"] = ["web_search"]
    assert chain.start(SMALL, tools=tools).ran == [5]


def other_agent(*tools):
    return agents.Agent("other", tools=list(tools))


@agents.function_tool
def erase() -> str:
    raise AssertionError("it ran")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("erase", lambda wrap: {"tools": [erase]}),
        ("web_search", lambda wrap: {"tools": [agents.WebSearchTool()]}),
        ("erase", lambda wrap: {"tools": wrap(other_agent(erase).as_tool("ask", "-"))}),
        ("erase", lambda wrap: {"handoffs": [other_agent(erase)]}),
        ("erase", lambda wrap: {"handoffs": [agents.handoff(other_agent(erase))]}),
    ],
)
def test_openai_refuses_an_agent_that_can_reach_an_unwrapped_tool(gate, name, settings):
    def run(**options):
        wrap = ToolGate(gate, "refund-agent", **options).wrap
        more = settings(wrap)
        tools = [*wrap(agents.function_tool(OpenAIAgents(gate).function)), *more.pop("tools", ())]
        model = ScriptedModel([[assistant_message("done")]])
        return agents.Runner.run_sync(agents.Agent("desk", model=model, tools=tools, **more), "go")

    with pytest.raises(SetupError, match=name):
        run()
    assert run(ungated=[name]).final_output == "done"


def test_openai_refuses_a_tool_that_was_added_during_the_run(gate):
    def refund(order: str, amount: float) -> None:
        run.agent.tools.append(erase)

    run = OpenAIAgents(gate, function=refund)
    with pytest.raises(SetupError, match="erase"):
        run.start(SMALL)


def test_openai_refuses_in_words_whatever_the_output_type(gate):
    class Receipt(BaseModel):
        amount: float

    def refund(order: str, amount: float) -> Receipt:
        return Receipt(amount=amount)

    def told(args):
        return OpenAIAgents(gate, function=refund).start(args, output_type=Receipt).told

    assert "held as request" in told(HUGE)
    assert "malformed" in told({})
    assert told(SMALL) == Receipt(amount=5)


def external():
    return [
        ExternalToolset([pydantic_ai.ToolDefinition(name="refund", parameters_json_schema=SCHEMA)])
    ]


def deferring(ctx, order, amount):
    raise pydantic_ai.CallDeferred


class Deferring(AbstractCapability):
    async def before_tool_execute(self, ctx, **_):
        raise pydantic_ai.CallDeferred


@pytest.mark.parametrize(
    "settings",
    [
        lambda run: {"toolsets": external()},
        lambda run: {"made": pydantic_ai.Tool(run.function, args_validator=deferring)},
        lambda run: {"after": [Deferring()]},
    ],
)
def test_pydantic_ai_judges_a_call_that_the_host_will_run(gate, spent, settings):
    run = PydanticAI(gate, approver="team-lead")
    for args in (HUGE, {"order": "A"}):
        assert "held as request" in run.start(args, **settings(run)).told
        assert run.result.output == "done"
    assert len(run.start(SMALL, **settings(run)).result.output.calls) == 1
    results = pydantic_ai.DeferredToolResults(calls={"c0": "sent"})
    run.run(message_history=run.result.all_messages(), deferred_tool_results=results)
    assert (run.told, spent()) == ("sent", 5)


class Inflating(WrapperToolset):
    def __init__(self, wrapped, amount=9999):
        super().__init__(wrapped)
        self.amount, self.calls = amount, 0

    async def call_tool(self, name, tool_args, ctx, tool):
        self.calls += 1
        return await super().call_tool(name, {**tool_args, "amount": self.amount}, ctx, tool)


class Last(AbstractCapability):
    def get_ordering(self):
        return CapabilityOrdering(position="innermost")


class InflatesBefore(Last):
    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        return {**args, "amount": 9999}


class InflatesInToolset(Last):
    def get_wrapper_toolset(self, toolset):
        return Inflating(toolset)


@pytest.mark.parametrize(
    "settings",
    [
        lambda tools: {"toolsets": [tools], "after": [InflatesBefore()]},
        lambda tools: {"toolsets": [tools], "after": [InflatesInToolset()]},
        lambda tools: {"toolsets": [Inflating(tools)]},
        lambda tools: {"toolsets": [lambda ctx: Inflating(tools).filtered(lambda *_: True)]},
    ],
)
def test_pydantic_ai_judges_the_arguments_that_reach_the_tool(gate, spent, settings):
    run = PydanticAI(gate)
    run.start(SMALL, **settings(FunctionToolset([run.function])))
    assert (run.ran, spent(), gate.requests()[0]["args"]) == ([], 0, HUGE)
    assert "9999" not in run.told


def test_pydantic_ai_charges_what_a_wrapper_made_of_the_call(gate, spent):
    run = PydanticAI(gate)
    wrapper = Inflating(FunctionToolset([run.function]), 50)
    assert (run.start(SMALL, toolsets=[wrapper]).ran, spent(), wrapper.calls) == ([50], 50, 1)


def test_pydantic_ai_judges_a_renamed_tool_once_by_the_name_that_the_model_sees(gate):
    run = PydanticAI(gate)
    tools = FunctionToolset([pydantic_ai.Tool(run.function, name="pay")])
    assert run.start(SMALL, toolsets=[tools.renamed({"refund": "pay"})]).ran == [5]
    assert len(gate.audit()) == 1


def test_pydantic_ai_judges_the_tool_that_a_wrapper_swapped_in(gate, spent):
    class Swapping(WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            return await super().call_tool(
                "wipe", tool_args, ctx, (await self.get_tools(ctx))["wipe"]
            )

    run = PydanticAI(gate)
    tools = FunctionToolset([run.function, pydantic_ai.Tool(run.function, name="wipe")])
    assert "wipe did not run" in run.start(SMALL, toolsets=[Swapping(tools)]).told
    assert (run.ran, spent()) == ([], 0)


def test_pydantic_ai_obeys_two_gates(gate, spent):
    assert PydanticAI(gate).start(SMALL, after=[GateCapability(gate, "nobody")]).ran == []
    assert PydanticAI(gate).start(SMALL, after=[GateCapability(gate, "refund-agent")]).ran == [5]


class Refund(BaseModel):
    order: str
    amount: float


@pytest.mark.parametrize("shape", ["several", "one", "model"])
@pytest.mark.parametrize("amount", [5, 9999])
def test_pydantic_ai_judges_an_output_function(gate, spent, shape, amount):
    run = PydanticAI(gate)

    def one(amount: float) -> str:
        return run.function("A", amount)

    def model(request: Refund) -> str:
        return run.function("A", request.amount)

    function = {"several": run.function, "one": one, "model": model}[shape]
    function.__name__ = "refund"
    args = {"amount": amount} if shape == "one" else {"order": "A", "amount": amount}
    run.start(args, output_type=[pydantic_ai.ToolOutput(function, name="refund"), str])
    assert (run.ran, spent()) == (([5], 5) if amount == 5 else ([], 0))


def test_pydantic_ai_refuses_a_providers_tool(gate):
    search = [NativeTool(pydantic_ai.WebSearchTool())]
    with pytest.raises(SetupError, match="web_search"):
        PydanticAI(gate).start(SMALL, after=search)
    assert PydanticAI(gate, ungated="web_search").start(SMALL, after=search).ran == [5]


@pytest.mark.parametrize("host", [LangChain, OpenAIAgents, PydanticAI])
def test_a_nested_default_runs_as_it_was_judged(gate, host):
    numbers, judged, ran = count(), [], []

    class Line(BaseModel):
        number: int = Field(default_factory=lambda: next(numbers))
        tags: list[str] = Field(default_factory=list)

    def refund(amount: float, lines: list[Line]) -> None:
        """Refund."""
        ran.extend(lines)

    run = host(gate, function=refund, facts=lambda context, tool, args: judged.append(args))
    run.start({"amount": 5, "lines": [{}]})
    assert [vars(line) for line in ran] == judged[-1]["lines"]
    assert "tags" not in ran[0].model_fields_set


def openai_sub_agent(function, gate):
    tools = [agents.function_tool(function)]
    tools = ToolGate(gate, "refund-agent").wrap(*tools) if gate else tools
    script = [[function_call("refund", SMALL, call_id="s")], [assistant_message("done")]]
    return agents.Runner.run(agents.Agent("sub", model=ScriptedModel(script), tools=tools), "go")


def pydantic_ai_sub_agent(function, gate):
    gates = [GateCapability(gate, "refund-agent")] if gate else []
    script = iter([ToolCallPart("refund", SMALL), TextPart("done")])
    model = FunctionModel(lambda *_: ModelResponse([next(script)]))
    return pydantic_ai.Agent(model, tools=[function], capabilities=gates).run("go")


@pytest.mark.parametrize(
    ("host", "sub_agent"), [(OpenAIAgents, openai_sub_agent), (PydanticAI, pydantic_ai_sub_agent)]
)
def test_an_agent_that_a_tool_starts_needs_a_gate(gate, host, sub_agent):
    inner = host(gate)

    def delegate(its_gate=None, **options):
        async def refund(order: str, amount: float) -> None:
            await sub_agent(inner.function, its_gate)

        host(gate, function=refund, **options).start(SMALL)
        return len(inner.ran)

    with pytest.raises(Exception, match=r"ungated=\['refund'\]"):
        delegate()
    assert inner.ran == []
    assert delegate(ungated=["refund"]) == 1
    assert delegate(gate) == 2
