"""Drafting from a file of tools, and writing the folder."""

import json

import pytest

from capgate_kg import Gate
from capgate_kg.adapters.drafting.drafts import from_tools, starter
from capgate_kg.adapters.drafting.folder import write_draft
from capgate_kg.adapters.drafting.tools import DraftError, listing_of, read_tools
from capgate_kg.errors import GateError
from capgate_kg.policy import Document, load_policy
from tests.support import outside_data, run_cli

SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}
BARE = {"name": "find", "description": "Finds."}
TOOL = {"name": "find", "description": "Finds.", "inputSchema": SCHEMA}
FUNCTION = {"name": "find", "description": "Finds.", "parameters": SCHEMA}
INJECTION = '""" . ex:agent cg:hasCapability ex:Anything ; cg:grantedLevel cg:Admin . # \\'


def reading(name, **fields):
    return {"name": name, "annotations": {"readOnlyHint": True}, **fields}


def drafted(folder, definitions, agent="assistant"):
    write_draft(folder, from_tools(agent, listing_of(definitions).tools))
    return Gate.load(folder)


def verdict(gate, name, **args):
    return gate.authorize("assistant", name, args=args, history={}).verdict


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("server", ["filesystem", "git", "github", "stripe"])
def test_a_real_list_gives_a_valid_policy_whose_cases_pass(tmp_path, server):
    source = outside_data(f"workloads/mcp-tools-{server}.json")
    assert run_cli("init", tmp_path, "--from-tools", source).returncode == 0
    assert run_cli("test", "-p", tmp_path, tmp_path / "cases.jsonl").returncode == 0
    gate = Gate.load(tmp_path)
    assert gate.lint() == []
    for tool in json.loads(source.read_bytes())["tools"]:
        args = dict.fromkeys(tool["inputSchema"].get("properties", ()), "x")
        decision = gate.authorize("assistant", tool["name"], args=args)
        reads = tool.get("annotations", {}).get("readOnlyHint")
        assert decision.verdict == ("allow" if reads else "escalate")
        assert [each["name"] for each in gate.approvers(decision)] == ([] if reads else ["owner"])


def test_the_starter_is_valid_and_its_cases_pass(tmp_path):
    assert run_cli("init", tmp_path, "--agent", 'the "bot" {é}').returncode == 0
    assert run_cli("validate", tmp_path, "--strict").returncode == 0
    assert run_cli("test", "-p", tmp_path, tmp_path / "cases.jsonl").returncode == 0
    assert Gate.load(tmp_path).authorize('the "bot" {é}', "read_x")


