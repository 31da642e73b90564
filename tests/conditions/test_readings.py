"""The values that a call's rules read in the graph, which an approval covers."""

import pytest

from capgate_kg import Gate
from capgate_kg.decision.request import Request
from tests.support import write_policy

DECLARED = """
ex:bot a cg:Agent . ex:kim a cg:Human .
ex:It a cg:Entity ; cg:from "$.args.service" ; cg:class ex:Service ; cg:key ex:id .
ex:Owner a cg:Entity ; cg:from "$.args.owner" ; cg:class ex:Team ; cg:key ex:id .
ex:Lost a cg:Entity ; cg:from "$.args.lost" ; cg:class ex:Team ; cg:key ex:id .
"""
DATA = """
ex:web a ex:Service ; ex:id "web" ; ex:tier 1 ; ex:needs ex:db ; ex:owner ex:red .
ex:db ex:tier 2 ; ex:needs ex:web .
ex:red a ex:Team ; ex:id "red" . ex:blue a ex:Team ; ex:id "blue" .
"""
ARGS = {"service": "web", "owner": "red", "lost": "green", "size": 1, "all": ["\ud800"]}
TIER = "cg:value ex:tier ; cg:atLeast 1"
SIZE = 'cg:value "$.args.size" ; cg:atMost'
WEB, DB = ("ex:tier 1", "ex:tier 5"), ("ex:tier 2", "ex:tier 5")
RENAMED = '"red" . ex:blue a ex:Team ; ex:id "blue"', '"blue" . ex:blue a ex:Team ; ex:id "red"'
FOUND = '"blue"', '"green"'
EDITS = (WEB, DB, RENAMED, FOUND)
NOTICED = {
    f"cg:about ex:It ; cg:anyOf [ {SIZE} 5 ], [ cg:not [ {TIER} ] ]": [WEB],
    f"cg:about ex:It ; {SIZE} [ cg:from ex:tier ]": [WEB],
    f"{SIZE} [ cg:about ex:It ; cg:from ex:tier ]": [WEB],
    f"{SIZE} [ cg:about ex:Lost ; cg:from ex:tier ], [ cg:about ex:db ; cg:from ex:tier ]": [
        DB,
        FOUND,
    ],
    "cg:about ex:It ; cg:every ex:owner ; cg:is ex:Owner": [RENAMED],
    "cg:about ex:It ; cg:some ex:owner ; cg:is ex:Lost": [FOUND],
    f"cg:about ex:Lost ; {TIER}": [FOUND],
    "cg:about ex:It ; cg:every ( ex:needs ex:needs ) ; cg:satisfies ex:Tiered, "
    "[ cg:every ( ex:needs ex:needs ) ; cg:satisfies ex:Tiered ]": [WEB],
    f'cg:every "$.args.all[*]" ; cg:satisfies [ cg:about ex:db ; {TIER} ]': [DB],
    f"{SIZE} 5": [],
}


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readings")
    capabilities = (
        f"ex:bot cg:hasCapability ex:c{number} . ex:c{number} a cg:Capability ;"
        f" cg:authorizationLevel cg:Public ; cg:check [ {check} ] ."
        for number, check in enumerate(NOTICED)
    )
    policy = write_policy(folder, f"{DECLARED} ex:Tiered {TIER} ." + "\n".join(capabilities))
    return {
        edit: Gate.load(policy, data=write_policy(folder, DATA.replace(*edit), "data.ttl"))
        for edit in (("", ""), *EDITS)
    }


def test_they_change_with_each_value_that_is_read_and_with_no_other(gates):
    for number, (check, noticed) in enumerate(NOTICED.items()):
        request = Request("bot", f"c{number}", args=ARGS)
        read = {edit: gate.engine.values_read(request) for edit, gate in gates.items()}
        assert [edit for edit in EDITS if read[edit] != read["", ""]] == noticed, check
        assert bool(read["", ""]) == bool(noticed), check
