"""Memory: against the size of the policy, and over a long run of names never seen before."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.timing import print_table
from benchmarks.workloads import Workload
from capgate_kg import Gate
from capgate_kg.policy import load_policy

SIZES = (1_000, 10_000, 100_000)
REQUESTS = 10_000_000
WILDCARD = """
ex:any a cg:Capability ; cg:covers "read_*" ; cg:authorizationLevel cg:Public .
ex:agent0 cg:hasCapability ex:any .
"""


def megabytes(measure):
    """From Linux's /proc: "VmRSS" is what the process holds now, and "VmHWM" the most so far."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) // 1024 for line in lines if line.startswith(measure))


def peak_of_loading(path, use_stamp):
    Gate(load_policy(path, use_stamp=use_stamp)).authorize("agent0", "tool0", 1)
    return megabytes("VmHWM")


def growth(path, requests):
    """A new agent, an undeclared name and a new name under a wildcard, by turns."""
    gate = Gate.load(path)
    marks = {requests // 100, requests // 10, requests}
    held = []
    for n in range(1, requests + 1):
        gate.authorize(
            f"new{n}" if n % 3 == 0 else "agent0", f"{'read' if n % 3 == 1 else 'x'}_{n}"
        )
        if n in marks:
            held.append([f"{n:,}", megabytes("VmRSS")])
    return held


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main(sizes=SIZES, requests=REQUESTS):
    from benchmarks.gates import turtle  # Here, so that the peers are not in the children's memory.

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "policy.ttl")
        rows = []
        for size in sizes:
            path.write_text(turtle(Workload(size)))
            peaks = (in_new_process(peak_of_loading, path, stamp) for stamp in (False, True))
            rows.append([f"{size:,}", *peaks])
        print_table("Peak memory: MB", ["Agents", "First load", "Validated before"], rows)
        path.write_text(turtle(Workload(1_000)) + WILDCARD)
        print_table("Ever-new names", ["Requests", "MB"], in_new_process(growth, path, requests))


if __name__ == "__main__":
    main()
