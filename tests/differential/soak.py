"""The differential tests at length, on every core: `python -m tests.differential.soak --help`."""

import argparse
import gc
import os
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

from tests.differential.compare import trials
from tests.differential.interleaving import Disagreement, editions, interleave
from tests.ledger.support import is_postgres, run_sql
from tests.support.postgres import Postgres, programs

PER_POLICY = 5000
CLOSELY_EVERY = 97
"""So many decisions to one whose words and approvers are compared too."""
LEDGER_EVERY = 9
"""So many seeds to one that also plays on a ledger. It is odd, so the databases take turns."""
LEDGER_STEPS = 400
VERDICTS = ("allow", "escalate", "deny")


def on_policy(seed, count, folder):
    """What was compared, and the first disagreement: after it, the two may spend differently."""
    counts = Counter(policies=1)
    for index, trial in enumerate(trials(seed, count, folder, CLOSELY_EVERY)):
        counts[trial.gate.verdict] += 1
        if trial.gate.approvers is not None and trial.gate.verdict == "escalate":
            counts["escalations with approvers compared"] += 1
        if trial.gate != trial.oracle:
            sides = f"  gate:   {trial.gate}\n  oracle: {trial.oracle}"
            return counts, [f"seed {seed}, request {index}: {trial.request!r}\n{sides}"]
    return counts, []


def on_ledger(seed, folder, location):
    database = "PostgreSQL" if is_postgres(location) else "SQLite"
    try:
        seen = interleave(seed, LEDGER_STEPS, editions(range(seed, seed + 3), folder), location)
    except Disagreement as disagreement:
        return Counter(), [f"seed {seed}, on {database}:\n{disagreement}"]
    overtaken = seen.pop("overtaken", 0)
    admits = sum(number for outcome, number in seen.items() if outcome.startswith("admit"))
    counts = {f"admits on {database}": admits, "admits overtaken": overtaken}
    return Counter({**counts, "other commands": seen.total() - admits}), []


def on_seed(server, deadline, seed, count):
    """An error counts as a disagreement, and does not end the run."""
    try:
        return _on_both(server, seed, count) if monotonic() < deadline else (Counter(), [])
    except Exception:  # noqa: BLE001
        return Counter(), [f"seed {seed}:\n{traceback.format_exc()}"]


def _on_both(server, seed, count):
    with TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"] = name  # Throwaway policies leave no stamps behind.
        counts, faults = on_policy(seed, count, folder := Path(name))
        if seed % LEDGER_EVERY:
            return counts, faults
        if server is None or seed % 2 == 0:
            more, others = on_ledger(seed, folder, str(folder / "ledger.db"))
        else:
            run_sql(server, f"CREATE SCHEMA soak{seed}")
            more, others = on_ledger(seed, folder, f"{server}?options=-csearch_path%3Dsoak{seed}")
            run_sql(server, f"DROP SCHEMA soak{seed} CASCADE")
    return counts + more, faults + others


def soak(decisions, first_seed, work, each=map):
    """Prints progress and each disagreement. Returns how many there were."""
    sizes = [min(PER_POLICY, left) for left in range(decisions, 0, -PER_POLICY)]
    counts, disagreements = Counter(), 0
    for more, faults in each(work, range(first_seed, first_seed + len(sizes)), sizes):
        counts += more
        disagreements += len(faults)
        for fault in faults:
            print(fault, flush=True)
        if more and counts["policies"] % 100 == 0:
            print(f"{sum(counts[it] for it in VERDICTS):,} of {decisions:,}", file=sys.stderr)
    verdicts = {verdict: counts.pop(verdict, 0) for verdict in VERDICTS}
    print(
        f"{sum(verdicts.values()):,} decisions ({_listed(verdicts)}), {_listed(counts)}: "
        f"{disagreements} disagreements"
    )
    return disagreements


def _listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def main():
    parser = argparse.ArgumentParser(description="Compare the gate with a second implementation.")
    parser.add_argument("decisions", type=int, nargs="?", default=10_000_000)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first policy")
    parser.add_argument("--minutes", type=float, default="inf", help="begin no policy after this")
    parser.add_argument("--jobs", type=int, help="how many processes; by default, one a core")
    options = parser.parse_args()
    if programs() is None:
        print("PostgreSQL is not installed, so only SQLite is tried.", file=sys.stderr)
    with (
        Postgres() if programs() else nullcontext() as server,
        ProcessPoolExecutor(
            options.jobs, get_context("spawn"), gc.set_threshold, (50_000,)
        ) as pool,
    ):
        work = partial(on_seed, server and server.url(), monotonic() + 60 * options.minutes)
        return 1 if soak(options.decisions, options.seed, work, pool.map) else 0


if __name__ == "__main__":
    sys.exit(main())
