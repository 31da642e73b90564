"""A server, on the official SDK, with what MCP's conformance suite asks of one."""

import anyio
from http_server import serve_http
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ToolsListChanged,
)

BYTES = "AAAA"
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}
RESOURCE = {
    "type": "resource",
    "resource": {"uri": "test://a", "mimeType": "text/plain", "text": "a"},
}
SAMPLE = {
    "messages": [{"role": "user", "content": {"type": "text", "text": "?"}}],
    "maxTokens": 100,
}
SAMPLING, ROOTS = {"method": "sampling/createMessage", "params": SAMPLE}, {"method": "roots/list"}
ROUND = "test_input_required_result_"
bus = InMemorySubscriptionBus()


def text(words):
    return {"type": "text", "text": words}


def form(**properties):
    schema = {"type": "object", "properties": properties or {"name": {"type": "string"}}}
    return {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": schema}}


def titled(key):
    return {key: [{"const": f"value{n}", "title": f"Option {n}"} for n in (1, 2, 3)]}


PLAIN = {"type": "string", "enum": ["option1", "option2", "option3"]}
CONTENT = {
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": BYTES, "mimeType": "audio/wav"}],
    "test_embedded_resource": [RESOURCE],
    "test_multiple_content_types": [text("Several:"), IMAGE, RESOURCE],
}
FORMS = {
    "test_elicitation": form(username={"type": "string"}, email={"type": "string"}),
    "test_elicitation_sep1034_defaults": form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": form(
        untitledSingle=PLAIN,
        titledSingle={"type": "string", **titled("oneOf")},
        legacyEnum={**PLAIN, "enumNames": ["One", "Two", "Three"]},
        untitledMulti={"type": "array", "items": PLAIN},
        titledMulti={"type": "array", "items": titled("anyOf")},
    ),
}
QUESTIONS = {
    f"{ROUND}elicitation": {"user_name": form()},
    f"{ROUND}sampling": {"capital_question": SAMPLING},
    f"{ROUND}list_roots": {"client_roots": ROOTS},
    f"{ROUND}request_state": {"confirm": form(ok={"type": "boolean"})},
    f"{ROUND}multiple_inputs": {"user_name": form(), "greeting": SAMPLING, "client_roots": ROOTS},
    f"{ROUND}multi_round": {"step1": form()},
    f"{ROUND}tampered_state": {"confirm": form(ok={"type": "boolean"})},
    f"{ROUND}capabilities": {"greeting": SAMPLING},
    "test_streaming_elicitation": {"user_name": form()},
}
SCHEMAS = {
    "test_custom_headers": {"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"name": {"type": "string"}, "address": {"$ref": "#/$defs/address"}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["name"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}
OTHERS = """simple_text error_handling tool_with_logging logging_tool tool_with_progress sampling
    missing_capability trigger_tool_change trigger_prompt_change"""
TOOLS = [*(f"test_{name}" for name in OTHERS.split()), *CONTENT, *FORMS, *QUESTIONS, *SCHEMAS]
PROMPTS = {
    "test_simple_prompt": text("Simple."),
    "test_prompt_with_arguments": None,
    "test_prompt_with_embedded_resource": RESOURCE,
    "test_prompt_with_image": IMAGE,
    f"{ROUND}prompt": text("With context."),
}


def still_needed(params, questions):
    state, answers = params.request_state, params.input_responses or {}
    if state not in (None, "first", "second"):
        raise MCPError(types.INVALID_PARAMS, "the state was tampered with")
    if params.name == f"{ROUND}multi_round" and state:
        questions, state = {"step2": form()}, "second"
    if questions.keys() <= answers.keys():
        return None
    asked = {"inputRequests": questions, "requestState": state or "first"}
    return types.InputRequiredResult.model_validate({"resultType": "input_required", **asked})


async def call_tool(context, params):
    name, session = params.name, context.session
    if name not in TOOLS:
        raise MCPError(types.INVALID_PARAMS, "Unknown tool")
    if needed := still_needed(params, QUESTIONS.get(name, {})):
        return needed
    for step in (0, 50, 100) if "logging" in name or "progress" in name else ():
        await session.report_progress(step, 100)
        await session.send_log_message(
            "info", f"Step {step}", related_request_id=context.request_id
        )
        await anyio.sleep(0.05)
    if name in FORMS:
        await session.elicit_form("?", FORMS[name]["params"]["requestedSchema"], context.request_id)
    elif name == "test_sampling":
        messages = [types.SamplingMessage.model_validate(SAMPLE["messages"][0])]
        await session.create_message(
            messages, max_tokens=100, related_request_id=context.request_id
        )
    elif name == "test_missing_capability" and not session.client_capabilities.sampling:
        wanted = {"requiredCapabilities": {"sampling": {}}}
        raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "it needs sampling", wanted)
    elif "trigger" in name:
        await bus.publish(ToolsListChanged() if "tool" in name else PromptsListChanged())
    content = CONTENT.get(name, [text("Hello, state-ok")])
    return {"content": content, "isError": name == "test_error_handling"}


async def get_prompt(_, params):
    questions = {"user_context": form()} if params.name.startswith(ROUND) else {}
    content = PROMPTS[params.name] or text(str(params.arguments))
    return still_needed(params, questions) or {"messages": [{"role": "user", "content": content}]}


async def read_resource(_, params):
    if "nonexistent" in params.uri:
        raise MCPError(types.INVALID_PARAMS, "Resource not found", {"uri": params.uri})
    body = {"blob": BYTES} if "binary" in params.uri else {"text": params.uri}
    return {"contents": [{"uri": params.uri, "mimeType": "text/plain", **body}]}


def typed(kind, handler):
    async def handle(context, params):
        found = handler if isinstance(handler, dict) else await handler(context, params)
        return kind.model_validate(found) if isinstance(found, dict) else found

    return handle


def listed(names, more=lambda name: {}):
    return [{"name": name, "description": name, **more(name)} for name in names]


tools = listed(TOOLS, lambda name: {"inputSchema": {"type": "object", **SCHEMAS.get(name, {})}})
resources = listed(["static-text", "static-binary"], lambda name: {"uri": f"test://{name}"})
server = Server(
    "conformance",
    version="1",
    on_list_tools=typed(types.ListToolsResult, {"tools": tools}),
    on_call_tool=typed(types.CallToolResult, call_tool),
    on_list_prompts=typed(types.ListPromptsResult, {"prompts": listed(PROMPTS)}),
    on_get_prompt=typed(types.GetPromptResult, get_prompt),
    on_list_resources=typed(types.ListResourcesResult, {"resources": resources}),
    on_list_resource_templates=typed(types.ListResourceTemplatesResult, {"resourceTemplates": []}),
    on_read_resource=typed(types.ReadResourceResult, read_resource),
    on_subscribe_resource=typed(types.EmptyResult, {}),
    on_unsubscribe_resource=typed(types.EmptyResult, {}),
    on_set_logging_level=typed(types.EmptyResult, {}),
    on_completion=typed(types.CompleteResult, {"completion": {"values": []}}),
    on_subscriptions_listen=ListenHandler(bus),
)
serve_http(server.streamable_http_app())
