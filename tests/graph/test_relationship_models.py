"""Models in the style of Zanzibar: usersets, parents, nested groups, wildcards and exclusion."""

import random
from collections import Counter, defaultdict

import pytest

from capgate_kg import Gate
from capgate_kg.graph.triples import StoredTriples
from tests.support import write_policy

SH = "@prefix sh: <http://www.w3.org/ns/shacl#> .\n"
USERS = ["ann", "bob", "cy"]
# In each copy, `m:` is a namespace of its own. Paths have names, and conditions share them.
MODEL = """
m:Doc a cg:Entity ; cg:from "$.args.object" ; cg:class m:doc ; cg:key ex:id .
m:Folder a cg:Entity ; cg:from "$.args.object" ; cg:class m:folder ; cg:key ex:id .
m:Members sh:zeroOrMorePath m:member .
m:Editors sh:alternativePath ( m:owner ( m:editor m:Members ) ) .
m:Above sh:zeroOrMorePath m:parent .
m:Viewers sh:alternativePath ( ( m:Above m:viewer m:Members ) ( m:Above m:Editors ) ) .
m:list a cg:Capability ; cg:covers "NAME/list" ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about m:Folder ; cg:some m:Viewers ; cg:is cg:Caller, ex:everyone ] .
m:view a cg:Capability ; cg:covers "NAME/view" ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about m:Doc ; cg:allOf [ cg:some m:Viewers ; cg:is cg:Caller, ex:everyone ] ,
        [ cg:not [ cg:some m:Above ; cg:satisfies [ cg:allOf
            [ cg:some ( m:blocked m:Members ) ; cg:is cg:Caller, ex:everyone ] ,
            [ cg:not [ cg:some m:owner ; cg:is cg:Caller ] ] ] ] ] ] .
m:share a cg:Capability ; cg:covers "NAME/share" ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about m:Doc ; cg:some m:Editors ; cg:is cg:Caller, ex:everyone ] ,
        [ cg:about m:Doc ; cg:some m:parent ;
          cg:satisfies [ cg:some m:Viewers ; cg:is cg:Caller, ex:everyone ] ] .
ex:All cg:hasCapability m:list, m:view, m:share .
"""
PEOPLE = "ex:All a cg:Role ." + "".join(f"ex:{u} a cg:Human ; cg:hasRole ex:All ." for u in USERS)
GROUPS, FOLDERS, DOCS = ([f"{kind}:{n}" for n in range(3)] for kind in ("group", "folder", "doc"))


def random_tuples(rng):
    """Groups and folders may form cycles."""
    objects, subjects = FOLDERS + DOCS, [*USERS * 2, *GROUPS * 2, "everyone"]
    sides = {
        "member": (GROUPS, USERS + GROUPS, 5),
        "parent": (objects, FOLDERS, 6),
        "owner": (objects, USERS, 2),
        "editor": (objects, subjects, 3),
        "viewer": (objects, subjects, 3),
        "blocked": (objects, subjects, 1),
    }
    tuples = defaultdict(set)
    for relation, (left, right, count) in sides.items():
        for _ in range(count):
            tuples[rng.choice(left), relation].add(rng.choice(right))
    return tuples


def check(tuples, user, relation, on, seen=()):
    """Zanzibar's own recursion, where coming round to the same question answers no."""

    def via(other, at=on):
        return check(tuples, user, other, at, (*seen, (relation, on)))

    def direct():
        return any(
            each in (user, "everyone") or via("member", each) for each in tuples[on, relation]
        )

    def inherited(other):
        return any(via(other, parent) for parent in tuples[on, "parent"])

    rewrites = {
        "editor": lambda: direct() or via("owner"),
        "viewer": lambda: direct() or via("editor") or inherited("viewer"),
        "barred": lambda: (via("blocked") and not via("owner")) or inherited("barred"),
        "list": lambda: on in FOLDERS and via("viewer"),
        "view": lambda: on in DOCS and via("viewer") and not via("barred"),
        "share": lambda: on in DOCS and via("editor") and inherited("viewer"),
    }
    return (relation, on) not in seen and rewrites.get(relation, direct)()


def as_turtle(tuples):
    def node(name):
        return f"m:{name}" if ":" in name else f"ex:{name}"

    typed = (f'm:{each} a m:{each.partition(":")[0]} ; ex:id "{each}" .' for each in FOLDERS + DOCS)
    links = (f"m:{on} m:{link} {node(to)} ." for (on, link), all_ in tuples.items() for to in all_)
    return "\n".join([*typed, *links])


