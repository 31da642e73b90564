"""Each rule deciding alone, at its boundaries; then how rules and principals combine."""

import pytest

POLICY = """
ex:Lead a cg:Level ; cg:rank 11 .
ex:Base a cg:Role ; cg:grantedResource ex:Bank ; cg:grantedLevel cg:User ; cg:hasCapability
    ex:open, ex:at_level, ex:above_level, ex:banked, ex:vaulted, ex:limited, ex:checked, ex:strict,
    ex:scoped, ex:seasonal, ex:Files, ex:Drop, ex:purge, ex:publish, ex:everything_wrong,
    ex:A-two-kinds, ex:B-one-kind-twice, ex:C-one-kind, ex:A-small, ex:B-large, ex:team_only .
ex:Staff a cg:Role ; cg:hasRole ex:Base ; cg:grantedLevel cg:Public .
ex:Trusted a cg:Role ; cg:hasRole ex:Staff .

ex:bot a cg:Agent ; cg:hasRole ex:Staff ; ex:team "sales" .
ex:root a cg:Agent ; cg:hasRole ex:Trusted ; cg:grantedLevel cg:Admin ; ex:team "ops" ;
    cg:grantedResource ex:Vault .
ex:dana a cg:Human ; cg:hasRole ex:Staff .
ex:guest a cg:Human ; cg:hasCapability ex:open, ex:banked, ex:publish .
ex:temp a cg:Agent ; cg:hasRole ex:Trusted ;
    cg:validFrom "2030-01-01T00:00:00Z"^^xsd:dateTime ;
    cg:validUntil "2030-02-01T01:00:00+01:00"^^xsd:dateTime .
ex:child a cg:Agent ; cg:hasRole ex:Trusted ; cg:grantedLevel cg:Admin ; cg:actsFor ex:bot ;
    ex:team "sales", "ops" .
ex:grandchild a cg:Agent ; cg:hasRole ex:Trusted ; cg:grantedLevel cg:Admin ; cg:actsFor ex:child .
ex:temps-helper a cg:Agent ; cg:hasRole ex:Staff ; cg:actsFor ex:temp .

ex:open a cg:Capability ; cg:authorizationLevel cg:Public .
ex:at_level a cg:Capability ; cg:authorizationLevel cg:User .
ex:above_level a cg:Capability ; cg:authorizationLevel ex:Lead .
ex:banked a cg:Capability ; cg:authorizationLevel cg:Public ; cg:requires ex:Bank .
ex:vaulted a cg:Capability ; cg:authorizationLevel cg:Public ; cg:requires ex:Bank, ex:Vault .
ex:limited a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 500 .
ex:checked a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.args.n" ; cg:atMost 5 ], [ cg:value "$.args.n" ; cg:noneOf 3 ] .
ex:strict a cg:Capability ; cg:authorizationLevel cg:Public ; cg:onlyArgs "a", "b" .
ex:scoped a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:value "$.facts.n" ; cg:atMost 5 ], [ cg:value "$.facts.n" ; cg:noneOf 3 ] .
ex:seasonal a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:validFrom "2030-01-01T00:00:00Z"^^xsd:dateTime ;
    cg:validUntil "2030-02-01T00:00:00Z"^^xsd:dateTime .
ex:team_only a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:value "$.facts.team" ; cg:oneOf [ cg:own ex:team ] ] .
ex:Files a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "read_*", "*.list" .
ex:Drop a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*rop*" .
ex:purge a cg:Capability ; cg:authorizationLevel cg:Public .
ex:publish a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 1 .
ex:everything_wrong a cg:Capability ; cg:authorizationLevel cg:Admin ; cg:requires ex:Vault ;
    cg:limit 0 ; cg:onlyArgs "a" .

ex:A-two-kinds a cg:Capability ; cg:covers "near" ; cg:authorizationLevel cg:Admin ; cg:limit 1 .
ex:B-one-kind-twice a cg:Capability ; cg:covers "near" ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.args.a" ; cg:oneOf 1 ], [ cg:value "$.args.b" ; cg:oneOf 1 ] .
ex:C-one-kind a cg:Capability ; cg:covers "near" ; cg:authorizationLevel cg:Public ; cg:limit 2 .
ex:A-small a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Public ; cg:limit 10 .
ex:B-large a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Admin ; cg:limit 100 .

ex:NoDrops a cg:Prohibition ; cg:forbids "drop_*" .
ex:NoPurge a cg:Prohibition ; cg:forbids "purge" ; cg:appliesTo ex:Base ; cg:except ex:Trusted ;
    cg:when [ cg:value "$.args.n" ; cg:atLeast 10 ], [ cg:value "$.args.live" ; cg:oneOf true ] .
ex:NotBot a cg:Prohibition ; cg:forbids "read_secret" ; cg:appliesTo ex:bot .
ex:Ask a cg:Guardrail ; cg:guards "PUBLISH", "unheld" ; cg:except ex:root ;
    cg:when [ cg:value "$.args.draft" ; cg:oneOf false ] .
"""

