import httpx
import pytest

from tests.gateway.support import OPEN, connected, modern, refusal
from tests.support.provider import AUDIENCE, real_provider


@pytest.mark.anyio
async def test_an_agent_comes_in_with_the_providers_token(office, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    issuer = office.enter_context(real_provider(["http://127.0.0.1/"], {}))
    office.write(OPEN, desk=office.desk("desk"))
    service = office.serve("--oidc-issuer", issuer, "--oidc-audience", AUDIENCE)
    form = {"grant_type": "client_credentials", "resource": AUDIENCE}
    token = httpx.post(f"{issuer}/token", data=form, auth=("bot", "bot-secret")).json()
    async with connected(service, token["access_token"]) as client:
        assert await refusal(client, "desk__send", text="hello") is None
    altered = service.client(token=token["access_token"][:-8])
    assert altered.post("/mcp", **modern("desk__send", {"text": "hello"})).status_code == 401
