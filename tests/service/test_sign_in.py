import hmac
import json
from base64 import urlsafe_b64encode
from time import time
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from capgate_kg import Gate, PolicyError
from capgate_kg.ledger import tokens
from capgate_kg.service.company import provider
from tests.service.support import edit, refused
from tests.support import run_cli, write_policy
from tests.support.provider import AUDIENCE, forging_provider, new_key, real_provider
from tests.support.service import serving
from tests.support.team import REFUND, TEAM

FIRST, SECOND = "first@example.com", "second@example.com"


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def policy(tmp_path):
    return write_policy(tmp_path, TEAM)


@pytest.fixture
def forge(request, service):
    with forging_provider() as forge:
        settings = provider.Settings(
            forge.url, "console", AUDIENCE, getattr(request, "param", "sub")
        )
        service.app.state.service.trust(settings)
        yield forge


@pytest.fixture
def me(service):
    client = service.client()
    return lambda token: client.get("/v1/me", headers={"Authorization": f"Bearer {token}"})


def who(response):
    return tuple(map(response.raise_for_status().json().get, ("kind", "name", "acting_for")))


def test_a_token_names_its_principal(forge, me):
    sign = forge.sign
    assert who(me(sign(FIRST))) == ("human", "first", None)
    assert who(me(sign("auditor", kind="JWT", scope="gate"))) == ("human", "auditor", None)
    assert who(me(sign("bot", client_id="bot"))) == ("agent", "bot", None)
    assert who(me(sign(FIRST, client_id="a-script"))) == ("human", "first", None)


@pytest.mark.parametrize("claims", [{"client_id": "helpdesk"}, {"act": {"sub": "helpdesk"}}])
def test_an_agent_with_a_persons_token_is_not_that_person(forge, me, claims):
    assert who(me(forge.sign(FIRST, **claims))) == ("agent", "helpdesk", "first")


def test_what_proves_nothing_is_refused(forge, me):
    def by_hand(algorithm, signed):
        parts = {"alg": algorithm, "kid": "one", "typ": "at+jwt"}, claims
        text = b".".join(urlsafe_b64encode(json.dumps(it).encode()).rstrip(b"=") for it in parts)
        return (text + b"." + urlsafe_b64encode(signed(text)).rstrip(b"=")).decode()

    sign, now = forge.sign, int(time())
    claims = {"iss": forge.url, "aud": AUDIENCE, "sub": FIRST, "exp": now + 600}
    public = (
        forge.keys["one"].public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    )
    tokens = {
        "another issuer": sign(FIRST, iss=f"{forge.url}/"),
        "another audience": sign(FIRST, aud="console"),
        "no audience": sign(FIRST, aud=None),
        "expired": sign(FIRST, exp=now - 1),
        "no expiry": sign(FIRST, exp=None),
        "too early": sign(FIRST, nbf=now + 300),
        "another key": sign(FIRST, key=new_key()),
        "unsigned": by_hand("none", lambda _: b""),
        "public key as a secret": by_hand(
            "HS256", lambda text: hmac.digest(public, text, "sha256")
        ),
        "another kind of key": by_hand("RS256", lambda _: b"x"),
        "no algorithm": by_hand(["ES256"], lambda _: b"x"),
        "ID token": sign(FIRST, kind="JWT", aud=["console", AUDIENCE], azp="console"),
        "ID token with a scope": sign(FIRST, kind="JWT", scope="openid", nonce="n"),
        "logout token": sign(FIRST, kind="logout+jwt", scope="gate"),
        "bound to a key": sign(FIRST, cnf={"jkt": "x"}),
        "a stranger": sign("stranger"),
        "half a character": sign("\ud800"),
        "a name where there is a login": sign("first"),
        "a client named as a human": sign("auditor", client_id="auditor"),
        "an unknown actor": sign(FIRST, act={"sub": "stranger"}),
        "rubbish": "a.b.c",
    }
    assert {name: me(token).status_code for name, token in tokens.items()} == dict.fromkeys(
        tokens, 401
    )


