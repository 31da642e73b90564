"""Documents in nested folders and people in nested groups, beside cedarpy on the same hierarchy.

Times are of this process's CPU, so a busy machine disturbs them little.
"""

import gc
import json
import random
import tempfile
from functools import partial
from pathlib import Path
from time import process_time
from typing import NamedTuple

import cedarpy

from benchmarks.timing import print_table
from capgate_kg import Gate

DOCUMENTS, PEOPLE, CHECKS, ROUNDS = 200_000, 5_000, 20_000, 10
FOLDERS = (10, 50, 250, 1_500, 8_000)  # How many there are at each depth.
GROUPS = (1, 10, 70, 420)
PREFIX = "@prefix ex: <https://example.org/graph#> ."
POLICY = """
@prefix cg: <https://w3id.org/capgate#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
ex:Person rdfs:subClassOf cg:Human . ex:Group rdfs:subClassOf cg:Role .
ex:memberOf rdfs:subPropertyOf cg:hasRole .
ex:group0 a cg:Role ; cg:hasCapability ex:read .
ex:bot a cg:Agent ; cg:mustActFor true ; cg:hasCapability ex:Read-Any .
ex:Read-Any a cg:Capability ; cg:covers "read" ; cg:authorizationLevel cg:Public .
ex:TheDocument a cg:Entity ; cg:from "$.args.id" ; cg:class ex:Document ; cg:key ex:id .
ex:read a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about ex:TheDocument ; cg:is cg:Caller ;
              cg:some ( [ sh:zeroOrMorePath ex:in ] ex:reader
                        [ sh:zeroOrMorePath [ sh:inversePath ex:memberOf ] ] ) ] .
"""


class Company(NamedTuple):
    """Each maps a name to names."""

    groups_of: dict
    folder_of: dict
    readers: dict


def tree(chance, kind, sizes):
    """Each node's parent, and the nodes at each depth."""
    parents, levels = {}, [[None]]
    for size in sizes:
        names = [f"{kind}{len(parents) + number}" for number in range(size)]
        parents |= {name: chance.choice(levels[-1]) for name in names}
        levels.append(names)
    return parents, levels[1:]


def company(chance):
    above, levels = tree(chance, "group", GROUPS)
    groups_of = {name: [parent] if parent else [] for name, parent in above.items()}
    people = [f"person{number}" for number in range(PEOPLE)]
    groups_of |= {name: chance.sample(levels[-1], chance.randint(1, 3)) for name in people}
    folder_of, _ = tree(chance, "folder", FOLDERS)
    folders = list(folder_of)
    readers = {name: [chance.choice(chance.choice(levels[1:]))] for name in folders}
    for name in (f"doc{number}" for number in range(DOCUMENTS)):
        folder_of[name] = chance.choice(folders)
        readers[name] = [chance.choice(people)] if chance.random() < 0.1 else []
    return Company(groups_of, folder_of, readers)


def turtle(world):
    yield PREFIX
    for name, groups in world.groups_of.items():
        yield f"ex:{name} a ex:{'Person' if name.startswith('person') else 'Group'} ."
        yield from (f"ex:{name} ex:memberOf ex:{group} ." for group in groups)
    for name, folder in world.folder_of.items():
        said = [f'a ex:Document ; ex:id "{name}"'] if name.startswith("doc") else []
        said += [f"ex:in ex:{folder}"] if folder else []
        said += [f"ex:reader ex:{reader}" for reader in world.readers[name]]
        yield f"ex:{name} {' ; '.join(said)} ."


def uid(name):
    return {"type": name.rstrip("0123456789").title(), "id": name}


def cedar_entities(world):
    for name, groups in world.groups_of.items():
        yield {"uid": uid(name), "attrs": {}, "parents": list(map(uid, groups))}
    for name, folder in world.folder_of.items():
        attributes = {"readers": [{"__entity": uid(each)} for each in world.readers[name]]}
        attributes |= {"folder": {"__entity": uid(folder)}} if folder else {}
        yield {"uid": uid(name), "attrs": attributes, "parents": []}


