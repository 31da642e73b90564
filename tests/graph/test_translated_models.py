"""Policies that a program has translated from relationship models load, decide and list."""

import re
from collections import defaultdict

import pytest

from capgate_kg import Gate
from tests.graph.test_relationship_models import PEOPLE, gate_on, nested, reaches_caller
from tests.support import write_policy

USERS = ("ann", "bob", "cy")
CHAIN = {"a1": "[]", **{f"a{n + 1}": f"[a{n}]" for n in range(1, 27)}}
# A relation is direct, with its usersets in brackets; another's name; "x from y"; or a tuple.
MODELS = [
    (
        {"viewer": ("but", "[member]", "denied"), "denied": "[member]", "member": "[member]"},
        "1 viewer *, 1 denied 2#member, 2 member 3#member, 3 member 2#member, 3 member bob",
    ),
    (
        {"viewer": ("but", "[]", ("but", "limit", "name")), "limit": "[]", "name": "[]"},
        "1 viewer *, 1 limit *, 1 name ann, 2 viewer bob",
    ),
    (
        {"viewer": ("and", "[]", "owner from parent"), "owner": ("or", "[]", "owner from parent")},
        "1 viewer ann, 1 viewer bob, 1 parent 2, 2 parent 3, 3 parent 1, 3 owner ann",
    ),
    ({"viewer": ("but", "[]", "role from parent"), "role": "[]"}, "1 viewer cy"),
    ({"viewer": ("or", "[editor]", "unused"), "editor": "[viewer]", "unused": "[]"}, ""),
    (CHAIN, ", ".join(["1 a1 ann", *(f"1 a{n + 1} 1#a{n}" for n in range(1, 27))])),
]
UNROLLED = 3  # How often one relation may come round. No model's data needs more.


def holds(model, tuples, user, rule, relation, on, seen):
    def ask(other, at):
        again = (other, at) in seen
        return not again and holds(
            model, tuples, user, model[other], other, at, {*seen, (other, at)}
        )

    if isinstance(rule, tuple):
        one, other = (holds(model, tuples, user, each, relation, on, seen) for each in rule[1:])
        return {"or": one or other, "and": one and other, "but": one and not other}[rule[0]]
    if rule.startswith("["):
        sets = (each.split("#") for each in tuples[on, relation] if "#" in each)
        return bool({user, "*"} & tuples[on, relation]) or any(ask(r, at) for at, r in sets)
    other, _, link = rule.partition(" from ")
    return any(ask(other, at) for at in tuples[on, link]) if link else ask(rule, on)


def condition(model, rule, relation, above):
    def through(path, other):
        if above.count(other) >= UNROLLED:
            return "[ cg:some m:never ; cg:is cg:Caller ]"
        inner = condition(model, model[other], other, [*above, other])
        return f"[ cg:some {path} ; cg:satisfies {inner} ]" if path else inner

    if isinstance(rule, tuple):
        one, other = (condition(model, each, relation, above) for each in rule[1:])
        other = f"[ cg:not {other} ]" if rule[0] == "but" else other
        return f"[ cg:{'anyOf' if rule[0] == 'or' else 'allOf'} {one}, {other} ]"
    if rule.startswith("["):
        sets = [through(f"m:{relation}.{each}", each) for each in rule[1:-1].split()]
        direct = f"[ cg:some m:{relation} ; cg:is cg:Caller, m:document_\\* ]"
        return f"[ cg:anyOf {', '.join([direct, *sets])} ]"
    other, _, link = rule.partition(" from ")
    return through(link and f"m:{link}", other)


