"""Whose a server's message is."""

import asyncio

import pytest

from capgate_kg.gateway.link import Transport
from capgate_kg.gateway.secrecy import Secrets
from capgate_kg.gateway.servers_file import ServerEntry


@pytest.mark.anyio
async def test_a_shared_stream_does_not_belong_to_the_request_that_reopened_it(office):
    entry = ServerEntry("desk", "sse", Secrets([]), url=office.desk("desk", "sse")["url"])
    heard = asyncio.Queue()
    for _ in range(2):
        link = Transport(entry, None, heard.put_nowait)
        await link.send({"jsonrpc": "2.0", "id": 7, "method": "ping"})
        during = (await heard.get()).during
        link.close()
        await link.ended
        assert during is None
