"""Mutation testing: `python -m tests.mutation [--changed] [PART_OF_A_MODULE_NAME ...]`.

With `--changed`, the last run's results stand for each function and each test that is as it was.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.mutation.targets import chosen
from tests.support import ROOT


def main(arguments):
    """Works on a copy, so that the checkout may change meanwhile."""
    parts = [each for each in arguments if each != "--changed"]
    with tempfile.TemporaryDirectory() as copy:
        for folder in ("capgate_kg", "ontology", "shapes", "data", "tests", "benchmarks"):
            shutil.copytree(ROOT / folder, Path(copy, folder))
        shutil.copy(ROOT / "pyproject.toml", copy)
        prefixes = {prefix for each in chosen(parts) for prefix in each.tests}
        if not prefixes:
            return f"no module in targets.py has {' or '.join(parts)} in its name"
        starts = {prefix.partition(".py")[0] for prefix in prefixes}
        files = {path for each in starts for path in Path(copy).glob(f"tests/{each}*.py")}
        command = [sys.executable, "-m", "pytest", "-qq", "-s", "--assert=plain", *sorted(files)]
        command += ["-p", "tests.mutation.plugin", "-W", "ignore::pytest.PytestConfigWarning"]
        command += ["-p", "no:threadexception", "-p", "no:unraisableexception"]
        command += ["-o", f"cache_dir={ROOT / '.pytest_cache'}"]
        command += [f"--mutate={part}" for part in parts]
        command += ["--changed"] if "--changed" in arguments else []
        environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "0"}
        environment["PYTHONPATH"] = os.pathsep.join([copy, os.environ.get("PYTHONPATH", copy)])
        return subprocess.run(command, cwd=copy, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