def test_many_models_in_one_policy_decide_as_their_rewrites_do(tmp_path):
    rng, policy, data = random.Random(0), SH + PEOPLE, ""
    stores = {f"store{number}": random_tuples(rng) for number in range(125)}
    for name, tuples in stores.items():
        prefix = f"\n@prefix m: <https://example.org/{name}#> .\n"
        policy += prefix + MODEL.replace("NAME", name)
        data += prefix + as_turtle(tuples)
    gate = Gate.load(write_policy(tmp_path, policy), data=write_policy(tmp_path, data, "data.ttl"))
    verdicts = Counter()
    for name, tuples in stores.items():
        for user, on in ((user, on) for user in USERS for on in FOLDERS + DOCS):
            for action in ("list", "view", "share"):
                decision = gate.authorize(user, f"{name}/{action}", args={"object": on})
                expected = "allow" if check(tuples, user, action, on) else "deny"
                assert decision.verdict == expected, (name, user, action, on)
                verdicts[action, expected] += 1
    assert len(verdicts) == 6 and min(verdicts.values()) > 100


def nested(wrap, inner, times):
    for _ in range(times):
        inner = wrap.replace("…", inner)
    return inner


def reaches_caller(path):
    return f"cg:some {path} ; cg:is cg:Caller"


UP, MAYBE_UP = "[ sh:zeroOrMorePath ex:parent ] ", "[ sh:zeroOrOnePath ex:parent ] "
HERE_OR_UP = "[ sh:alternativePath ( ex:viewer ( ex:parent … ) ) ]"
DEEP = {
    "a closure": reaches_caller(f"( {UP} ex:viewer )"),
    "a sequence": reaches_caller(f"( {'ex:parent ' * 25} ex:viewer )"),
    "optional steps": reaches_caller(f"( {MAYBE_UP * 25} ex:viewer )"),
    "closures in a row": reaches_caller(f"( {UP * 8} ex:viewer )"),
    "nested choices": reaches_caller(nested(HERE_OR_UP, "ex:viewer", 25)),
    "nested closures": reaches_caller(
        f"( {nested('[ sh:zeroOrMorePath ( ex:parent … ) ]', UP, 8)} ex:viewer )"
    ),
    "nested conditions": nested(
        "cg:some ex:parent ; cg:satisfies [ … ]", reaches_caller("ex:viewer"), 25
    ),
    "nested exclusions": nested(
        "cg:not [ cg:every ex:parent ; cg:satisfies [ cg:not [ cg:some ex:parent ;"
        " cg:satisfies [ … ] ] ] ]",
        reaches_caller(f"( {UP} ex:viewer )"),
        7,
    ),
}


def gate_on(folder, condition, data):
    policy = f"""{SH} {PEOPLE} ex:All cg:hasCapability ex:view .
        ex:It a cg:Entity ; cg:from "$.args.object" ; cg:class ex:Doc ; cg:key ex:id .
        ex:view a cg:Capability ; cg:authorizationLevel cg:Public ;
            cg:when [ cg:about ex:It ; {condition} ] ."""
    data += 'ex:a0 a ex:Doc ; ex:id "doc:1" .'
    return Gate.load(write_policy(folder, policy), data=write_policy(folder, data, "data.ttl"))


@pytest.mark.parametrize("shape", DEEP)
def test_routes_that_part_and_meet_are_not_followed_one_by_one(shape, tmp_path):
    """26 layers of three folders, in a ring: 3 ** 25 routes lead from the first to the last."""
    layers = [[f"ex:{side}{number}" for side in "abc"] for number in range(26)]
    links = (
        f"{child} ex:parent {', '.join(layers[(number + 1) % 26])} ."
        for number, layer in enumerate(layers)
        for child in layer
    )
    gate = gate_on(tmp_path, DEEP[shape], "".join(links) + "ex:c25 ex:viewer ex:ann .")
    assert gate.authorize("ann", "view", args={"object": "doc:1"})
    refused = gate.authorize("bob", "view", args={"object": "doc:1"}).to_dict()
    assert [finding["code"] for finding in refused["findings"]] == ["out-of-scope"]
    call = gate.authorize("ann", "view", args={"object": "doc:1"}).request
    assert len(gate.engine.values_read(call)) == 1  # What an approval would cover.


@pytest.mark.parametrize("up", [UP, UP + MAYBE_UP * 3], ids=["short", "long"])
def test_a_large_group_is_not_listed(up, tmp_path, monkeypatch):
    members = ", ".join(f"ex:user{number}" for number in range(5000))
    data = f"ex:a0 ex:parent ex:top . ex:top ex:viewer ex:g . ex:g ex:member {members}, ex:ann ."
    gate = gate_on(
        tmp_path, reaches_caller(f"( {up} ex:viewer [ sh:zeroOrMorePath ex:member ] )"), data
    )
    ask, read = StoredTriples._ask, []
    monkeypatch.setattr(StoredTriples, "_ask", lambda *a: (read.extend(found := ask(*a)), found)[1])
    verdicts = [gate.authorize(user, "view", args={"object": "doc:1"}).verdict for user in USERS]
    assert verdicts == ["allow", "deny", "deny"]
    assert 0 < len(read) < 500
