"""Many humans, whose own nodes start the path that a rule follows."""

import pytest

from capgate_kg import Gate
from tests.support import write_policy

PUBLIC = 'a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "restart"'
RULES = f"""ex:bot a cg:Agent ; cg:hasCapability ex:ask . ex:ask {PUBLIC} ; cg:limit 1 .
ex:It a cg:Entity ; cg:from "$.args.id" ; cg:class ex:Service ; cg:key ex:id .
ex:Staff a cg:Role ; cg:hasCapability ex:may . ex:may {PUBLIC} ; cg:check %s .
ex:a a ex:Service ; ex:id "a" . ex:b a ex:Service ; ex:id "b" . ex:c a ex:Service ; ex:id "c" .
ex:t0 ex:runs ex:a . ex:t1 ex:runs ex:a, ex:b . ex:t2 ex:runs ex:b, "<https://example.org/test#a>" .
"""
RUNS = "[ cg:about cg:Caller ; cg:some ( ex:team ex:runs ) ; cg:is ex:It ]"
# The teams that may, for each service. A literal makes it unknown whether team 2 runs another.
TEAMS = {
    RUNS: {"a": {0, 1}, "b": {1, 2}, "c": set()},
    f"[ cg:not {RUNS} ]": {"a": {3}, "b": {0, 3}, "c": {0, 1, 3}},
}


@pytest.mark.parametrize("humans", [6, 40])
@pytest.mark.parametrize("rule", TEAMS, ids=["runs", "does not"])
def test_the_approvers_are_those_whose_teams_may(tmp_path, rule, humans):
    people = "".join(
        f"ex:h{n} a cg:Human ; cg:hasRole ex:Staff ; ex:team ex:t{n % 4} .\n" for n in range(humans)
    )
    gate = Gate.load(write_policy(tmp_path, RULES % rule + people))
    for service, teams in [*TEAMS[rule].items()] * 2:
        approvers = gate.approvers(gate.authorize("bot", "restart", 5, args={"id": service}))
        expected = sorted(f"h{n}" for n in range(humans) if n % 4 in teams)
        assert [each["name"] for each in approvers] == expected
