"""An approval covers what the rules read from the graph."""

from functools import cache

import pyoxigraph as ox
import pytest

from capgate_kg import Gate, NotAnApprover
from tests.support import write_policy
from tests.support.company import GRAPH, POLICY, restart

PREFIXES = {"co": "https://example.org/company#", "org": "http://www.w3.org/ns/org#"}
INDEX_TIER = "DELETE DATA { co:index co:tier 3 } ; INSERT DATA { co:index co:tier 2 }"


@pytest.fixture(params=["file", "endpoint"])
def after(request, scripted, tmp_path):
    """Gives the gate in force once the graph has had an update."""
    asking = cache(lambda *more: Gate.load(POLICY, *more, data=scripted.url))

    def updated(update="", more=()):
        scripted.graph.update(update, prefixes=PREFIXES)
        if request.param == "endpoint":
            return asking(*more)
        scripted.graph.dump(tmp_path / "data.nt", from_graph=ox.DefaultGraph())
        return Gate.load(POLICY, *more, data=tmp_path / "data.nt")

    return updated


def approved(gate):
    return gate.approve(restart(gate.admit, "index").id, "sam")["id"]


@pytest.mark.parametrize(
    "update",
    [
        INDEX_TIER,
        "INSERT DATA { co:checkout co:dependsOn co:index }",
        "DELETE DATA { co:sam co:leads co:search }",
        "DELETE DATA { co:sam org:memberOf co:search }",
    ],
)
def test_it_does_not_serve_once_a_value_has_changed(after, update):
    approved(after())
    assert restart(after(update).admit, "index").status == "held"


def test_the_call_can_be_approved_again(after):
    first = approved(after())
    assert approved(gate := after(INDEX_TIER)) != first
    assert restart(gate.admit, "index").status == "approved"


def test_a_change_to_something_unread_leaves_it(after):
    approved(after())
    hired = "co:kim a <http://xmlns.com/foaf/0.1/Person> ; org:memberOf co:search"
    gate = after(f"INSERT DATA {{ co:index co:colour 1 . co:trial co:tier 1 . {hired} }}")
    assert restart(gate.admit, "index").status == "approved"


def test_a_rejection_stands_whatever_the_graph_says(after):
    gate = after()
    gate.reject(restart(gate.admit, "index").id, "sam")
    gate = after("INSERT DATA { co:ops-bot org:memberOf co:search }")
    assert restart(gate.authorize, "index")
    assert restart(gate.admit, "index").status == "rejected"


def test_one_who_no_longer_leads_cannot_approve(after):
    held = restart(after().admit, "index")
    with pytest.raises(NotAnApprover):
        after("DELETE DATA { co:sam co:leads co:search }").approve(held.id, "sam")


def test_a_limit_from_the_graph_is_covered(after):
    call = {"args": {"customer": 17, "amount": 3000}, "acting_for": "ines"}
    gate = after()
    gate.approve(gate.admit("refund-bot", "refund", **call).id, "maria")
    gate = after("INSERT DATA { co:gold co:refundLimit 100 }")
    assert gate.admit("refund-bot", "refund", **call).status == "held"


def test_what_only_the_approvers_rules_read_is_covered(after, tmp_path):
    rule = """@prefix co: <https://example.org/company#> .
        co:Restart-Own cg:check [ cg:about cg:Caller ; cg:count co:leads ; cg:atLeast 1 ] ."""
    more = write_policy(tmp_path, rule)
    approved(after(more=[more]))
    again = restart(after("INSERT DATA { co:sam co:leads co:ads }", [more]).admit, "index")
    assert (again.status, "has changed" in again.reason) == ("held", True)


@pytest.mark.parametrize(("tier", "status"), [(1, "approved"), (0, "held")])
def test_a_blank_node_is_known_by_its_values(tmp_path, tier, status):
    def load(tier):
        path = tmp_path / "more.ttl"
        path.write_text(f"@prefix : <{PREFIXES['co']}> . [] :dependsOn :index ; :tier {tier} .")
        return Gate.load(POLICY, data=[GRAPH, path])

    approved(load(1))
    assert restart(load(tier).admit, "index").status == status
