import hmac
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pytest

from capgate_kg.ledger import notifier, webhooks
from tests.ledger.support import drop_notices, refund
from tests.support import DATA, run_cli
from tests.support.service import serving
from tests.support.slack import mock_slack


@pytest.fixture
def slack(monkeypatch):
    with mock_slack() as slack:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("CAPGATE_WEBHOOK", slack.url)
        yield slack


@pytest.fixture
def make_gate(gate_at, location):
    """On the real clock, which is the courier's."""
    return lambda: gate_at(location)


def taken(slack, count):
    return [slack.posts.get(timeout=60) for _ in range(count)]


def emptied(ledger):
    while True:
        with ledger.reading() as transaction:
            if not transaction.query("SELECT 1 FROM capgate_notices"):
                return
        sleep(0.05)


def test_a_notice_links_to_its_call_and_is_signed(make_gate, slack, monkeypatch):
    keys = b"o" * 32, b"n" * 25
    secrets = " ".join(f"whsec_{b64encode(key).decode()}" for key in keys)
    monkeypatch.setenv("CAPGATE_WEBHOOK_SECRET", secrets)
    monkeypatch.setenv("CAPGATE_CONSOLE_URL", "https://gate.example.com/")
    gate = make_gate()
    held, (post,) = refund(gate, 600, note="private"), taken(slack, 1)
    url = f"https://gate.example.com/#/inbox/{held.id}"
    assert post.message["text"].endswith(f"Can approve: lead, chief. Answer at {url}")
    assert post.message["capgate"] == {"id": held.id, "url": url, "approvers": ["lead", "chief"]}
    assert b"private" not in post.body
    signed = "{webhook-id}.{webhook-timestamp}.".format_map(post.headers).encode() + post.body
    assert post.headers["webhook-signature"].split() == [
        f"v1,{b64encode(hmac.digest(key, signed, 'sha256')).decode()}" for key in keys
    ]


def test_the_signature_is_that_of_the_standards_example(monkeypatch):
    monkeypatch.setenv("CAPGATE_WEBHOOK_SECRET", "whsec_" + "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    monkeypatch.setattr(webhooks, "time", lambda: 1614265330)
    headers = webhooks._signed("msg_p5jXN8AQM9LWM0D4loKWxJek", b'{"test": 2432232314}')
    assert headers["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


def test_a_bad_secret_sends_nothing_unsigned(make_gate, slack, monkeypatch, caplog):
    monkeypatch.setenv("CAPGATE_WEBHOOK_SECRET", "hunter2")
    gate = make_gate()
    refund(gate, 600)
    notifier.wait(60)
    assert slack.posts.empty()
    assert "must be whsec_" in caplog.text
    drop_notices(gate.ledger)
    assert "must be whsec_" in run_cli("serve", "-p", DATA / "refunds", "--port", 0).stderr


def test_a_rate_limit_holds_back_every_replica(make_gate, slack):
    slack.troubles.append((429, {"Retry-After": "3"}))
    one, other = make_gate(), make_gate()
    refund(one, 600)
    (limited,) = taken(slack, 1)
    refund(other, 700)
    later = taken(slack, 2)
    assert min(post.at for post in later) - limited.at > 2.9
    assert limited.headers["webhook-id"] in [post.headers["webhook-id"] for post in later]


def test_replicas_send_each_notice_once(make_gate, slack):
    gates = [make_gate() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        held = list(pool.map(lambda n: refund(gates[n % 3], 600 + n).id, range(12)))
    assert sorted(post.message["capgate"]["id"] for post in taken(slack, 12)) == sorted(held)
    emptied(gates[0].ledger)
    assert slack.posts.empty()


def test_a_refused_notice_keeps_no_other_back_and_ends_with_its_call(make_gate, slack):
    slack.troubles.append((400, {}))
    gate = make_gate()
    first, _ = refund(gate, 600), taken(slack, 1)
    gate.reject(first.id, "lead")
    second = refund(gate, 700)
    assert taken(slack, 1)[0].message["capgate"]["id"] == second.id
    emptied(gate.ledger)
    assert slack.posts.empty()


def test_a_service_sends_what_a_dead_gate_left(gate_at, slack, monkeypatch, tmp_path):
    monkeypatch.setattr(notifier, "notify", lambda *_: None)
    held = refund(gate_at(tmp_path / "ledger.db"), 600)
    with serving(DATA / "refunds", tmp_path / "ledger.db"):
        assert taken(slack, 1)[0].message["capgate"]["id"] == held.id