BEFORE, START = "2029-12-31T23:59:59.999999999Z", "2030-01-01T00:00:00Z"
LAST, END = "2030-01-31T23:59:59.999999999Z", "2030-02-01T00:00:00Z"

ALONE = [
    ("bot", "open", {}, "allow"),
    ("nobody", "open", {}, "deny unknown-agent"),
    ("Staff", "open", {}, "deny unknown-agent"),
    ("temp", "open", {"at": BEFORE}, "deny agent-inactive"),
    ("temp", "open", {"at": START}, "allow"),
    ("temp", "open", {"at": LAST}, "allow"),
    ("temp", "open", {"at": END}, "deny agent-inactive"),
    ("bot", "seasonal", {"at": BEFORE}, "deny out-of-scope"),
    ("bot", "seasonal", {"at": START}, "allow"),
    ("bot", "seasonal", {"at": LAST}, "allow"),
    ("bot", "seasonal", {"at": END}, "deny out-of-scope"),
    ("guest", "at_level", {}, "deny undeclared"),
    ("bot", "Files", {}, "deny undeclared"),
    ("bot", "read_", {}, "allow"),
    ("bot", "Read_file", {}, "deny undeclared"),
    ("bot", "a.list", {}, "allow"),
    ("bot", "a_list", {}, "deny undeclared"),
    ("bot", "*", {}, "deny undeclared"),
    ("bot", "at_level", {}, "allow"),
    ("bot", "above_level", {}, "escalate level-too-low"),
    ("root", "above_level", {}, "allow"),
    ("bot", "banked", {}, "allow"),
    ("bot", "vaulted", {}, "escalate resource-missing"),
    ("child", "vaulted", {}, "escalate resource-missing"),
    ("root", "vaulted", {}, "allow"),
    ("bot", "limited", {"amount": 500}, "allow"),
    ("root", "limited", {"amount": 501}, "escalate over-limit"),
    ("bot", "checked", {"args": {"n": 5}}, "allow"),
    ("bot", "checked", {"args": {"n": 6}}, "escalate check-failed"),
    ("bot", "checked", {"args": {"n": 3}}, "escalate check-failed"),
    ("bot", "checked", {"facts": {"n": 5}}, "escalate check-failed"),
    ("bot", "strict", {"args": {"a": {"c": 1}}}, "allow"),
    ("bot", "strict", {"args": {"a": 1, "c": None}}, "escalate check-failed"),
    ("bot", "scoped", {"facts": {"n": 5}}, "allow"),
    ("bot", "scoped", {"facts": {"n": 6}}, "deny out-of-scope"),
    ("bot", "scoped", {"facts": {"n": 3}}, "deny out-of-scope"),
    ("bot", "scoped", {"args": {"n": 5, "facts": {"n": 5}}}, "deny out-of-scope"),
    ("bot", "crop", {}, "allow"),
    ("root", "drop_table", {}, "deny prohibited"),
    ("dana", " Drop_Table\n", {}, "deny prohibited"),
    ("bot", "purge", {"args": {"n": 10, "live": True}}, "deny prohibited"),
    ("bot", "purge", {"args": {"n": 9, "live": True}}, "allow"),
    ("bot", "purge", {"args": {"live": False}}, "allow"),
    ("root", "purge", {"args": {"n": 10, "live": True}}, "allow"),
    ("bot", "read_secret", {}, "deny prohibited"),
    ("dana", "read_secret", {}, "allow"),
    ("bot", "publish", {"amount": 1, "args": {"draft": True}}, "allow"),
    ("bot", "publish", {"amount": 1, "args": {"draft": False}}, "escalate guardrail"),
    ("bot", "publish", {"amount": 1}, "escalate guardrail"),
    ("root", "publish", {"amount": 1}, "allow"),
    ("dana", "publish", {"amount": 1}, "allow"),
]
TOGETHER = [
    ("temp", "drop_table", {"at": END}, "deny agent-inactive"),
    ("guest", "drop_table", {}, "deny prohibited"),
    ("bot", "unheld", {}, "deny undeclared"),
    ("bot", "publish", {"amount": 2}, "escalate guardrail over-limit"),
    (
        "bot",
        "everything_wrong",
        {"amount": 1, "args": {"b": 1}},
        "escalate check-failed level-too-low over-limit resource-missing",
    ),
    ("root", "pay", {"amount": 100}, "allow"),
    # One capability's level and another's limit do not add up to an allow.
    ("bot", "pay", {"amount": 100}, "escalate over-limit"),
]
CHAINS = [
    ("grandchild", "at_level", {}, "allow"),
    ("grandchild", "above_level", {}, "escalate level-too-low"),
    ("grandchild", "read_secret", {}, "deny prohibited"),
    ("temps-helper", "open", {"at": LAST}, "allow"),
    ("temps-helper", "open", {"at": END}, "deny agent-inactive"),
    ("child", "team_only", {"facts": {"team": "sales"}}, "allow"),
    ("child", "team_only", {"facts": {"team": "ops"}}, "deny out-of-scope"),
    ("root", "open", {"acting_for": "guest"}, "allow"),
    ("root", "open", {"acting_for": "root"}, "allow"),
    ("root", "open", {"acting_for": "nobody"}, "deny unknown-agent"),
    ("root", "above_level", {"acting_for": "grandchild"}, "escalate level-too-low"),
    ("bot", "above_level", {"acting_for": "root"}, "escalate level-too-low"),
    ("bot", "above_level", {"acting_for": "guest"}, "deny undeclared"),
    ("guest", "above_level", {"acting_for": "bot"}, "deny undeclared"),
    ("bot", "read_secret", {"acting_for": "guest"}, "deny prohibited undeclared"),
    ("bot", "publish", {"amount": 1, "acting_for": "dana"}, "escalate guardrail"),
]


