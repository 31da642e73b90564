"""The one-agent JSON spec."""

import json

import pytest

from capgate_kg.errors import PolicyError
from capgate_kg.policy import load_policy
from capgate_kg.policy.spec import spec_document
from capgate_kg.policy.vocabulary import CG

SPEC = {
    "id": "ops",
    "granted_level": "User",
    "granted_resources": ["ec2:write"],
    "capabilities": [
        {
            "type": "scale",
            "authorization_level": "Supervisor",
            "requires": ["ec2:write"],
            "limit": 10,
            "limit_unit": "instances",
        }
    ],
}


def with_capability(**fields):
    return {"id": "ops", "capabilities": [{"type": "scale", **fields}]}


def ask(policy, pattern):
    return bool(policy.store.query(f"PREFIX cg: <{CG}> ASK {{ {pattern} }}"))


def test_a_spec_becomes_a_policy():
    assert ask(
        load_policy(spec_document(SPEC)),
        """[] a cg:Agent ; cg:name "ops" ; cg:grantedLevel cg:User ; cg:grantedResource ?r ;
        cg:hasCapability [ cg:covers "scale" ; cg:authorizationLevel cg:Supervisor ;
        cg:requires ?r ; cg:limit 10 ; cg:unit "instances" ] . ?r cg:name "ec2:write" """,
    )


def test_other_spellings_give_the_same_policy(tmp_path):
    capability = {"Type": "scale", "authorizationLevel": "SUPERVISOR", "requires": "ec2:write"}
    loose = {
        "_note": "a comment",
        "ID": "ops",
        "granted-level": "user",
        "grantedResources": "ec2:write",
        "capabilities": [capability | {"limit": "10.0", "limit-unit": "instances"}],
    }
    path = tmp_path / "agent.JSON"
    path.write_text(json.dumps(loose, indent=2), encoding="utf-8-sig", newline="\r\n")
    assert load_policy(path).digest == load_policy(spec_document(SPEC)).digest


def test_a_null_limit_with_no_unit_is_no_limit():
    nulls = with_capability(limit=None, limit_unit=None)
    assert spec_document(nulls) == spec_document(with_capability())


def test_names_stay_text():
    name = 'é" ; cg:grantedLevel cg:Admin . <a> \\\n'
    policy = load_policy(spec_document({"id": name, "granted_resources": [name]}))
    assert ask(policy, f"[] cg:name {json.dumps(name)} ; cg:grantedLevel cg:Public")


def test_two_specs_keep_their_own_capabilities():
    other = with_capability() | {"id": "other"}
    policy = load_policy(spec_document(SPEC), spec_document(other))
    assert not ask(policy, '[] cg:name "other" ; cg:hasCapability/cg:limit ?limit')


@pytest.mark.parametrize(
    ("spec", "phrase"),
    [
        ([], "must be a JSON object"),
        ({}, '"id" is required'),
        ({"id": 5}, '"id" takes text'),
        ({"id": "\ud800"}, "surrogate"),
        ({"id": "a", "ID": "b"}, "appears twice"),
        ({"id": "a", "granted_level": "Root"}, 'unknown level "Root"'),
        ({"id": "a", "capabilities": {}}, "must be a list"),
        ({"id": "a", "capabilities": [{}]}, '"type" is required'),
        ({"id": "a", "capabilities": [{"type": "x"}, {"type": "x"}]}, "listed twice"),
        (with_capability(type="s*"), "literal name"),
        (with_capability(limt=5), "did you mean limit"),
        (with_capability(authorization_level=None), "unknown level null"),
        (with_capability(limit=None, limit_unit="USD"), "0 or more, not null"),
        (with_capability(requires=[5]), '"requires" takes text'),
        *((with_capability(limit=bad), "0 or more") for bad in (-1, True, "1,000", float("nan"))),
    ],
)
def test_a_bad_spec_is_refused(spec, phrase):
    with pytest.raises(PolicyError, match=phrase):
        spec_document(spec)


def test_a_duplicate_key_in_a_file_is_refused(tmp_path):
    path = tmp_path / "agent.json"
    path.write_text('{"id": "a", "id": "b"}')
    with pytest.raises(PolicyError, match=r"agent\.json: .*twice"):
        load_policy(path)
