"""Large policies cost a request no more work than small ones. Work is counted, never timed."""

import gc
import sys

import pytest

from capgate_kg.graph import authority, sparql

PUBLIC = "a cg:Capability ; cg:authorizationLevel cg:Public"


def lines_run(call):
    """How many lines of Python a call runs, and its result."""
    count = 0

    def trace(_frame, event, _argument):
        nonlocal count
        count += event == "line"
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        result = call()
    finally:
        sys.settrace(earlier)
    return count, result


@pytest.fixture
def queries(monkeypatch):
    """The names of the queries run so far."""
    names = []
    bind = sparql.bind

    def recording(name, /, **parameters):
        names.append(name)
        return bind(name, **parameters)

    monkeypatch.setattr(sparql, "bind", recording)
    return names


def listed(form, size):
    return ", ".join(form.format(number) for number in range(size))


def many_patterns(size):
    patterns = listed('"svc{}:Get*"', size)
    return f"ex:bot a cg:Agent ; cg:hasCapability ex:C . ex:C {PUBLIC} ; cg:covers {patterns} ."


def many_prohibited_patterns(size):
    return f"""
        ex:bot a cg:Agent ; cg:hasCapability ex:C . ex:C {PUBLIC} ; cg:covers "*" .
        ex:No a cg:Prohibition ; cg:forbids {listed('"svc{}:Get*"', size)} ."""


def many_scopes(size):
    return f"""
        ex:bot a cg:Agent ; cg:hasRole ex:R .
        ex:R a cg:Role ; cg:hasCapability {listed("ex:C{}", size)} .
    """ + "".join(
        f"""ex:C{number} {PUBLIC} ; cg:covers "svc*" ;
            cg:when [ cg:value "$.args.key" ; cg:oneOf "k{number}" ] .\n"""
        for number in range(size)
    )


def many_members(size):
    return f"""
        ex:bot a cg:Agent ; cg:hasCapability ex:C .
        ex:C {PUBLIC} ; cg:covers "svc*" ; cg:check [ cg:value "$.args.key" ; cg:oneOf ex:S ] .
        ex:S a cg:Set ; cg:member {listed('"k{}"', size)} ."""


@pytest.mark.parametrize(
    ("write", "size", "name", "verdicts"),
    [
        (many_patterns, 3000, "svc{}:GetIt", ["allow", "deny"]),
        (many_prohibited_patterns, 3000, "svc{}:GetIt", ["deny", "allow"]),
        (many_scopes, 300, "svc", ["allow", "deny"]),
        (many_members, 100_000, "svc", ["allow", "escalate"]),
    ],
)
def test_nothing_large_is_scanned(gate_for, write, size, name, verdicts):
    def work(size):
        gate = gate_for(write(size))

        def ask(number):
            return gate.authorize("bot", name.format(number), args={"key": f"k{number}"}).verdict

        ask(0)  # Reads the rules and builds the indexes.
        lines, last_and_unlisted = lines_run(lambda: [ask(size - 1), ask(size)])
        assert last_and_unlisted == verdicts
        return lines

    assert work(size) < 1.5 * work(20)


def test_a_first_decision_runs_the_same_queries_among_more_agents(gate_for, queries):
    def work(size):
        others = "".join(f"ex:a{n} a cg:Agent ; cg:hasCapability ex:C .\n" for n in range(size))
        gate = gate_for(many_patterns(1) + others)
        gate.authorize("bot", "svc0:Get")
        queries.clear()
        lines, decision = lines_run(lambda: gate.authorize("a7", "svc0:Get"))
        assert decision.verdict == "allow"
        return lines, list(queries)

    assert work(1000) == work(10)


def test_a_chain_of_100_roles_passes_on_grants_and_prohibitions(gate_for):
    links = "".join(f"ex:R{n} a cg:Role ; cg:hasRole ex:R{n + 1} .\n" for n in range(99))
    gate = gate_for(f"""{links}
        ex:bot a cg:Agent ; cg:hasRole ex:R0 .
        ex:R99 a cg:Role ; cg:grantedLevel cg:Admin ; cg:grantedResource ex:Bank ;
            cg:hasCapability ex:C .
        ex:C a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Admin ;
            cg:requires ex:Bank .
        ex:No a cg:Prohibition ; cg:forbids "drop" ; cg:appliesTo ex:R99 .
    """)
    decision = gate.authorize("bot", "pay")
    assert decision.verdict == "allow"
    assert gate.granted_through(decision) == [["bot", *(f"R{n}" for n in range(100)), "C"]]
    assert gate.authorize("bot", "drop").codes == {"prohibited"}


@pytest.mark.parametrize(
    ("agent", "name"), [("bot", "svc"), ("bot", "unheld"), ("nobody", "svc"), ("child", "svc")]
)
def test_a_repeated_pair_runs_no_sparql(gate_for, queries, agent, name):
    gate = gate_for(many_scopes(6) + "ex:child a cg:Agent ; cg:hasRole ex:R ; cg:actsFor ex:bot .")
    gate.authorize(agent, name, args={"key": "k0"})
    assert queries
    queries.clear()
    for number in range(8):
        gate.authorize(agent, name, number, args={"key": f"k{number}"}).to_dict()
    assert queries == []


def test_ever_new_names_neither_grow_the_process_nor_evict_real_pairs(
    gate_for, queries, monkeypatch
):
    monkeypatch.setattr(authority, "SMALL_MEMO_SIZE", 30)
    gate = gate_for(f"""
        ex:bot a cg:Agent ; cg:hasCapability ex:C . ex:C {PUBLIC} ; cg:covers "pay", "read*" .""")
    gate.authorize("bot", "pay")

    def blocks_after(numbers):
        for number in numbers:
            gate.authorize(f"stranger{number}", "pay")
            gate.authorize("bot", f"read{number}")
            gate.authorize("bot", f"unheld{number}")
        queries.clear()
        gc.collect()
        return sys.getallocatedblocks()

    settled = blocks_after(range(300))
    assert blocks_after(range(300, 3300)) - settled < 1000
    assert gate.authorize("bot", "pay").verdict == "allow"
    assert queries == []


def test_a_new_agent_with_known_roles_runs_no_sparql(gate_for, queries):
    gate = gate_for(f"""
        ex:R a cg:Role ; cg:grantedLevel cg:User ; cg:hasCapability ex:C .
        ex:C {PUBLIC} ; cg:covers "*" ; cg:requires ex:Desk .
        ex:No a cg:Prohibition ; cg:forbids "drop" ; cg:appliesTo ex:R ; cg:except ex:spared .
        ex:first a cg:Agent ; cg:hasRole ex:R .
        ex:second a cg:Agent ; cg:hasRole ex:R ; cg:grantedResource ex:Desk .
        ex:spared a cg:Agent ; cg:hasRole ex:R ; cg:grantedResource ex:Desk .""")
    assert gate.authorize("first", "drop").codes == {"prohibited"}
    queries.clear()
    assert gate.authorize("second", "drop").codes == {"prohibited"}
    assert gate.authorize("second", "read").verdict == "allow"
    assert queries == []
    assert gate.authorize("first", "read").codes == {"resource-missing"}
    assert gate.authorize("spared", "drop").verdict == "allow"