def translated(name, model, text):
    """The rules, the data and the tuples of one model."""
    prefix, tuples = f"\n@prefix m: <https://example.org/{name}/> .\n", defaultdict(set)
    rules = 'm:It a cg:Entity ; cg:from "$.args.object" ; cg:class m:document ; cg:key ex:id .'
    for relation in ["a27"] if model is CHAIN else model:
        rules += f"""ex:All cg:hasCapability m:may_{relation} .
            m:may_{relation} a cg:Capability ; cg:covers "{name}#{relation}" ;
            cg:authorizationLevel cg:Public ; cg:when [ cg:about m:It ;
                cg:allOf {condition(model, model[relation], relation, [relation])} ] ."""
    links = set(re.findall(r"cg:some (\S+)", rules))
    data = "".join(f"{link} a <http://www.w3.org/2002/07/owl#ObjectProperty> ." for link in links)
    data += "".join(f'm:document_{n} a m:document ; ex:id "document:{n}" .' for n in "123")
    data += 'm:document_a a m:document ; ex:id "document:a" .'
    for on, relation, whom in map(str.split, filter(None, text.split(", "))):
        tuples[on, relation].add(whom)
        at, _, userset = whom.partition("#")
        node = f"ex:{at}" if at in USERS else f"m:document_{at}".replace("*", "\\*")
        data += f"m:document_{on} m:{relation}{'.' * bool(userset)}{userset} {node} ."
    return prefix + rules, prefix + data, tuples


@pytest.mark.parametrize("is_one_file", [False, True])
def test_checks_and_listings_are_those_of_the_models(tmp_path, is_one_file):
    made = {f"m{n}": (each[0], *translated(f"m{n}", *each)) for n, each in enumerate(MODELS * 2)}
    policy, data = ("".join(each[part] for each in made.values()) for part in (1, 2))
    if is_one_file:
        gate = Gate.load(write_policy(tmp_path, PEOPLE + policy + data))
    else:
        data = write_policy(tmp_path, data, "data.ttl")
        gate = Gate.load(write_policy(tmp_path, PEOPLE + policy), data=data)
    for name, (model, _, _, tuples) in made.items():
        for relation in ["a27"] if model is CHAIN else model:
            for user in USERS:
                call, rule = f"{name}#{relation}", model[relation]
                expected = [
                    f"document:{on}"
                    for on in "123"
                    if holds(model, tuples, user, rule, relation, on, {(relation, on)})
                ]
                assert [each["key"] for each in gate.which(user, call)] == expected, (call, user)
                for key in (f"document:{on}" for on in "123"):
                    report = gate.report(gate.authorize(user, call, args={"object": key}))
                    assert report["decision"] == ("allow" if key in expected else "deny")


def shared_choices(times):
    """Each names the one before it twice, so the last has thousands of parts when written out."""
    return "ex:P0 sh:alternativePath ( ex:viewer ex:parent ) ." + "".join(
        f"ex:P{n + 1} sh:alternativePath ( ex:P{n} ( ex:parent ex:P{n} ) ) ." for n in range(times)
    )


BY_LINK = "[ sh:zeroOrOnePath [ sh:alternativePath ( ex:viewer ( ex:parent … ) ) ] ]"
NOT_BARRED = f"cg:allOf [ {reaches_caller('( ex:parent ex:viewer )')} ], [ cg:not [ … ] ]"
SHAPES = {
    "27 usersets in one path": reaches_caller(nested(BY_LINK, "ex:viewer", 27)),
    "a shared path": f"{reaches_caller('ex:P9')} ] . {shared_choices(9)} [ rdfs:label 'end'",
    "from a wildcard that no tuple has": NOT_BARRED.replace(
        "…", "cg:about ex:everyone ; cg:some [ sh:inversePath ex:viewer ] ; cg:is ex:It"
    ),
    "a wildcard beside that of another model": NOT_BARRED.replace(
        "…",
        "cg:some ex:viewer ; cg:is ex:exclusion_b_every_user, ex:with_exclusion_every_user",
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_what_only_a_program_would_write_is_not_refused(tmp_path, shape):
    data = """ex:a0 ex:parent ex:a1 . ex:a1 ex:viewer ex:ann . ex:a1 ex:parent ex:a0 .
        ex:a9 ex:viewer ex:exclusion_a_every_user, ex:with_inclusion_every_user ."""
    gate = gate_on(tmp_path, SHAPES[shape], data)
    reports = [gate.report(gate.authorize(u, "view", args={"object": "doc:1"})) for u in USERS]
    assert [each["decision"] for each in reports] == ["allow", "deny", "deny"]
    assert [len(gate.which(user, "view")) for user in USERS] == [1, 0, 0]
