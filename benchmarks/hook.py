"""Time a run of the Claude Code hook against `python -c "import typer"`. The target is 2x at most.

python -m benchmarks.hook [RUNS]
"""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

POLICY = Path(__file__).parents[1] / "data" / "coding-agent"
BASELINE = "import typer"
CALLS = {
    "hook, allow": ("Read", {"file_path": "/srv/project/app.py"}),
    "hook, ask": ("Bash", {"command": "pytest"}),
    "hook, deny": ("Read", {"file_path": "/srv/project/.env"}),
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(name: str, env: dict[str, str]) -> tuple[float, float]:
    """Wall and CPU seconds of one run."""
    command, event = [sys.executable, "-c", BASELINE], {}
    if name != BASELINE:
        command = [sys.executable, "-m", "capgate_kg", "hook", "-p", str(POLICY)]
        command += ["--agent", "coding-agent", "--approver", "owner"]
        event = dict(zip(("tool_name", "tool_input"), CALLS[name], strict=True))
        event.update(hook_event_name="PreToolUse", cwd="/srv/project", permission_mode="default")
    wall, cpu = perf_counter(), cpu_seconds()
    done = subprocess.run(command, input=json.dumps(event), text=True, capture_output=True, env=env)
    wall, cpu = perf_counter() - wall, cpu_seconds() - cpu
    if done.stdout:
        answer = json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"]
    else:
        answer = done.stderr or "allow"
    if name != BASELINE and name != f"hook, {answer}":
        sys.exit(f"{name} gave {answer}")
    return wall, cpu


def main(runs: int) -> None:
    names = (BASELINE, *CALLS)
    with TemporaryDirectory() as folder:
        env = {**os.environ, "CAPGATE_LEDGER": f"{folder}/ledger.db", "XDG_CACHE_HOME": folder}
        env.pop("CLAUDE_PROJECT_DIR", None)
        env.update(PYTHONPYCACHEPREFIX=f"{folder}/bytecode", PYTHONDONTWRITEBYTECODE="")
        # The first round compiles the code and validates the policy.
        rounds = [{name: timed(name, env) for name in names} for _ in range(runs + 1)][1:]
    walls, cpus = ({n: median(each[n][at] for each in rounds) for n in names} for at in (0, 1))
    for name in names:
        print(
            f"{name:13} wall {walls[name] * 1000:5.0f} ms ({walls[name] / walls[BASELINE]:.2f}x)"
            f"   CPU {cpus[name] * 1000:5.0f} ms ({cpus[name] / cpus[BASELINE]:.2f}x)"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
