"""The console's graph says what the decision says."""

import pytest

from capgate_kg import Gate
from capgate_kg.service.excerpts import excerpt
from tests.support import DATA, write_policy

CLOUD = """
ex:able a cg:Agent ; cg:hasRole ex:Ops ; cg:grantedResource ex:ec2 .
ex:bare a cg:Agent ; cg:hasRole ex:Ops .
ex:wild a cg:Agent ; cg:hasRole ex:Root .
ex:barred a cg:Agent ; cg:hasRole ex:Root .
ex:helper a cg:Agent ; cg:actsFor ex:barred .
ex:a-wildcat a cg:Human .
ex:Ops a cg:Role ; cg:hasCapability ex:Restart .
ex:Root a cg:Role ; cg:hasCapability ex:All .
ex:Restart a cg:Capability ; cg:covers "ec2:Reboot", "ec2:Start" ; cg:requires ex:ec2 ;
    cg:authorizationLevel cg:Public .
ex:All a cg:Capability ; cg:covers "ec2:*" ; cg:authorizationLevel cg:Public .
ex:No-Reboot a cg:Prohibition ; cg:forbids "ec2:Reboot" ; cg:appliesTo ex:barred .
ex:No-Delete a cg:Prohibition ; cg:forbids "ec2:Delete*" ; cg:except ex:wild .
"""


@pytest.fixture
def gate(tmp_path):
    return Gate.load(write_policy(tmp_path, CLOUD), ledger=tmp_path / "ledger.db")


def around(gate, name, tool=None):
    """Each principal's status, and the names of the nodes that are lit and that are drawn."""
    names = {node["id"]: node["name"] for node in gate.graph_view()["nodes"]}
    view = excerpt(gate, "", next(iri for iri in names if names[iri] == name), tool, 5000)
    statuses = {each["name"]: each["status"] for each in view["bearing"]["principals"]}
    lit = {names[iri] for iri in view["bearing"]["lit"]}
    return statuses, lit, {node["name"] for node in view["nodes"]}


def test_a_capability_lights_those_who_can_and_how(gate):
    statuses, lit, drawn = around(gate, "Restart")
    assert statuses == {
        "able": "allowed",
        "wild": "allowed",
        "bare": "escalates",
        "barred": "denied",
    }
    assert lit == {"able", "Ops", "Restart", "ec2", "wild", "Root", "All", "No-Reboot"}
    assert drawn == lit | {"bare", "barred"}
    assert around(gate, "Restart", "ec2:Start")[0]["barred"] == "allowed"
    assert around(gate, "All", "ec2:DeleteVolume")[0] == {"wild": "allowed", "barred": "denied"}


def test_a_missing_resource_is_not_lit(gate):
    assert around(gate, "ec2")[:2] == (
        {"able": "has", "bare": "lacks"},
        {"able", "Ops", "Restart", "ec2"},
    )
    assert around(gate, "bare")[1] == {"bare", "Ops", "No-Delete"}


def test_a_prohibition_lights_those_whom_it_binds(gate):
    statuses, lit, drawn = around(gate, "No-Delete")
    bound = {"able", "bare", "barred", "helper", "a-wildcat"}
    assert statuses == {**dict.fromkeys(bound, "bound"), "wild": "exempt"}
    assert (lit, drawn - lit) == (bound | {"No-Delete", "All"}, {"wild"})
    assert around(gate, "No-Reboot")[0] == {"barred": "bound", "helper": "bound"}


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("WILD", ["wild", "a-wildcat"]),
        ("ec2:Reboot", ["Restart", "All", "No-Reboot"]),
        ("ec2:Stop", ["All"]),
    ],
)
def test_a_search_finds_tools_and_puts_an_exact_match_first(gate, search, found):
    for limit, expected in ((50, found), (1, found[:1])):
        view = excerpt(gate, search, None, None, limit)
        names = {node["id"]: node["name"] for node in view["nodes"]}
        assert [names[iri] for iri in view["matches"]] == expected


@pytest.mark.parametrize("example", ["support", "refunds", "office", "team"])
def test_every_capability_agrees_with_who_can(example, tmp_path):
    gate = Gate.load(DATA / example, ledger=tmp_path / "ledger.db")
    verdicts = {"allowed": "allow", "conditional": "escalate", "escalates": "escalate"}
    capabilities = [node for node in gate.graph_view()["nodes"] if node["kind"] == "capability"]
    assert capabilities
    for node in capabilities:
        for tool in gate.authority.rules.capability(node["id"]).covers:
            statuses, lit, drawn = around(gate, node["name"], tool)
            listed = [(name, verdicts[it]) for name, it in statuses.items() if it != "denied"]
            assert listed == [(it["name"], it["decision"]) for it in gate.who_can(tool)]
            assert drawn >= statuses.keys()
            able = {name for name, it in statuses.items() if it in ("allowed", "conditional")}
            assert lit & set(gate.authority.principal_names()) == able


def test_loans_and_suspensions_count_as_they_do_for_who_can(tmp_path):
    gate = Gate.load(DATA / "team", ledger=tmp_path / "ledger.db")
    assert around(gate, "Restart")[0] == {}
    gate.grant("On-Call", "engineer-1", 3600, "duty-manager", "An incident")
    assert around(gate, "Restart")[0] == {"engineer-1": "allowed"}
    gate.suspend("refund-agent")
    assert around(gate, "Small-Refund")[0]["refund-agent"] == "denied"
