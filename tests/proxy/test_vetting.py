"""The server gets what was judged, and nothing that it could read in another way."""

import json

import pytest

from capgate_kg.adapters.proxy.vetting import MAX_LINE_BYTES
from tests.proxy.support import POLICY, Wire, refusal
from tests.support import write_policy

WIPE = b'"method":"tools/call","params":{"name":"wipe"}'
ECHO = b'"id":5,"method":"tools/call","params":{"name":"echo",'


@pytest.fixture(scope="module")
def wire(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wire")
    options = ["-p", write_policy(folder, POLICY), "--ledger", folder / "ledger.db"]
    with Wire(folder, *options, "--agent", "bot") as wire:
        wire.ask("tools/list")
        wire.received()
        yield wire


@pytest.mark.parametrize(
    ("line", "id"),
    [
        (b'{"id":5,"method":"ping",%b}' % WIPE, 5),
        (b'{%b"name":"wipe"}}' % ECHO, 5),
        (b'{%b"arguments":{"a":1,"\\u0061":2}}}' % ECHO, 5),
        (b'{"id":5,"method":"ping","Method":"tools/call","params":{"name":"wipe"}}', 5),
        (b'{"id":5,"Method":"tools/call","params":{"name":"wipe"}}', 5),
        (b'{"id":5,"method":"Tools/Call","params":{"name":"wipe"}}', 5),
        (b'{"id":5,"method":"tools/call\\u0000","params":{"name":"wipe"}}', 5),
        (b'{"id":5,"method":"tools/call ","params":{"name":"wipe"}}', 5),
        (b'{"id":5,"method":["tools/call"],"params":{"name":"wipe"}}', 5),
        (b'{%b"Name":"wipe"}}' % ECHO, 5),
        (b'{%b"Arguments":{"amount":9}}}' % ECHO, 5),
        (b'{%b"argument\\u017f":{"amount":9}}}' % ECHO, 5),
        (b'{"id":5,"method":"tools/call","params":["wipe"]}', 5),
        (b'{"id":5,"method":"tools/call","params":{"name":["wipe"]}}', 5),
        (b'{"id":null,%b}' % WIPE, None),
        (b'{"id":true,%b}' % WIPE, None),
        (b'{%b"arguments":{"a":NaN}}}' % ECHO, 5),
        (b'{%b"arguments":{"a":1e99999999999999999999}}}' % ECHO, None),
        (b'{%b"arguments":{"a":"\xff"}}}' % ECHO, 5),
        (b'{"id":4,"method":"ping"}\r{"id":5,%b}' % WIPE, None),
        pytest.param(b"[" * 100_000, None, id="deep"),
        pytest.param(b'{%b"x":"%b"}}' % (ECHO, b"a" * MAX_LINE_BYTES), 5, id="oversized"),
        (b"[]", None),
        (b"hello", None),
    ],
)
def test_an_unfit_line_gets_an_error_and_goes_no_further(wire, line, id):
    wire.send_line(line)
    reply = wire.receive()
    assert reply.get("id", "left out") == (id or "left out")
    assert "not passed on" in reply["error"]["message"]
    assert wire.received() == []


def test_nesting_past_the_interpreters_limit_is_refused(wire):
    wire.send_line(b'{%b"x":%b}}' % (ECHO, b"[" * 1200 + b"]" * 1200))
    assert "nested too deeply" in wire.receive()["error"]["message"]
    assert wire.received() == []


def test_a_call_inside_a_batch_does_not_run(wire):
    wire.send_line(b'[{"id":4,"method":"ping"},{"id":5,%b}]' % WIPE)
    assert [(each["id"], "error" in each) for each in wire.receive()] == [(4, True), (5, True)]
    assert wire.received() == []


@pytest.mark.parametrize("line", [b"{%b}" % WIPE, b'{"id":5,"result":{},%b}' % WIPE])
def test_a_call_dressed_as_a_notification_or_a_response_is_dropped(wire, line):
    wire.send_line(line)
    assert wire.received() == []


@pytest.mark.parametrize(
    "arguments",
    [
        {"n": 5, "N": 9999},
        {"list": [{"k": 1, "\u212a": 2}]},
        {"n": 5, "n\0": 9999},
        {"Amount": 9999},
        {"how": {"FORCE": True}},
        [1],
        "",
    ],
)
def test_arguments_with_two_readings_are_refused(wire, arguments):
    assert "malformed" in refusal(wire.call("echo", arguments))
    assert wire.received() == []


def test_numbers_keep_their_spelling(wire):
    numbers = b"[1e0,1.0,-0,-0.0,0.10000000000000000001,1E400,0.00000001,%b]" % (b"9" * 60)
    line = b'{%b"arguments":{"n":%b}}}' % (ECHO, numbers)
    wire.send_line(line)
    assert wire.receive()["id"] == 5
    assert wire.received() == [line]


def test_no_line_break_of_any_kind_reaches_the_server(wire):
    line = b'{"id":5,"method":"ping","params":\r{"id":6,%b}\r}' % WIPE
    line = line.replace(b"wipe", "wi\u2028p\x85é".encode())
    wire.send_line(b"\xef\xbb\xbf" + line + b"\r\n")
    assert wire.receive()["id"] == 5
    (got,) = wire.received()
    assert got.decode("ascii").isprintable()
    assert json.loads(got) == json.loads(line)


def test_resources_and_prompts_need_a_grant(wire):
    assert "result" in wire.ask("resources/read", uri="docs://a")
    assert len(wire.received()) == 1
    assert "denied" in wire.ask("resources/read", uri="file:///etc/hosts")["error"]["message"]
    assert "denied" in wire.ask("prompts/get", name="any")["error"]["message"]
    assert wire.received() == []


def test_arguments_cannot_name_the_agent(wire):
    assert "held" in refusal(wire.call("refund", {"amount": 600, "agent": "chief"}, agent="chief"))
    assert wire.received() == []


def test_tools_that_are_always_denied_are_hidden(wire):
    listing = wire.ask("tools/list")["result"]
    assert [tool["name"] for tool in listing["tools"]] == ["refund", "echo"]
    assert (listing["ttlMs"], listing["cacheScope"]) == (0, "private")
    wire.received()
