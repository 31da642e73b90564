"""The CPU time of `diff` after one small edit, beside a `validate` of the same policy."""

import tempfile
from pathlib import Path
from time import process_time

from benchmarks import gates
from benchmarks.timing import print_table
from benchmarks.workloads import Workload
from capgate_kg import Gate
from capgate_kg.gate.sources import fetch_data
from capgate_kg.policy import load_policy

PREFIXES = """
@prefix cg: <https://w3id.org/capgate#> .
@prefix ex: <https://example.org/b#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
"""
TEAMS = 50
COMMON = 50


def agents(size):
    """No two agents are alike, and all of them hold the capability whose limit is raised."""
    workload = Workload(size, own_resource=True)
    everybody = "".join(f"\nex:{each.name} cg:hasRole ex:staff ." for each in workload.agents)
    common = ", ".join(f"ex:{each.name}" for each in workload.capabilities[:COMMON])
    policy = f"""{gates.turtle(workload)}{everybody}
    ex:staff a cg:Role ; cg:hasCapability ex:pay, {common} .
    ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit"""
    return (f"{policy} 100 .", None), (f"{policy} 200 .", None)


def people(size, limit=100, more=""):
    """People in teams, who may each pay from their own team's accounts."""
    teams = "\n".join(f"ex:team{n} a cg:Role ; cg:hasCapability ex:pay ." for n in range(TEAMS))
    policy = f"""{PREFIXES}{teams}
    ex:Person rdfs:subClassOf cg:Human .
    ex:memberOf rdfs:subPropertyOf cg:hasRole .
    ex:TheAccount a cg:Entity ; cg:from "$.args.account" ; cg:class ex:Account ; cg:key ex:number .
    ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit {limit} ;
        cg:when [ cg:about ex:TheAccount ; cg:is cg:Caller ;
                  cg:some ( ex:owner [ sh:inversePath ex:memberOf ] ) ] ."""
    data = "\n".join(
        f"ex:person{n} a ex:Person ; ex:memberOf ex:team{n % TEAMS} ."
        f' ex:account{n} a ex:Account ; ex:number "A{n}" ; ex:owner ex:team{n % TEAMS} .'
        for n in range(size)
    )
    return policy, PREFIXES + data + more


def measure(title, versions, folder):
    sources = []
    for name, (policy, data) in zip(("old", "new"), versions, strict=True):
        file, beside = folder / f"{name}.ttl", folder / f"{name}-data.ttl"
        file.write_text(policy)
        beside.write_text(data or "")
        sources.append((file, [beside] if data else []))
    for file, data in sources:  # The first also pays for the imports.
        start = process_time()
        Gate(load_policy(file, data=fetch_data(data), use_stamp=False)).lint()
        validating = process_time() - start
    start = process_time()
    old, new = (Gate.load(file, data=data) for file, data in sources)
    report = old.diff(new)
    comparing = process_time() - start
    if not any(change["effect"] == "widens" for change in report["changes"]):
        raise SystemExit(f"diff found no witness for: {title}")
    return [title, f"{validating:.2f}", f"{comparing:.2f}", f"{comparing / validating:.1f}"]


def main(agent_count=2_000, people_count=5_000):
    staff, shared = people(people_count), "ex:account0 ex:owner ex:team1 ."
    cases = {
        f"One limit, {agent_count:,} agents": agents(agent_count),
        f"One limit, {people_count:,} people": (staff, people(people_count, limit=200)),
        f"One triple, {people_count:,} people": (staff, people(people_count, more=shared)),
    }
    with tempfile.TemporaryDirectory() as scratch:
        rows = [measure(title, versions, Path(scratch)) for title, versions in cases.items()]
    header = ["Edit", "validate", "diff, with loading both", "Ratio"]
    print_table("Reviewing: seconds of CPU", header, rows)


if __name__ == "__main__":
    main()
