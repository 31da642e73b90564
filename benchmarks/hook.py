"""Time the hook against `python -c pass`, and the HTTP hook against `opa eval`.

python -m benchmarks.hook [RUNS]

The targets: 5 times for a local hook, 3 times with --server, and a fifth of `opa eval` over HTTP.
"""

import json
import resource
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.commands import PYTHON, installed
from benchmarks.opa import post, start
from benchmarks.timing import print_table
from capgate_kg.ledger import Ledger, tokens

POLICY = Path(__file__).parents[1] / "data" / "coding-agent"
OPA = "opa eval"
CALLS = {
    "Read": ("Read", {"file_path": "app.py"}, "allow"),
    "git status": ("Bash", {"command": "git status"}, "allow"),
    "git push": ("Bash", {"command": "git push"}, "ask"),
}
REGO = 'package gate\nallow if input.tool_name == "Read"\n'
NUMBERS = count()


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(function):
    wall, cpu = perf_counter(), cpu_seconds()
    function()
    return perf_counter() - wall, cpu_seconds() - cpu


def judged(send, project, tool, args, wanted):
    event = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": args}
    event |= {"cwd": project, "permission_mode": "default", "session_id": "benchmark"}
    answer = send({**event, "tool_use_id": str(next(NUMBERS))}).get("hookSpecificOutput", {})
    if answer.get("permissionDecision", "allow") != wanted:
        sys.exit(f"{args} gave {answer}")


def contenders(stack, folder):
    program, env = installed(folder)
    (project := folder / "project").mkdir()
    (folder / "gate.rego").write_text(REGO)
    with Ledger(str(folder / "service.db")) as ledger:
        token, _ = tokens.create(ledger, "agent", "coding-agent", None, "owner", machine="laptop")
    serve = [sys.executable, "-m", "capgate_kg", "serve", "-p", POLICY, "--port", "{port}"]
    link = start(stack, [*serve, "--ledger", folder / "service.db"])
    env["CAPGATE_TOKEN"] = token

    def run(command, event=None):
        text = json.dumps(event)
        done = subprocess.run(command, input=text, text=True, capture_output=True, env=env)
        if done.returncode:
            sys.exit(done.stderr)
        return json.loads(done.stdout or "{}")

    def by_http(event):
        link.close()  # Minutes can pass between two calls, so each one connects.
        return post(link, "/hooks/claude-code", event, {"Authorization": f"Bearer {token}"})

    hook = [*program, "hook", "--host", "claude", "--agent", "coding-agent"]
    local = ["-p", POLICY, "--ledger", folder / "local.db", "--approver", "owner"]
    ways = {
        "hook": partial(run, [*hook, *local]),
        "hook --server": partial(run, [*hook, "--server", f"http://127.0.0.1:{link.port}"]),
        "HTTP hook": by_http,
    }
    found = {PYTHON: partial(run, [sys.executable, "-c", "pass"])}
    if shutil.which("opa"):
        opa = ["opa", "eval", "--stdin-input", "--data", folder / "gate.rego", "data.gate.allow"]
        found[OPA] = partial(run, opa, {"tool_name": "Read"})
    for way, send in ways.items():
        for name, call in CALLS.items():
            found[f"{way}, {name}"] = partial(judged, send, str(project), *call)
    return found


def main(runs):
    with TemporaryDirectory() as folder, ExitStack() as stack:
        functions = contenders(stack, Path(folder))
        # The first round compiles the code and validates the policy.
        rounds = [{n: timed(f) for n, f in functions.items()} for _ in range(runs + 1)][1:]
    walls, cpus = ({n: median(each[n][at] for each in rounds) for n in functions} for at in (0, 1))

    def row(name):
        base = OPA if name.startswith("HTTP") and OPA in walls else PYTHON
        cpu = f"{cpus[name] / cpus[base]:.1f}" if cpus[name] else ""
        return name, f"{walls[name] * 1000:.1f}", base, f"{walls[name] / walls[base]:.2f}", cpu

    print_table("One call", ["Run", "ms", "Against", "Times", "In CPU time"], map(row, functions))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 30)
