"""Random graphs, paths through them, and the names that requests give their nodes."""

from copy import deepcopy
from decimal import Decimal

from tests.differential.model import (
    NAMESPACE,
    SUBCLASS,
    SUBPROPERTY,
    TYPE,
    Entity,
    Node,
    Walk,
    ex,
)

THINGS = [ex(f"n{number}") for number in range(6)]
BLANKS = [Node("_:b0"), Node("_:b1")]
LINKS = [ex(name) for name in ("p", "q", "r", "p2", "p3")]
LITERALS = {"number": [0, 1, 2, 5, 500, Decimal("0.3")], "text": ["acme", "globex", "Sales", "5"]}
VALUED = {"number": ex("size"), "text": ex("label")}
KEYS = ["k0", "k1", "k2", "doc:3", 4, "5", "blank", Decimal("7.5")]
ODD_KEYS = ["K0", "k0 ", "4", "4.0", 4.0, 5, "5.0", "7.50", "nothing", True, None, ["k0"], {}]
IRIS = [NAMESPACE + node.spelt.removeprefix("ex:") for node in THINGS]
ODD_IRIS = ["n0", f"<{IRIS[0]}>", NAMESPACE + "nothing", "_:b0", "a b>", 4, None]
NAMED = [ex("Thing"), ex("Thing"), ex("Thing"), ex("Iri")]
"""The entities that need no focus."""

_REPEATS = ["zeroOrMorePath", "oneOrMorePath", "zeroOrOnePath"]
_CLASSES = {"Human": ["Person", "Staff"], "Agent": ["Bot"], "Role": ["Team"]}


def add_graph(rng, policy):
    for entity in (
        Entity("Thing", "$.args.thing", ex("Item"), ex("code")),
        Entity("Iri", "$.args.iri", ex("Item")),
        Entity("Each", "@", ex("Item"), ex("code")),
    ):
        policy.entities[entity.id] = entity
    declared = [*LINKS, *VALUED.values(), ex("code"), ex("memberOf"), ex("login")]
    policy.stated += [(each, TYPE, Node("rdf:Property")) for each in declared]
    policy.stated.append((ex("Item"), TYPE, Node("rdfs:Class")))
    triples = [
        (ex("Part"), SUBCLASS, ex("Item")),
        (ex("Bolt"), SUBCLASS, ex("Part")),
        (ex("p2"), SUBPROPERTY, ex("p")),
        (ex("p3"), SUBPROPERTY, ex("p2")),
        (ex("oldCode"), SUBPROPERTY, ex("code")),
        *[(ex("p"), SUBPROPERTY, ex("p3")), (ex("Item"), SUBCLASS, ex("Bolt"))][rng.randrange(9) :],
    ]
    for node, key in zip(THINGS + BLANKS, KEYS, strict=True):
        triples.append((node, TYPE, ex(rng.choice(["Item", "Part", "Bolt"] * 4 + ["Other"]))))
        triples.append((node, ex(rng.choice(["code", "code", "oldCode"])), key))
    triples += [(rng.choice(THINGS), ex("code"), rng.choice([*KEYS, "4"]))][rng.randrange(2) :]
    stray = rng.choice([0, 0, 0.1])
    triples += [_random_link(rng, policy, stray) for _ in range(rng.choice([15, 30, 50]))]
    for kind, link in VALUED.items():
        for node in rng.choices(_nodes(policy), k=12):
            triples.append((node, link, rng.choice(LITERALS[kind])))
    for triple in triples:
        has_blank = any(term in BLANKS for term in triple)
        (policy.data if has_blank or rng.random() < 0.8 else policy.stated).append(triple)
    if rng.random() < 0.6:
        _add_mappings(rng, policy)


def _add_mappings(rng, policy):
    """The data tries to extend each mapping, which must grant nothing."""
    policy.stated += [
        *((ex(theirs[0]), SUBCLASS, Node(f"cg:{ours}")) for ours, theirs in _CLASSES.items()),
        (ex("Staff"), SUBCLASS, ex("Person")),
        (ex("memberOf"), SUBPROPERTY, ex("belongsTo")),
        (ex("belongsTo"), SUBPROPERTY, Node("cg:hasRole")),
        (ex("login"), SUBPROPERTY, Node("cg:name")),
    ]
    policy.data += [
        (ex("Visitor"), SUBCLASS, ex("Person")),
        (ex("nobody"), TYPE, ex("Visitor")),
        (ex("guestOf"), SUBPROPERTY, ex("memberOf")),
    ]
    roles = [ex(holder.id) for holder in policy.holders.values() if holder.kind == "Role"]
    for holder in policy.holders.values():
        if rng.random() < 0.6:
            holder.mapped = ex(rng.choice(_CLASSES[holder.kind]))
        policy.data.append((ex(holder.id), ex("guestOf"), rng.choice(roles or THINGS)))
        policy.data.append((ex(holder.id), ex("memberOf"), rng.choice(THINGS)))


def _nodes(policy):
    return THINGS + BLANKS + [ex(principal.id) for principal in policy.principals]


def _random_link(rng, policy, stray):
    """`stray` is the chance of a literal where a node is usual."""
    subject, node = rng.choices(_nodes(policy), k=2)
    value = rng.choice([1, "acme"]) if rng.random() < stray else node
    return subject, rng.choice(LINKS + LINKS[1:3]), value


def random_data_edit(rng, policy):
    """A copy of the policy whose data has one triple more or less."""
    policy = deepcopy(policy)
    if rng.random() < 0.5:
        policy.data.append(_random_link(rng, policy, 0.1))
    else:
        del policy.data[rng.randrange(len(policy.data))]
    return policy


def random_walk(rng, depth=3):
    if not depth or rng.random() < 0.25:
        return rng.choice([*LINKS[:4] * 4, ex("memberOf"), VALUED["text"]])
    form = rng.choice(["sequence", "alternativePath", "inversePath"] * 2 + _REPEATS)
    count = rng.choice([2, 2, 3]) if form in ("sequence", "alternativePath") else 1
    return Walk(form, tuple(random_walk(rng, depth - 1) for _ in range(count)))


def walk_to_literals(rng, kind):
    last = VALUED[kind]
    return last if rng.random() < 0.5 else Walk("sequence", (random_walk(rng, 2), last))


def _name(rng, usual=KEYS, odd=ODD_KEYS):
    return rng.choice(usual if rng.random() < 0.85 else odd)


_ARGUMENTS = {
    "thing": _name,
    "iri": lambda rng: _name(rng, IRIS, ODD_IRIS),
    "basket": lambda rng: [_name(rng) for _ in range(rng.randint(0, 2))],
}


def name_nodes(rng, request, needs):
    if "args" in request:
        for key, value in [(key, make(rng)) for key, make in needs.among(_ARGUMENTS)]:
            if rng.random() < 0.93:
                request["args"][key] = value