@pytest.mark.parametrize("forge", ["email"], indirect=True)
def test_an_address_must_be_verified(forge, me):
    answers = [
        me(forge.sign("17", email=FIRST, email_verified=verified)).status_code
        for verified in (True, "true", False, "false", None)
    ]
    assert answers == [200, 200, 401, 401, 401]


def test_keys_rotate(forge, me, monkeypatch):
    old = forge.sign(SECOND)
    assert me(forge.sign(FIRST)).status_code == 200
    monkeypatch.setattr(provider, "PAUSE_SECONDS", 600)
    forge.keys = {"two": new_key()}
    new = forge.sign(FIRST, kid="two")
    assert (me(new).status_code, forge.asked.count("/keys")) == (401, 1)
    monkeypatch.setattr(provider, "PAUSE_SECONDS", 0)
    assert (me(new).status_code, me(old).status_code) == (200, 401)


def test_a_provider_that_is_down_lets_no_stranger_in(service, forge, me, monkeypatch):
    monkeypatch.setattr(provider, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(provider, "FRESH_SECONDS", 0)
    forge.is_down = True
    assert refused(me(forge.sign(FIRST))) == (503, "provider")
    assert refused(service.client().post("/v1/sign-in/begin")) == (503, "provider")
    assert me(service.token("first")).status_code == 200
    forge.is_down = False
    assert me(forge.sign(FIRST)).status_code == 200
    forge.is_down = True
    assert me(forge.sign(SECOND)).status_code == 200
    monkeypatch.setattr(provider, "STALE_SECONDS", 0)
    assert refused(me(forge.sign("auditor"))) == (503, "provider")


def test_a_provider_must_be_the_one_that_was_named(forge, me, caplog):
    forge.metadata["issuer"] += "/other"
    assert refused(me(forge.sign(FIRST))) == (503, "provider")
    assert "it calls itself" in caplog.text


@pytest.mark.parametrize("then", ["nothing", "left the group", "unmapped", "time is up"])
def test_a_groups_yes_is_checked_again_with_no_token_at_hand(
    service, forge, me, policy, then, tmp_path, monkeypatch
):
    gate = Gate.load(policy, ledger=tmp_path / "ledger.db")
    held = gate.admit(**REFUND)
    assert gate.approvers(held) == []
    for login in (FIRST, SECOND):
        person = service.client(token=forge.sign(login, groups=["finance", "all", 7]))
        person.post(f"/v1/requests/{held.id}/approve").raise_for_status()
    assert [(it["to"], it["by"], it["void"]) for it in gate.grants()] == [
        (name, "group finance", None) for name in ("first", "second")
    ]
    assert [each["name"] for each in gate.approvers(held)] == ["first", "second"]
    if then == "left the group":
        me(forge.sign(SECOND, groups=["all"])).raise_for_status()
    if then == "unmapped":
        edit(service, policy, '"finance"', '"treasury"')
        gate = service.live.current
    if then == "time is up":
        later = (int(time()) + 700) * 10**9
        monkeypatch.setattr("capgate_kg.ledger.transaction.time_ns", lambda: later)
    assert gate.admit(**REFUND).status == ("approved" if then == "nothing" else "held")


def test_who_can_lists_members_and_a_token_is_logged_once(service, forge, me, host, policy):
    def able():
        found = host.post("/v1/who-can", json={"capability": "audit"}).json()["principals"]
        return [each["name"] for each in found]

    rule = "ex:audit a cg:Capability ; cg:authorizationLevel cg:Public ."
    edit(service, policy, "ex:large .", f"ex:large, ex:audit . {rule}")
    assert able() == []
    expiry = int(time()) + 600
    for groups in ("finance", ["finance"], None):
        me(forge.sign(FIRST, groups=groups, exp=expiry)).raise_for_status()
    assert able() == ["first"]
    assert [entry["event"] for entry in service.live.current.audit()] == ["grant"]


@pytest.mark.parametrize(
    ("sub", "claims", "status"),
    [
        (FIRST, {}, 200),
        (FIRST, {"nonce": "another"}, 401),
        (FIRST, {"aud": AUDIENCE}, 401),
        (FIRST, {"azp": "another"}, 401),
        ("bot", {}, 401),
    ],
)
def test_the_console_takes_only_its_own_id_token(service, forge, sub, claims, status):
    client = service.client()
    begun = client.post("/v1/sign-in/begin").json()
    (nonce,) = parse_qs(urlsplit(begun["url"]).query)["nonce"]
    forge.id_token = forge.sign(sub, kind="JWT", **{"aud": "console", "nonce": nonce} | claims)
    proof = {"code": "c", "verifier": begun["verifier"]}
    assert client.post("/v1/sign-in/finish", json=proof).status_code == status
    elsewhere = {"Origin": "https://other.example"}
    assert client.post("/v1/sign-in/finish", json=proof, headers=elsewhere).status_code == 403
    assert client.post("/v1/sign-in/finish", json={"code": 1}).status_code == 400


@pytest.mark.parametrize("account", [{"groups": []}, None])
def test_leaving_a_group_or_the_company_counts_with_no_new_sign_in(service, account):
    state, client = service.app.state.service, service.client()
    with (
        real_provider([f"{service.url}/"], {FIRST: {"groups": ["finance"]}}) as issuer,
        httpx.Client() as browser,
    ):
        state.trust(provider.Settings(issuer, "console", client_secret="s3:cr+et"))
        begun = client.post("/v1/sign-in/begin").json()
        assert "offline_access" in begun["url"]
        form = browser.get(begun["url"], follow_redirects=True).url
        resumed = browser.post(form, data={"account": FIRST}).next_request
        proof = {"code": browser.send(resumed).next_request.url.params["code"]}
        proof["verifier"] = begun["verifier"]
        token = client.post("/v1/sign-in/finish", json=proof).json()["token"]

        def ends():
            return tokens.find(service.ledger, token)[0].expires / 10**9

        leased = ends()
        assert leased <= time() + 3600
        for _ in range(2):  # The provider gives a new refresh token each time.
            state.rechecks.check_all()
        assert len(service.live.current.grants()) == 1 and ends() > leased
        browser.post(f"{issuer}/accounts", json={FIRST: account})
        state.rechecks.check_all()
    assert service.live.current.grants() == []
    assert (ends() > time()) == (account is not None)


def test_the_command_takes_a_real_providers_token(policy, tmp_path):
    with real_provider(["http://127.0.0.1/"], {}) as issuer:
        options = ("--oidc-issuer", issuer, "--oidc-audience", AUDIENCE)
        with serving(policy, tmp_path / "ledger.db", *options) as service:
            found = service.client().get("/.well-known/oauth-protected-resource").json()
            assert found == {"resource": AUDIENCE, "authorization_servers": [issuer]}
            form = {"grant_type": "client_credentials", "resource": AUDIENCE}
            token = httpx.post(f"{issuer}/token", data=form, auth=("bot", "bot-secret")).json()
            agent = service.client(token=token["access_token"])
            assert agent.post("/v1/admit", json=REFUND).json()["status"] == "held"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--oidc-client-id c", "needs --oidc-issuer"),
        ("--oidc-issuer https://id.example", "needs --oidc-client-id"),
        ("--oidc-issuer http://id.example --oidc-client-id c", "must be an https URL"),
        ("--oidc-issuer https://id.example --oidc-client-id c --oidc-audience c", "must differ"),
    ],
)
def test_unsafe_settings_are_refused(policy, options, words):
    done = run_cli("serve", "-p", policy, "--port", 0, *options.split())
    assert done.returncode in (1, 2)
    assert words in done.stderr


@pytest.mark.parametrize(
    ("turtle", "words"),
    [
        (f'ex:auditor cg:login "{FIRST}" .', "another principal has the account"),
        ('ex:first cg:login "auditor" .', "another principal has the account"),
        ('ex:first cg:slackUser "U123" . ex:second cg:slackUser "U123" .', "another principal"),
    ],
)
def test_an_account_belongs_to_one_principal(tmp_path, turtle, words):
    with pytest.raises(PolicyError, match=words):
        Gate.load(write_policy(tmp_path, TEAM + turtle))
