"""Stores that are down, slow, forgetful or picky."""

import itertools
import re
import subprocess
import sys
import time
from base64 import b64encode

import pytest

from capgate_kg import Gate, PolicyError, RemoteError
from capgate_kg.gate.sources import fetch, store_revisions
from capgate_kg.policy import Document, Policy, digest_of
from capgate_kg.stores import publishing
from capgate_kg.stores.client import GraphStore
from tests.support import PREFIXES, ROOT, run_cli
from tests.support.stores import free_port, scripted_store

POINTER = "urn:capgate:default"
SECRET = "open-sesame"


def in_use(store):
    return digest_of(fetch([store.url]))


def graph_named(store, ending):
    (name,) = (name for name in store.graphs if name.endswith(ending))
    return name


def test_a_store_that_is_down():
    url = f"http://127.0.0.1:{free_port()}/store"
    done = run_cli("authorize", "-p", url, "--agent", "a", "--capability", "b")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"error: {url}: cannot connect")


@pytest.mark.parametrize("start", [b"", b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_store_that_drips_its_answer(scripted, monkeypatch, start):
    def drip(call):
        call.wfile.write(start)
        for _ in range(200):
            call.wfile.write(b" " if start else b"")
            time.sleep(0.05)
        return True

    scripted.intercept = drip
    monkeypatch.setenv("CAPGATE_STORE_TIMEOUT", "0.3")
    with pytest.raises(RemoteError, match=r"no whole answer within 0\.3 s"):
        Gate.load(scripted.url)


@pytest.mark.parametrize(
    ("ending", "change", "cause"),
    [
        (":source:1", lambda data: data[:-100], "cut short or is not Turtle"),
        (":source:1", lambda data: data[:-100] + b'" .', "cut short or changed"),
        (":source:1", lambda data: b"", "missing or changed"),
        (":source:1", lambda data: data + b" " * 2**21, "larger than"),
        (POINTER, lambda data: b"<html><body>Sign in</body></html>", "not Turtle"),
        (POINTER, lambda data: b"<a:a> <a:a> " + b"<<( <a:a> <a:a> " * 50_000, "not Turtle"),
        (POINTER, lambda data: data.replace(b"sha256", b"sha"), "manifest is damaged"),
        (POINTER, lambda data: data.replace(b'": 1,', b'": 2,'), "a later version"),
        (POINTER, lambda data: data + data.replace(b"sha256:", b""), "several manifests"),
    ],
)
def test_a_snapshot_that_is_not_whole_is_refused(scripted, support, ending, change, cause):
    support.push(scripted.url)
    name = graph_named(scripted, ending)
    scripted.graphs[name] = change(scripted.graphs[name])
    with pytest.raises(RemoteError, match=cause):
        Gate.load(scripted.url)


def test_a_stored_policy_is_validated(scripted):
    documents = [Document("bad.ttl", f"{PREFIXES}ex:a a cg:Agent ; cg:limt 1 .".encode())]
    publishing.publish(Policy(documents, digest_of(documents)), scripted.url)
    with pytest.raises(PolicyError, match=f"{scripted.url}.*cg:limt"):
        Gate.load(scripted.url)


def test_a_store_of_the_first_format_still_loads(scripted):
    stated = b"<urn:capgate:default> <https://w3id.org/capgate/store#%b> '%b' ."
    scripted.graphs[POINTER] = stated % (
        b"manifest",
        b'{"format": 1, "version": "1-000000000000-1", "digest": "", '
        b'"sha256": "558a6a5518a00418a8b46e362e15214c8fef54e1e29b67ae356cb3ed9d70a01d"}',
    )
    scripted.graphs[f"{POINTER}:1-000000000000-1:source:1"] = stated % (
        b"source",
        b"eJyLrlZKSixOVbJSUEpOLEhPLEm10tcvyM/JTK7UV9JRUEqqLEktBsqaGNfGctkoJ+WX2C"
        b"kkKthklJQUFANVlhtnpujlF6XrQzUrO6an5gGV6AEA0pkb9Q==",
    )
    assert Gate.load(scripted.url).authority.principal_names() == ["bot"]


@pytest.mark.parametrize("stays_down", [False, True])
def test_whichever_call_of_a_push_fails_a_whole_version_is_in_use(
    scripted, support, office, stays_down
):
    support.push(scripted.url)
    before = dict(scripted.graphs)
    scripted.calls.clear()
    office.push(scripted.url)
    steps = [(call.command, call.graph) for call in scripted.calls]
    for failing in range(len(steps)):
        numbers = itertools.count()

        def fail(call, failing=failing, numbers=numbers):
            number = next(numbers)
            if number == failing and call.command == "PUT":
                scripted.graphs.pop(call.graph, None)  # As in Virtuoso, the old graph is gone.
            return (number >= failing if stays_down else number == failing) and call.answer(500)

        scripted.graphs, scripted.intercept = dict(before), fail
        if failing <= steps.index(("PUT", POINTER)) + 1:
            with pytest.raises(RemoteError, match=r"HTTP 500|not confirmed"):
                office.push(scripted.url)
        else:
            assert not office.push(scripted.url).tidy
        scripted.intercept = lambda call: False
        moved = failing > steps.index(("PUT", POINTER))
        assert in_use(scripted) == (office if moved else support).policy.digest, steps[failing]


def test_a_second_failure_spares_the_standby(scripted, support, office):
    def fail(call):
        if call.command == "PUT" and call.graph in (POINTER, f"{POINTER}:standby"):
            scripted.graphs.pop(call.graph, None)
            return call.answer(500)
        return False

    support.push(scripted.url)
    scripted.graphs[f"{POINTER}:standby"] = scripted.graphs.pop(POINTER)
    scripted.intercept = fail
    with pytest.raises(RemoteError, match="not confirmed"):
        office.push(scripted.url)
    assert in_use(scripted) == support.policy.digest


@pytest.mark.parametrize("lost", [rb".*#forbids>.*\n", rb'.{8}(?=" \.\n\Z)'])
def test_a_store_that_loses_data_is_not_published_to(scripted, support, office, lost):
    def lose(call):
        call.body = re.sub(lost, b"", call.body, count=1) if call.command == "PUT" else call.body

    support.push(scripted.url)
    before = set(scripted.graphs)
    scripted.intercept = lose
    with pytest.raises(RemoteError, match=r"changed.*\nnothing was published"):
        office.push(scripted.url)
    assert set(scripted.graphs) == before
    assert in_use(scripted) == support.policy.digest


def test_what_a_broken_push_left_is_removed_a_day_later(scripted, support, monkeypatch):
    scripted.intercept = lambda call: len(scripted.calls) > 4 and call.answer(503)
    with pytest.raises(RemoteError, match="HTTP 503"):
        support.push(scripted.url)
    left = graph_named(scripted, ":source:1")
    scripted.intercept = lambda call: False
    support.push(scripted.url)
    assert left in scripted.graphs
    monkeypatch.setattr(publishing, "_ABANDONED_AFTER", -60)
    support.push(scripted.url)
    assert left not in scripted.graphs and len(scripted.graphs) == 4
    assert in_use(scripted) == support.policy.digest


def test_a_reader_follows_a_push_that_overtakes_it(scripted, support, office):
    def overtake(call):
        if ":source:" in call.graph:
            scripted.intercept = lambda call: False
            office.push(scripted.url)

    support.push(scripted.url)
    scripted.intercept = overtake
    assert in_use(scripted) == office.policy.digest


def test_a_revision_costs_one_request(scripted, support):
    support.push(scripted.url)
    scripted.calls.clear()
    store_revisions([scripted.url])
    assert [call.graph for call in scripted.calls] == [POINTER]


@pytest.fixture(params=["basic", "bearer"])
def header(request, monkeypatch):
    """Sets credentials, and gives the Authorization header that they make."""
    if request.param == "bearer":
        monkeypatch.setenv("CAPGATE_STORE_TOKEN", f"{SECRET}\n")
        return f"Bearer {SECRET}"
    monkeypatch.setenv("CAPGATE_STORE_USER", "zoë")
    monkeypatch.setenv("CAPGATE_STORE_PASSWORD", SECRET)
    return f"Basic {b64encode(f'zoë:{SECRET}'.encode()).decode()}"


def challenge(call, header):
    wrong = call.headers["Authorization"] != header
    return wrong and call.answer(401, WWW_Authenticate='Basic realm="store"')


def test_credentials_come_from_the_environment(scripted, support, header):
    scripted.intercept = lambda call: challenge(call, header)
    support.push(scripted.url)
    assert in_use(scripted) == support.policy.digest
    scripted.intercept = lambda call: challenge(call, "another")
    with pytest.raises(RemoteError, match="refused the credentials"):
        in_use(scripted)


def test_missing_credentials_are_named(scripted):
    scripted.intercept = lambda call: challenge(call, "any")
    with pytest.raises(RemoteError, match="set CAPGATE_STORE_USER"):
        in_use(scripted)


def test_credentials_that_a_store_echoes_are_not_printed(scripted, header):
    echo = f"\x1b[2J<b>bad</b> {header} {SECRET} key=private".encode()
    scripted.intercept = lambda call: challenge(call, header) or call.answer(500, echo)
    with pytest.raises(RemoteError) as raised:
        Gate.load(f"{scripted.url}?key=private")
    said = rf"\x1b[2J bad {header.split()[0]} *** *** ***"
    assert str(raised.value) == f"{scripted.url}: GET failed with HTTP 500: {said}"


def test_a_redirect_is_not_followed(scripted, header):
    with scripted_store() as other:
        scripted.intercept = lambda call: (
            challenge(call, header) or call.answer(307, Location=other.url)
        )
        with pytest.raises(RemoteError, match="redirects"):
            in_use(scripted)
        assert not other.calls


def test_credentials_do_not_cross_a_network_unencrypted(scripted, support, header, monkeypatch):
    monkeypatch.setattr("capgate_kg.stores.client._is_loopback", lambda host: False)
    monkeypatch.setenv("no_proxy", "*")
    scripted.intercept = lambda call: challenge(call, header)
    with pytest.raises(RemoteError, match="unencrypted"):
        support.push(scripted.url)
    assert not any(call.headers["Authorization"] for call in scripted.calls)
    monkeypatch.setenv("CAPGATE_STORE_PLAIN_HTTP", "1")
    assert support.push(scripted.url).tidy


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        (f"http://me:{SECRET}@HOST/store", "must hold no credentials"),
        (f"http://me:{SECRET}/x@HOST/store", "is its graph endpoint"),
        ("HOST/store", "is its graph endpoint"),
        ("http://HOST/store?default", "must name no graph"),
        ("http://HOST/store#a>b", "letters, digits"),
    ],
)
def test_a_bad_url_is_refused_and_not_repeated(scripted, url, cause):
    with pytest.raises(RemoteError, match=cause) as raised:
        GraphStore(url.replace("HOST", f"127.0.0.1:{scripted.server_port}"))
    assert SECRET not in str(raised.value)