def cedar_rule(place="resource", depth=0):
    """Cedar has no recursion, so the walk up the folders is written out, as deep as they go."""
    here = f"principal in {place}.readers"
    if depth == len(FOLDERS):
        return here
    return f"{here} || ({place} has folder && ({cedar_rule(f'{place}.folder', depth + 1)}))"


def load_cedar(path):
    rule = f"permit(principal, action, resource) when {{ {cedar_rule()} }};"
    return cedarpy.PolicySet.from_str(rule), cedarpy.Entities.from_json_str(path.read_text())


def load_gate(folder):
    """With the index of keys, which the first decision builds."""
    gate = Gate.load(folder / "policy.ttl", data=folder / "data.ttl")
    gate.authorize("person0", "read", args={"id": "doc0"})
    return gate


def timed(work):
    start = process_time()
    result = work()
    return process_time() - start, result


def race(gate, cedar, pairs):
    """The mean microseconds of each, taking turns. Their answers must agree."""
    ours = theirs = 0
    action = {"type": "Action", "id": "read"}
    for start in range(ROUNDS):
        some = pairs[start::ROUNDS]
        asked = [{"principal": uid(p), "action": action, "resource": uid(d)} for p, d in some]
        took, answers = timed(partial(ask_gate, gate, some))
        ours += took
        took, expected = timed(partial(ask_cedar, cedar, asked))
        theirs += took
        if answers != expected or len(set(answers)) < 2:
            raise SystemExit("the gate and cedarpy do not agree, or every answer is the same")
    return ours * 1e6 / len(pairs), theirs * 1e6 / len(pairs)


def ask_gate(gate, pairs):
    return [bool(gate.authorize(person, "read", args={"id": id})) for person, id in pairs]


def ask_cedar(cedar, requests):
    return [cedarpy.is_authorized(request, *cedar).allowed for request in requests]


def write(world, folder):
    (folder / "policy.ttl").write_text(PREFIX + POLICY)
    (folder / "data.ttl").write_text("\n".join(turtle(world)))
    (folder / "entities.json").write_text(json.dumps(list(cedar_entities(world))))


def main():
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write(company(chance), folder)
        cedar_load, cedar = timed(lambda: load_cedar(folder / "entities.json"))
        first_load = timed(lambda: load_gate(folder))[0]
        gc.collect()
        load, gate = timed(lambda: load_gate(folder))
    people = [f"person{number}" for number in range(PEOPLE)]
    unseen = [f"doc{number}" for number in chance.sample(range(DOCUMENTS), PEOPLE + CHECKS)]
    first = race(gate, cedar, list(zip(people, unseen[CHECKS:], strict=True)))
    new = race(gate, cedar, [(chance.choice(people), id) for id in unseen[:CHECKS]])
    seen = race(gate, cedar, [(chance.choice(people), id) for id in unseen[:CHECKS]])
    rows = {
        "Load, with validation (s)": (first_load, cedar_load),
        "Load, validated before (s)": (load, cedar_load),
        "A person's first decision, on a new document (µs)": first,
        "A document not seen before (µs)": new,
        "A new pair of a person and a document, both seen before (µs)": seen,
    }
    print_table(
        f"{DOCUMENTS:,} documents in {sum(FOLDERS):,} folders, "
        f"and {PEOPLE:,} people in {sum(GROUPS)} groups",
        ("", "capgate-kg", "cedarpy", "Ratio"),
        [(name, f"{a:.3g}", f"{b:.3g}", f"{a / b:.2f}") for name, (a, b) in rows.items()],
    )
    took, found = timed(lambda: gate.which("bot", "read", "person1"))
    print(f"\nwhich lists a person's {len(found):,} documents in {took:.2g} s")
    took, _ = timed(lambda: gate.lookup("read doc7", "bot", acting_for="person2"))
    print(f"The first lookup, which names a document, takes {took:.2g} s")


if __name__ == "__main__":
    main()
