"""Each framework, driven by its scripted model through one call of `refund`."""

import asyncio
import json

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from capgate_kg.adapters.langchain import GateMiddleware
from capgate_kg.adapters.openai_agents import ToolGate
from capgate_kg.adapters.pydantic_ai import GateCapability

agents.set_tracing_disabled(True)
pydantic_ai.models.ALLOW_MODEL_REQUESTS = False

THREAD = {"configurable": {"thread_id": "1"}}


class Host:
    """`question` is set while it is paused. `told` is what the model got back from the tool."""

    def __init__(self, gate, is_async=False, function=None, context=None, **options):
        self.gate, self.is_async, self.context, self.options = gate, is_async, context, options
        self.ran, self.question, self.told = [], None, None

        def refund(order: str, amount: float = 700) -> str:
            """Refund an order."""
            self.ran.append(amount)
            return "refunded"

        self.function = function or refund


class ChatModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def chat_model(*calls):
    made = [{"name": "refund", "args": args, "id": f"c{n}"} for n, args in enumerate(calls)]
    return ChatModel(messages=iter([AIMessage("", tool_calls=made), AIMessage("done")]))


class LangChain(Host):
    def start(self, *calls, before=(), after=(), saver=True, tools=None):
        self.agent = create_agent(
            chat_model(*calls),
            tools or [tool("refund")(self.function)],
            middleware=[*before, GateMiddleware(self.gate, "refund-agent", **self.options), *after],
            checkpointer=InMemorySaver() if saver else None,
        )
        return self.run({"messages": ["go"]})

    def run(self, given):
        if self.is_async:
            result = asyncio.run(self.agent.ainvoke(given, THREAD, context=self.context))
        else:
            result = self.agent.invoke(given, THREAD, context=self.context)
        self.pauses = result.get("__interrupt__", [])
        self.question = self.pauses[0].value.get("question") if self.pauses else None
        self.results = [each for each in result["messages"] if isinstance(each, ToolMessage)]
        self.told = self.results[-1].content if self.results else None
        return self

    def answer(self, answer):
        return self.run(Command(resume=answer))

    def approve(self):
        return self.answer({"type": "approve"})

    def reject(self, reason=None):
        return self.answer({"type": "reject", "message": reason})

    def edit(self, args):
        return self.answer({"type": "edit", "edited_action": {"name": "refund", "args": args}})


class OpenAIAgents(Host):
    def start(self, *calls, made=None, **settings):
        self.tool_gate = ToolGate(self.gate, "refund-agent", **self.options)
        made = made or agents.function_tool(self.function, name_override="refund", **settings)
        steps = [[function_call("refund", args, call_id=f"c{n}")] for n, args in enumerate(calls)]
        model = ScriptedModel([*steps, [assistant_message("done")]])
        self.agent = agents.Agent("desk", model=model, tools=self.tool_gate.wrap(made))
        return self.run("go", context=self.context)

    def run(self, given, **settings):
        if self.is_async:
            self.result = asyncio.run(agents.Runner.run(self.agent, given, **settings))
        else:
            self.result = agents.Runner.run_sync(self.agent, given, **settings)
        self.pauses = self.result.interruptions
        self.question = None
        if self.pauses:
            self.question = self.tool_gate.question(self.pauses[0], self.context) or "?"
        outputs = [each for each in self.result.new_items if each.type == "tool_call_output_item"]
        self.told = outputs[-1].output if outputs else None
        return self

    def approve(self, **settings):
        """By way of JSON, as when another process resumes."""
        saved = json.loads(self.result.to_state().to_string())
        state = asyncio.run(agents.RunState.from_json(self.agent, saved))
        state.approve(state.get_interruptions()[0], **settings)
        return self.run(state)

    def reject(self, reason=None):
        state = self.result.to_state()
        self.tool_gate.reject(state, self.pauses[0], reason, self.context)
        return self.run(state)

    def edit(self, args):
        """The SDK has no edits, so a host can only change the state that it saved."""
        state = self.result.to_state()
        state.approve(self.pauses[0])
        old, new = (json.dumps(text) for text in (self.pauses[0].arguments, json.dumps(args)))
        assert old in state.to_string()
        saved = json.loads(state.to_string().replace(old, new))
        try:
            return self.run(asyncio.run(agents.RunState.from_json(self.agent, saved)))
        except agents.AgentsException as error:
            self.told = str(error)
            return self


class PydanticAI(Host):
    def start(self, args, after=(), made=None, **settings):
        def model(messages, _):
            call = ToolCallPart("refund", args, "c0")
            return ModelResponse([call if len(messages) == 1 else TextPart("done")])

        if not settings:
            settings = {"tools": [made or pydantic_ai.Tool(self.function, name="refund")]}
        self.capability = GateCapability(self.gate, "refund-agent", **self.options)
        self.agent = pydantic_ai.Agent(
            FunctionModel(model),
            capabilities=[self.capability, *after],
            **{"output_type": [str, pydantic_ai.DeferredToolRequests], **settings},
        )
        return self.run("go")

    def run(self, *given, **settings):
        if self.is_async:
            self.result = asyncio.run(self.agent.run(*given, deps=self.context, **settings))
        else:
            self.result = self.agent.run_sync(*given, deps=self.context, **settings)
        self.question = None
        if isinstance(self.result.output, pydantic_ai.DeferredToolRequests):
            self.question = self.result.output.metadata.get("c0", {}).get("question", "?")
        parts = [part for message in self.result.all_messages() for part in message.parts]
        returns = [part.content for part in parts if isinstance(part, ToolReturnPart)]
        self.told = returns[-1] if returns else None
        return self

    def answer(self, answer):
        return self.run(
            message_history=self.result.all_messages(),
            deferred_tool_results=pydantic_ai.DeferredToolResults(approvals={"c0": answer}),
        )

    def approve(self):
        return self.answer(True)

    def reject(self, reason=None):
        request = self.result.output.metadata["c0"]
        return self.answer(self.capability.reject(request, reason, self.context))

    def edit(self, args):
        return self.answer(pydantic_ai.ToolApproved(override_args=args))
