"""Reads survivors.txt."""

from collections import Counter, defaultdict
from pathlib import Path

REASONS = ("same", "words", "speed", "stricter")


def listed_survivors():
    """How often each mutant is listed, by its file below capgate_kg."""
    listed, file, reason = defaultdict(Counter), None, None
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            file, reason = line.strip("[]"), None
        elif line.startswith("  "):
            if reason not in REASONS:
                raise ValueError(f"survivors.txt gives no reason for {line.strip()}")
            listed[file][line.strip()] += 1
        elif line and not line.startswith("#"):
            reason = line.partition(":")[0]
    return listed
