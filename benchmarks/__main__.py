"""Run every benchmark, or those named: `python -m benchmarks [PART ...]`."""

import os
import platform
import subprocess
import sys
import tempfile
from importlib.metadata import version

PARTS = (
    "decisions",
    "loading",
    "scale",
    "graph",
    "memory",
    "review",
    "commands",
    "hook",
    "coding_day",
    "learning",
    "ledger",
    "growth",
    "replicas",
    "sessions",
    "proxy",
    "gateway",
    "service",
    "opa",
)


def main(parts):
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"no benchmark is called {unknown.pop()}: choose from {', '.join(PARTS)}")
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("pyoxigraph", "cedarpy", "pycasbin")
    )
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(packages, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        # The user's stamps and ledger play no part. Bytecode is kept, as in an install.
        env = {name: value for name, value in os.environ.items() if "CAPGATE_" not in name}
        env |= {"XDG_CACHE_HOME": scratch, "XDG_DATA_HOME": scratch}
        env |= {"PYTHONPYCACHEPREFIX": f"{scratch}/bytecode", "PYTHONDONTWRITEBYTECODE": ""}
        for part in parts:
            print(f"\n## {part}", flush=True)
            if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], env=env).returncode:
                sys.exit(f"the {part} benchmark failed")


main(sys.argv[1:] or PARTS)