@pytest.mark.parametrize(("agent", "name", "fields", "expected"), ALONE + TOGETHER + CHAINS)
def test_verdict_and_codes(gate, agent, name, fields, expected):
    decision = gate.authorize(agent, name, **fields)
    assert " ".join([decision.verdict, *sorted(decision.codes)]) == expected
    assert bool(decision) is (expected == "allow")


@pytest.mark.parametrize(
    ("agent", "amount", "rules"),
    [
        ("bot", 3, ["B-one-kind-twice", "B-one-kind-twice"]),
        ("root", 3, ["A-two-kinds"]),
        ("bot", 2, []),
    ],
)
def test_the_nearest_has_the_fewest_kinds_of_finding_then_the_first_iri(gate, agent, amount, rules):
    findings = gate.authorize(agent, "near", amount).findings
    assert [finding.rule.partition("#")[2] for finding in findings] == rules


@pytest.mark.parametrize("n", ["ten", None, [1], {"n": 1}, True, float("nan"), "1e0"])
def test_a_prohibition_that_meets_the_wrong_type_fires(gate, n):
    assert gate.authorize("bot", "purge", args={"n": n, "live": True}).codes == {"prohibited"}


@pytest.mark.parametrize("args", [None, {}, {"live": True}, {"n": 10}, {"N": 1, "Live": False}])
def test_leaving_out_what_a_prohibition_reads_dodges_nothing(gate, args):
    assert gate.authorize("bot", "purge", args=args).codes == {"prohibited"}


@pytest.mark.parametrize("name", ["opened", "open/x", "reopen", "open\n", "a.lists", "unread_x"])
def test_a_name_covers_nothing_that_merely_contains_it(gate, name):
    assert gate.authorize("bot", name).codes == {"undeclared"}


@pytest.mark.parametrize(
    ("url", "verdict"),
    [
        ("https://example.org/a@b", "allow"),
        ("https://example.org@other.test/", "escalate"),
        ("https://example.org:443@other.test/", "escalate"),
        ("example.org@other.test", "escalate"),
    ],
)
def test_an_allowed_host_before_an_at_sign_is_not_the_host(gate_for, url, verdict):
    gate = gate_for("""
        ex:bot a cg:Agent ; cg:hasCapability ex:fetch .
        ex:fetch a cg:Capability ; cg:authorizationLevel cg:Public ;
            cg:check [ cg:value "$.args.url" ; cg:host "example.org" ] .
    """)
    assert gate.authorize("bot", "fetch", args={"url": url}).verdict == verdict
