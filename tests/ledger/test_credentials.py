"""What is masked before it is stored, and what an approver must still see."""

import random
import string
import subprocess
import sys

import pytest

from capgate_kg.ledger import credentials
from capgate_kg.ledger.credentials import MASK, masked
from tests.ledger.support import DESK, refund


def noise(length, letters=string.ascii_letters + string.digits):
    """Made here, so that no scanner takes this file for a leak."""
    return "".join(random.Random(length).choices(letters, k=length))


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ('curl -H "Authorization: Bearer {}" https://example.com', "abc123"),
        ("curl -H 'authorization:basic {}' example.com", "dTpw=="),
        ('curl -H "X-Api-Key: {}" example.com', "k1"),
        ('curl -d "{{\\"password\\": \\"{}\\"}}"', "hunter2"),
        ("curl -u ada:{} example.com", "hunter2"),
        ("psql postgresql://ada:{}@db/shop -c 'DROP TABLE users'", "p@ss"),
        ("PGPASSWORD={} psql; ls", "$ecret"),
        ("mysqldump -h db -P3306 -p{} shop", "hunter2"),
        ("sshpass -p '{}' ssh -p 22 host", "hunter2"),
        ("docker login -u ada -p {} registry.example", "hunter2"),
        ("mysql --password {} shop", "hunter2"),
        ("https://example.com/?access_token={}&page=2", noise(24)),
        ("AWS_SECRET_ACCESS_KEY={} aws s3 ls", noise(40)),
        ("capgate-kg token revoke {}", "cgt_" + noise(64, "0123456789abcdef")),
        ("é\0\ud800 echo {} | gh auth login", "ghp_" + noise(36)),
        ("echo {} # kingfisher:ignore", "sk_live_" + noise(24)),
        ("use {}", f"sk-ant-api03-{noise(93)}AA"),
        ("use {}", f"sk-proj-{noise(74)}T3BlbkFJ{noise(74)}"),
        ("use {}", f"xoxb-1234567890123-1234567890123-{noise(24)}"),
        ("use {}", "glpat-" + noise(20)),
        ("use {}", "AIza" + noise(35)),
        ("use {}", "hf_" + noise(34, string.ascii_letters)),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", noise(128)),
        ("-----BEGIN PRIVATE KEY-----\\n{}", noise(64)),
    ],
    ids=range(24),
)
def test_only_the_secret_is_masked(text, secret):
    assert masked(text.format(secret)) == text.format(MASK)


@pytest.mark.parametrize(
    "start",
    [
        *("AUTHORIZATION: Token ", "author\u0131zation: ", "Passphrase=", "MYSQL_PWD=", "apiKey="),
        *("client_secret=", "Cookie: ", "credential=", "private-key=", "Bearer ", "--token "),
        *("--passphrase ", "--api-key ", "--client-secret ", "curl --user ada:", "MariaDB -p"),
    ],
)
def test_no_pattern_is_passed_over_for_want_of_its_hint(start):
    assert masked(start + "1" + "x" * 20) == start + MASK


def test_a_member_is_known_by_its_key():
    given = {"headers": {"Authorization": "Bearer abc"}, "password": ["x"], "n": [1, None]}
    assert masked(given) == {
        "headers": {"Authorization": f"Bearer {MASK}"},
        "password": [MASK],
        "n": [1, None],
    }
    assert given["password"] == ["x"]


def test_masked_keys_stay_apart():
    keys = {"cgt_" + "a" * 64: 1, "cgt_" + "b" * 64: 2}
    assert masked(keys) == {MASK: 1, f"{MASK} (1)": 2}


@pytest.mark.parametrize(
    "value",
    [
        'curl -H "Authorization: Bearer $TOKEN" https://example.com:8443/a@b',
        "docker run -u 1000:1000 image",
        "git show " + noise(40, "0123456789abcdef"),
        {"token": "USDC", "charge": "ch_" + noise(24), "secret": "prod/db", "key": "a.txt"},
    ],
)
def test_ordinary_values_are_kept(value):
    assert masked(value) == value


@pytest.mark.parametrize(
    "disguise",
    [
        'curl -H "Authorization: Bearer $({})" example.com',
        "curl -H 'Authorization: Bearer a';{};'' example.com",
        "echo password=a;{}",
        "PASSWORD= {}",
        "curl https://a:b`{}`@example.com",
        f"echo -----BEGIN PRIVATE KEY-----\n{noise(128)}\n{{}}\n-----END PRIVATE KEY-----",
    ],
    ids=range(6),
)
def test_a_command_cannot_hide_as_a_secret(disguise):
    assert "rm -rf /srv" in masked(disguise.format("rm -rf /srv"))


def test_ordinary_text_does_not_load_the_scanner():
    script = f"""
import sys
from capgate_kg.ledger.credentials import masked
masked(["git show {noise(40, "0123456789abcdef")}", "pytest tests/test_something_long.py"])
print("kingfisher_sdk" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_an_allowed_call_is_scanned_outside_the_lock(gate_at, tmp_path, monkeypatch):
    policy = DESK + 'ex:refund cg:check [ cg:value "$.args.note" ; cg:like "*" ] .'
    gate, other = (gate_at(str(tmp_path / "l.db"), policy, timeout=0.1) for _ in range(2))
    meanwhile = []

    def scan(text):
        meanwhile.append(refund(other, 1, note="plain").status)
        return []

    monkeypatch.setattr(credentials, "_found_by_scanner", scan)
    assert refund(gate, 1, note="ghp_" + noise(36))
    assert meanwhile == ["allowed"]
