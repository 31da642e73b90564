"""The proxy's framing: lines from both sides, through a real relay, gate and ledger."""

import json
from codecs import BOM_UTF8
from decimal import Decimal
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from capgate_kg import Gate
from capgate_kg.adapters.proxy.methods import HARMLESS_NOTIFICATIONS, HARMLESS_REQUESTS, LISTEN
from capgate_kg.adapters.proxy.relay import Relay
from capgate_kg.enforce.checkpoint import Checkpoint
from tests.fuzz.target import as_bytes, target
from tests.support import write_policy

_POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.args.n" ; cg:limit 500 .
"""
_CALL = '{"id":%s,"method":"tools/call","params":{"name":"%s","arguments":{"n":%s}}}'
_SEEDS = [
    _CALL % (1, "pay", "5e1") + '\n<{"id":1,"result":{"resultType":"input_required"}}',
    _CALL % ('"a"', "pay", 600) + "\n" + _CALL % (2, "wipe", 1),
    '{"id":1,"method":"tools/list"}\n<{"id":1,"result":{"tools":[{"name":"wipe"},'
    '{"name":"pay","inputSchema":{"properties":{"n":{}}}}]}}\n' + _CALL % (2, "pay", 1),
    '{"id":0,"method":"initialize","params":{"capabilities":{"elicitation":{}}}}\n'
    '<{"id":0,"result":{"capabilities":{"tools":{}}}}\n{"id":3,"result":{"action":"accept"}}',
    '{"method":"notifications/cancelled","params":{"requestId":1}}\n[{"id":1}]',
]


@cache
def _checkpoint():
    keeper = TemporaryDirectory()
    folder = Path(keeper.name)
    gate = Gate.load(write_policy(folder, _POLICY), ledger=str(folder / "ledger.db"))
    return keeper, Checkpoint(gate, "bot")


@target(
    _SEEDS,
    [
        *'{}[]",:\r\n',
        *("\\u0000", "\\ud800", "\u2028", "null", "[]", "{}", "-0", "e999", '"n":900,', '"N":900,'),
        *('"name":"wipe",', '"Method":"tools/call",', '"_meta":{},', '"requestState":"x",'),
    ],
)
def proxy(text):
    """A line that starts with < is the server's."""
    to_server, to_client, forwarded = [], [], False
    relay = Relay(
        _checkpoint()[1],
        lambda tool: tool != "pay",
        lambda line: to_server.append(line) or True,
        to_client.append,
        lambda _: None,
    )
    for line in as_bytes(text).split(b"\n"):
        if line.startswith(b"<"):
            relay.from_server(line[1:])
            assert len(to_client) == bool(line[1:].removeprefix(BOM_UTF8).strip()) and not to_server
        else:
            relay.from_client(line)
            assert len(to_server) + len(to_client) <= 1
            for sent in to_server + to_client:
                assert sent.endswith(b"\n") and sent[:-1].decode("ascii").isprintable()
                json.loads(sent)
            for sent in to_server:
                assert _read(sent, list) == _read(line, list)
                _check_call(_read(sent, _any_case))
                _check_call(_read(sent, lambda pairs: _any_case(pairs[::-1])))
                forwarded = True
        to_server.clear()
        to_client.clear()
    relay.session.server_ended()
    return forwarded


def _read(line, object_of):
    """Numbers keep their spelling."""
    return json.loads(line, object_pairs_hook=object_of, parse_int=str, parse_float=str)


def _any_case(pairs):
    return {_loosely(key): value for key, value in pairs}


def _loosely(name):
    return name.partition("\0")[0].casefold()


def _check_call(message):
    """Whichever of two like keys a server takes, it runs only what the policy allows."""
    method = _loosely(message.get("method", "")).strip()
    assert method in map(
        _loosely, ("", "tools/call", LISTEN, *HARMLESS_REQUESTS, *HARMLESS_NOTIFICATIONS)
    )
    if method == "tools/call":
        assert message["params"]["name"] == "pay"
        assert 0 <= Decimal(message["params"]["arguments"]["n"]) <= 500
