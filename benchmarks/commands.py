"""One whole run of the command line, beside the start of Python, and beside OPA.

The target: 4 times `python -c pass`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import gates
from benchmarks.timing import print_table, summary, time_each
from benchmarks.workloads import Workload

AGENTS = 100
RUNS = 40
PYTHON = "python -c pass"
SCRIPT = "import re\nfrom capgate_kg.cli import program\nprogram()\n"  # As pip writes it.


def installed(folder):
    """The command as a user has it, and an environment in which bytecode and stamps are kept."""
    (script := folder / "capgate-kg").write_text(SCRIPT)
    env = {key: value for key, value in os.environ.items() if "CLAUDE" not in key}
    env.update(PYTHONPYCACHEPREFIX=f"{folder}/bytecode", PYTHONDONTWRITEBYTECODE="")
    return [sys.executable, script], env | {"XDG_CACHE_HOME": f"{folder}/cache"}


def commands(folder):
    """Each takes a call, and gives allow or not. The baseline decides nothing."""
    workload = Workload(AGENTS)
    (folder / "policy.ttl").write_text(gates.turtle(workload))

    program, env = installed(folder)

    def output_of(command, text=""):
        return subprocess.run(command, input=text, capture_output=True, text=True, env=env).stdout

    def authorize(call):
        command = [*program, "authorize", "-p", folder / "policy.ttl"]
        command += ["--agent", call.agent, "--capability", call.capability]
        return (
            json.loads(output_of([*command, "--amount", str(call.amount)]))["decision"] == "allow"
        )

    def opa(call):
        command = ["opa", "eval", "-d", folder / "opa", "-I", "-f", "raw", "data.gate.allow"]
        return json.loads(output_of(command, json.dumps(call._asdict())))

    found = {
        PYTHON: lambda _: output_of([sys.executable, "-c", "pass"]),
        "capgate-kg authorize": authorize,
    }
    if shutil.which("opa"):
        gates.write_opa_bundle(workload, folder / "opa")
        found["opa eval"] = opa
    return found, workload.calls(RUNS + 1)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        functions, calls = commands(Path(scratch))
        times = {name: [] for name in functions}
        for call in calls:
            answers = set()
            for name, function in functions.items():
                (taken,), (answer,) = time_each(function, [call])
                times[name].append(taken / 1000)
                answers |= set() if name == PYTHON else {answer}
            if len(answers) > 1:
                sys.exit(f"no agreement on {call}")
    # The first run validates the policy and compiles the code.
    results = {name: summary(taken[1:]) for name, taken in times.items()}
    rows = [[name, each, f"{each.p50 / results[PYTHON].p50:.2f}"] for name, each in results.items()]
    print_table(
        f"One run, {AGENTS} agents", ["Command", "ms, p50 (p99)", "Against the first"], rows
    )


if __name__ == "__main__":
    main()
