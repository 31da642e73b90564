"""The session that an agent's clients share, which no client can replace."""

import pytest

from capgate_kg import Gate
from tests.gateway.support import OPEN, connected, refusal
from tests.support import run_cli

pytestmark = pytest.mark.anyio

NO_LEAK = f"""{OPEN}
ex:read a cg:Recall ; cg:calls "desk__settings" .
ex:No-Leak a cg:Guardrail ; cg:guards "desk__send" ;
    cg:when [ cg:count "$.earlier.read[*]" ; cg:atLeast 1 ] .
"""


async def test_only_an_operator_replaces_a_session_that_has_ended(office):
    office.write(NO_LEAK, desk=office.desk("desk"))
    service, ledger = office.serve(), ("--ledger", office.ledger)
    token = service.token("bot")

    async def sends(mode):
        async with connected(service, token, mode=mode) as client:
            return await refusal(client, "desk__send", text=mode) is None

    async with connected(service, token) as client:
        assert await refusal(client, "desk__settings") is None
    with Gate.load(office.policy, ledger=office.ledger) as gate:
        gate.end_session(gate.shared_session("bot", None))
    assert [await sends("auto"), await sends("legacy")] == [False, False]
    assert run_cli("sessions", "renew", "--agent", "bot", *ledger).returncode == 0
    assert await sends("auto")