def test_only_a_store_needs_the_extra(scripted):
    program = f"""
import sys
sys.modules["httpx"] = None
from capgate_kg import Gate
assert Gate.load("data/support").query("ASK {{}}")
Gate.load({scripted.url!r})
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=ROOT)
    assert b'pip install ".[store]"' in done.stderr


@pytest.mark.parametrize("echo", ["k3y", "p<a&s \u00e9", "p&lt;a&amp;s \u00e9", "p%3Ca%26s+%C3%A9"])
def test_a_secret_is_hidden_in_each_spelling_that_a_store_echoes(scripted, monkeypatch, echo):
    monkeypatch.setenv("CAPGATE_STORE_USER", "me")
    monkeypatch.setenv("CAPGATE_STORE_PASSWORD", "p<a&s \u00e9")
    scripted.intercept = lambda call: call.answer(400, f"bad: {echo}".encode())
    with pytest.raises(RemoteError, match=r"bad: \*\*\*$"):
        Gate.load(f"{scripted.url}?apikey=k3y")


@pytest.mark.parametrize("fields", ["algorithm=SHA3", 'qop="auth-int"', "stale"])
def test_a_digest_challenge_that_cannot_be_met_is_a_clear_error(scripted, monkeypatch, fields):
    monkeypatch.setenv("CAPGATE_STORE_USER", "me")
    asked = f'Digest realm="r", nonce="n", {fields}'
    scripted.intercept = lambda call: call.answer(401, WWW_Authenticate=asked)
    with pytest.raises(RemoteError, match="Digest"):
        Gate.load(scripted.url)


@pytest.mark.parametrize("scheme", ["htp", " http"])
def test_a_mistyped_url_is_not_repeated_as_a_missing_file(scripted, scheme):
    with pytest.raises(RemoteError) as raised:
        Gate.load(f"{scheme}://me:{SECRET}@127.0.0.1:{scripted.server_port}/store")
    assert SECRET not in str(raised.value) and not scripted.calls
