"""The time to load a policy: the first time, with SHACL, and once it has been validated."""

import statistics
import tempfile
from pathlib import Path
from time import perf_counter

import pyshacl
import rdflib

from benchmarks import gates
from benchmarks.timing import print_table
from benchmarks.workloads import Workload
from capgate_kg import Gate
from capgate_kg.policy import load_policy

SIZES = (100, 1_000, 10_000, 100_000)
PYSHACL_UP_TO = 10_000

TWO_CLOSED_SHAPES = """
@prefix cg: <https://w3id.org/capgate#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
[] a sh:NodeShape ; sh:targetClass cg:Agent ; sh:closed true ; sh:ignoredProperties (rdf:type) ;
    sh:property [ sh:path cg:grantedLevel ; sh:maxCount 1 ] , [ sh:path cg:grantedResource ] ,
        [ sh:path cg:hasCapability ; sh:class cg:Capability ] .
[] a sh:NodeShape ; sh:targetClass cg:Capability ; sh:closed true ;
    sh:ignoredProperties (rdf:type) ;
    sh:property [ sh:path cg:authorizationLevel ; sh:minCount 1 ] , [ sh:path cg:requires ] ,
        [ sh:path cg:limit ; sh:maxCount 1 ] .
"""


def seconds(work, runs):
    """The median. Freeing what was loaded is not counted."""
    times = []
    for _ in range(runs):
        start = perf_counter()
        loaded = work()
        times.append(perf_counter() - start)
        del loaded
    return statistics.median(times)


def plain_shacl(path, runs):
    graph = rdflib.Graph().parse(path)
    shapes = rdflib.Graph().parse(data=TWO_CLOSED_SHAPES, format="turtle")

    def validate():
        if not pyshacl.validate(graph, shacl_graph=shapes)[0]:
            raise SystemExit("the workload does not conform to the plain shapes")

    return seconds(validate, runs)


def measure(size, folder):
    workload = Workload(size)
    policy, entities = folder / "policy.ttl", folder / "entities.json"
    policy.write_text(gates.turtle(workload))
    entities.write_text(gates.cedar_entities(workload))
    runs = 3 if size <= 10_000 else 1
    first = seconds(lambda: Gate(load_policy(policy, use_stamp=False)), runs)
    stamped = seconds(lambda: Gate.load(policy), runs)
    cedar = seconds(lambda: gates.cedar(workload, entities), runs)
    plain = f"{plain_shacl(policy, runs):.3g}" if size <= PYSHACL_UP_TO else "not run"
    return [f"{size:,}", f"{first:.3g}", plain, f"{stamped:.3g}", f"{cedar:.3g}"]


def main(sizes=SIZES):
    with tempfile.TemporaryDirectory() as scratch:
        rows = [measure(size, Path(scratch)) for size in sizes]
    header = ["Agents", "First load", "pyshacl, two closed shapes", "Validated before", "cedarpy"]
    print_table("Loading: seconds", header, rows)


if __name__ == "__main__":
    main()
