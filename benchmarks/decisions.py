"""The time of one decision, beside cedarpy and pycasbin."""

import argparse
import gc
import tempfile
from pathlib import Path

from benchmarks import gates
from benchmarks.timing import print_table, take_turns
from benchmarks.workloads import Workload

SIZES = (100, 1_000, 10_000, 100_000)
CALLS = 10_000
ROUNDS = 3
TURN = 1_000
FIRST_CALLS = 1_000
COLD_CALLS = 100


def contenders(workload, folder):
    (folder / "policy.ttl").write_text(gates.turtle(workload))
    (folder / "entities.json").write_text(gates.cedar_entities(workload))
    found = {
        "capgate-kg": gates.capgate(folder / "policy.ttl"),
        "cedarpy": gates.cedar(workload, folder / "entities.json"),
    }
    if not workload.conditions:
        found["pycasbin"] = gates.fast_casbin(workload)
    gc.freeze()  # One gate's objects must not lengthen another's collections.
    return found


def seen_before(workload, functions):
    calls = workload.calls(CALLS)
    take_turns(functions, [calls])  # Checks that all agree, and shows each gate every pair.
    rounds = [workload.again(calls) for _ in range(ROUNDS)]
    turns = [each[at : at + TURN] for each in rounds for at in range(0, CALLS, TURN)]
    return take_turns(functions, turns)


def first_seen(workload, functions):
    """The times of a new gate's first calls, of further new agents, and of their next pairs."""
    newcomers, later = workload.first_calls(FIRST_CALLS)
    pair = {name: functions[name] for name in ("capgate-kg", "cedarpy")}

    def timed(calls):
        turns = [calls[at : at + COLD_CALLS] for at in range(0, len(calls), COLD_CALLS)]
        return take_turns(pair, turns) if calls else None

    return timed(newcomers[:COLD_CALLS]), timed(newcomers[COLD_CALLS:]), timed(later)


def main(sizes=SIZES, plot=None):
    cold, new, known, again = {}, {}, {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for size in sizes:
            workload = Workload(size)
            functions = contenders(workload, Path(scratch))
            cold[size], new[size], known[size] = first_seen(workload, functions)
            again[size] = seen_before(workload, functions)
        workload = Workload(1_000, conditions=True)
        checked = seen_before(workload, contenders(workload, Path(scratch)))
        workload = Workload(1_000, own_resource=True)
        _, unlike, _ = first_seen(workload, contenders(workload, Path(scratch)))
    gc.unfreeze()
    new = {size: times for size, times in new.items() if times}
    for title, results in (
        ("A pair seen before", again),
        ("The same, with three argument conditions", {1_000: checked}),
        ("A new pair, for an agent seen before", known),
        ("A new agent", new),
        ("A new agent with a resource of its own", {1_000: unlike}),
        (f"A new gate's first {COLD_CALLS} decisions, each by a new agent", cold),
    ):
        if results:
            show(title, results)
    if plot:
        from benchmarks.plot import draw

        draw(again, known, new, plot)


def show(title, results):
    names = list(next(iter(results.values())))
    rows = [[f"{size:,}", *times.values(), lead(times)] for size, times in results.items()]
    print_table(f"{title}: µs, p50 (p99)", ["Agents", *names, "Against the faster peer"], rows)


def lead(times):
    ours, *peers = (each.p50 for each in times.values())
    ratio = min(peers) / ours
    return f"{ratio:.1f} times faster" if ratio >= 1 else f"{1 / ratio:.1f} times slower"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="numbers of agents")
    parser.add_argument("--plot", help="write the picture to this file")
    main(**vars(parser.parse_args()))