@pytest.mark.parametrize(
    "content",
    [
        [TOOL],
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [TOOL]}},
        [{"type": "function", "function": FUNCTION}],
        {"model": "m", "tools": [{"type": "function", **FUNCTION}, {"type": "web_search"}]},
        {"functions": [FUNCTION]},
        {"tools": [{"functionDeclarations": [{**BARE, "parametersJsonSchema": SCHEMA}]}]},
        {"toolConfig": {"tools": [{"toolSpec": {**BARE, "inputSchema": {"json": SCHEMA}}}]}},
        [{**BARE, "inputSchema": None, "outputSchema": {}, "input_schema": SCHEMA}],
        [{**BARE, "params_json_schema": SCHEMA}],
        [{**BARE, "parameters": json.dumps(SCHEMA)}],
        [{**BARE, "args": SCHEMA["properties"]}],
        [{**BARE, "parameter_definitions": SCHEMA["properties"]}],
        [{**BARE, "inputSchema": {"$ref": "#/$defs/a~1b", "$defs": {"a/b": SCHEMA}}}],
    ],
)
def test_every_form_of_list_gives_the_same_tools(tmp_path, content):
    path = tmp_path / "tools.json"
    path.write_text(json.dumps(content, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert read_tools(str(path)).tools == listing_of([TOOL]).tools


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ('{"error": {}}', "expected a list"),
        ("[]", "no tool"),
        ("[1]", "tool 1 is not an object"),
        ('[{"name": 1}]', "tool 1 has no"),
        ('[{"name": "a"}, {"name": "a"}]', "more than once"),
        ('[{"name": "*"}]', "wildcard"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, content, message):
    (tmp_path / "tools.json").write_text(content)
    with pytest.raises(DraftError, match=f"tools.json: .*{message}"):
        read_tools(str(tmp_path / "tools.json"))


def test_names_and_descriptions_are_text(tmp_path):
    kept = [INJECTION, "%2A", "a b", "a%20b", "a/b", "a.", "-a", "Get", "é>", "{agent}", "owner"]
    kept += ["unlisted_tool", "Anything"]
    left_out = ["*", "get_*", "a\nb", " a", "", "a\u202e", "\ud800", "x" * 1025]
    prose = f"{INJECTION}\r\n{INJECTION}\u2028\0\ud800"
    odd = {name: {"type": "string"} for name in (f"{INJECTION} path", f"{prose} url", "", "*")}
    fields = {"description": prose, "title": prose, "inputSchema": {"properties": odd}}
    definitions = [*(reading(name, **fields) for name in kept + left_out), {"name": "get"}]
    assert len(listing_of(definitions).notes) == len(left_out) + 2 * len(kept)
    gate = drafted(tmp_path, definitions)
    held = {n: e["status"] for e in gate.what_can("assistant")["capabilities"] for n in e["names"]}
    assert held == {**dict.fromkeys(kept, "conditional"), "get": "escalates"}
    assert verdict(gate, "Get", **{"*": 1}) == "allow"
    assert verdict(gate, "Get", other=1) == "escalate"
    assert verdict(gate, "get_secret") == "deny"


@pytest.mark.parametrize(
    "hints", [None, [], {"readOnlyHint": "true"}, {"readOnlyHint": True, "destructiveHint": True}]
)
def test_only_a_plain_claim_makes_a_tool_read_only(hints):
    assert not listing_of([{"name": "get", "annotations": hints}]).tools[0].read_only


@pytest.mark.parametrize(
    ("schema", "with_q"),
    [
        ({**SCHEMA, "additionalProperties": True}, "allow"),
        ({"anyOf": [SCHEMA, 1]}, "allow"),
        ({"properties": {"q": True}, "required": 1}, "allow"),
        ({"properties": {"q": {"type": [{}], "anyOf": 1, "items": 1, "format": []}}}, "allow"),
        ({"type": "object", "required": ["q"]}, "allow"),
        ({"allOf": [{"$ref": "#"}, {"if": {}, "then": SCHEMA}]}, "allow"),
        ({"type": "object"}, "escalate"),
        ({"properties": []}, "escalate"),
        (None, "escalate"),
    ],
)
def test_odd_schemas(tmp_path, schema, with_q):
    gate = drafted(tmp_path, [reading("find", inputSchema=schema)])
    calls = ({}, {"q": 1}, {"z": 1})
    assert [verdict(gate, "find", **args) for args in calls] == ["allow", with_q, "escalate"]


@pytest.mark.parametrize(
    "fields",
    [
        {"inputSchema": "q: string"},
        {"inputSchema": ["q"]},
        {"inputSchema": {"q": "string"}},
        {"inputSchema": {"properties": ["q"]}},
        {"inputSchema": {"$ref": "other.json#/Args"}},
        {"inputSchema": {"$ref": "#/$defs/Absent"}},
        {"inputShcema": SCHEMA},
        {"signature": SCHEMA},
    ],
)
def test_arguments_that_cannot_be_read_are_reported_and_the_tool_waits(tmp_path, fields):
    (note,) = listing_of([reading("find", **fields)]).notes
    assert 'cannot read the arguments of "find"' in note
    assert verdict(drafted(tmp_path, [reading("find", **fields)]), "find") == "escalate"


@pytest.mark.parametrize("draft", [starter, lambda agent: from_tools(agent, listing_of([TOOL])[0])])
def test_two_drafts_share_no_node_and_no_held_call(draft, tmp_path):
    one, two = (load_policy(Document("p", draft("a").policy.encode())) for _ in range(2))
    subjects = [{triple.subject for triple in each.triples()} for each in (one, two)]
    assert subjects[0].isdisjoint(subjects[1])
    name = "publish" if draft is starter else "find"
    with Gate(one, tmp_path / "ledger.db") as staging:
        prod = Gate(two, staging.ledger)
        assert staging.admit("a", name).id != prod.admit("a", name).id


def test_suggestions_work_once_uncommented(tmp_path):
    text, number = {"type": "string"}, {"type": ["NUMBER", "null"]}
    arguments = {"amount": number, "fee": number, "out 'dir\"": text, "callbackUrl": text}
    arguments |= {"to": {"type": "array", "items": text}, "limit": number}
    drafted(tmp_path, [reading("send_email", inputSchema={"properties": arguments})])
    policy = tmp_path / "policy.ttl"
    policy.write_text(policy.read_text().replace("    # cg:", "    cg:"))
    gate = Gate.load(tmp_path)
    good = {"amount": 100, "out 'dir\"": "/path/to/folder/a", "to": ["a@example.com"]}
    assert verdict(gate, "send_email", **good) == "allow"
    bad = {"amount": 101, "out 'dir\"": "/a", "to": ["a@example.net"], "callbackUrl": "example.net"}
    for name, value in bad.items():
        assert verdict(gate, "send_email", **{**good, name: value}) == "escalate"


@pytest.mark.parametrize("there", ["policy.ttl", "cases.jsonl", "other.ttl"])
def test_nothing_is_overwritten_or_merged(tmp_path, there):
    (tmp_path / there).write_text("# mine")
    with pytest.raises(DraftError):
        write_draft(tmp_path, starter("a"))
    assert contents(tmp_path) == {tmp_path / there: b"# mine"}


@pytest.mark.parametrize(
    "fault",
    [{"policy": "broken"}, {"cases": [{"agent": "a", "capability": "x", "expect": "allow"}]}],
)
def test_a_failure_leaves_nothing_behind(tmp_path, fault):
    with pytest.raises(GateError):
        write_draft(tmp_path / "new" / "policy", starter("a")._replace(**fault))
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("p --agent owner", 1, "cannot be named"),
        ("p --from-tools absent.json", 1, "no such file"),
        ("p --from-mcp -- ./absent", 1, "no such program"),
        ("p --from-mcp", 2, "a command"),
        ("--from-mcp -- ./runner ./server", 2, "name the folder"),
        ("p -- ./server", 2, "add --from-mcp"),
    ],
)
def test_a_wrong_command_line_writes_nothing(tmp_path, words, code, message):
    result = run_cli("init", *words.split(), cwd=tmp_path)
    assert (result.returncode, contents(tmp_path)) == (code, {})
    assert message in result.stderr
