"""The differential test at length: `python -m tests.differential.soak [DECISIONS] [--seed N]`."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.differential.compare import trials

PER_POLICY = 500


def soak(decisions, first_seed, folder):
    """Prints progress and the first disagreement on each policy. Returns how many there were."""
    verdicts = Counter()
    disagreements = 0
    seed = first_seed
    while verdicts.total() < decisions:
        count = min(PER_POLICY, decisions - verdicts.total())
        for index, trial in enumerate(trials(seed, count, folder)):
            verdicts[trial.gate.verdict] += 1
            if trial.gate != trial.oracle:
                disagreements += 1
                print(f"seed {seed}, request {index}: {trial.request!r}")
                print(f"  gate:   {trial.gate}\n  oracle: {trial.oracle}", flush=True)
                break  # From here on, the two may have spent differently.
        seed += 1
        if (seed - first_seed) % 20 == 0:
            print(f"{verdicts.total():,} of {decisions:,}", file=sys.stderr)
    mix = ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(verdicts.items()))
    print(
        f"{verdicts.total():,} decisions on {seed - first_seed:,} policies ({mix}): "
        f"{disagreements} disagreements"
    )
    return disagreements


def main():
    parser = argparse.ArgumentParser(description="Compare the gate with a second implementation.")
    parser.add_argument("decisions", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first policy")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder  # Throwaway policies leave no stamps behind.
        return 1 if soak(options.decisions, options.seed, Path(folder)) else 0


if __name__ == "__main__":
    sys.exit(main())
