"""Hidden files and stale copies never grant, and no restriction is lost in one."""

import pytest

from capgate_kg import Gate, PolicyError
from tests.support import write_policy

POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:Pay .
ex:Pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "pay" ; cg:limit 50 .
ex:Trainee a cg:Role .
ex:Blocked a cg:Set ; cg:member "mallory" .
ex:Never a cg:Prohibition ; cg:forbids "pay", "burn" ; cg:appliesTo ex:Trainee ;
    cg:when [ cg:value "$.args.to" ; cg:oneOf ex:Blocked ] .
"""
GRANT = """
ex:bot cg:hasCapability ex:Wipe .
ex:Wipe a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "wipe" ; cg:limit 5 .
"""


def beside(folder, name, turtle):
    write_policy(folder, POLICY)
    (folder / name).parent.mkdir(exist_ok=True)
    return write_policy(folder, turtle, name)


@pytest.mark.parametrize(
    "name",
    [
        *(".history/policy_1.ttl", ".policy.ttl", ".git/policy.ttl", "policy.bak.ttl"),
        *("policy copy.ttl", "policy - Copy (2).ttl", "policy (copy).ttl", "policy_BASE_123.ttl"),
        *("policy (Ana's conflicted copy 2026-01-01).ttl", "rules.orig/policy.ttl", "~policy.ttl"),
        *("policy.sync-conflict-20260101-120000-ABCDEFG.ttl", "policy (1).ttl", "policy(2).ttl"),
    ],
)
def test_a_stale_copy_grants_nothing(tmp_path, name):
    beside(tmp_path, name, POLICY + GRANT)
    assert Gate.load(tmp_path).authorize("bot", "wipe", 1).verdict == "deny"


@pytest.mark.parametrize(
    "turtle",
    [
        POLICY.replace("50", "500"),
        POLICY.replace(', "burn"', ' ; cg:message "No." ; rdfs:label "never"'),
        POLICY + "ex:half a",
    ],
)
def test_an_older_version_that_takes_nothing_more_away_is_ignored(tmp_path, turtle):
    beside(tmp_path, ".history/policy_1.ttl", turtle)
    assert Gate.load(tmp_path).authorize("bot", "pay", 51).verdict == "escalate"


@pytest.mark.parametrize(
    "turtle",
    [
        '[] a cg:Prohibition ; cg:forbids "pay" .',
        'ex:Ask a cg:Guardrail ; cg:guards "pay" .',
        'ex:Never cg:forbids "wipe" .',
        "ex:Never cg:appliesTo ex:bot .",
        POLICY.replace("$.args.to", "$.args.payee"),
        POLICY.replace("cg:appliesTo ex:Trainee ;", ""),
        POLICY + "ex:Never cg:forbids 'wipe' . ex:half a",
        'ex:Blocked cg:member "eve" .',
        "ex:bot cg:hasRole ex:Trainee .",
        'ex:bot cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime .',
        'ex:Pay cg:check [ cg:value "$.args.to" ; cg:oneOf "ana" ] .',
    ],
)
def test_a_restriction_that_the_policy_lacks_is_refused_by_name(tmp_path, turtle):
    beside(tmp_path, ".local/rules.ttl", POLICY)
    Gate.load(tmp_path)
    beside(tmp_path, ".local/rules.ttl", turtle)
    with pytest.raises(PolicyError, match=r"\.local/rules\.ttl: .*the policy lacks"):
        Gate.load(tmp_path)


def test_what_systems_and_editors_leave_is_ignored(tmp_path):
    write_policy(tmp_path, POLICY)
    (tmp_path / "._policy.ttl").write_bytes(b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X\xff")
    (tmp_path / ".#policy.ttl").symlink_to("ana@laptop.123")
    (tmp_path / ".notes.jsonld").touch()
    (tmp_path / ".loop").symlink_to(".")
    assert Gate.load(tmp_path).authorize("bot", "pay", 1)


def test_what_is_named_or_linked_on_purpose_is_loaded(tmp_path):
    grant = beside(tmp_path, ".extra/grant.ttl", GRANT + '[] a cg:Guardrail ; cg:guards "x" .')
    for sources in ([tmp_path, grant], [tmp_path, grant.parent]):
        assert Gate.load(sources).authorize("bot", "wipe", 1)
    (tmp_path / "extra").symlink_to(".extra")
    assert Gate.load(tmp_path).authorize("bot", "wipe", 1)
