"""How often each agent of data/coding-agent asks, over a day of Claude Code's calls.

python -m benchmarks.coding_day [DAY.jsonl]

A line of the day has `tool_name`, `tool_input` and `want`, for a project at /srv/project.
The day beside this file, which is the default, is model-written and model-labelled.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from capgate_kg import Gate
from capgate_kg.adapters.hook.events import read_event
from capgate_kg.adapters.hook.facts import facts_of
from capgate_kg.adapters.hook.targets import Workplace
from capgate_kg.gate.own_files import own_files

POLICY = Path(__file__).parents[1] / "data" / "coding-agent"
DAY = Path(__file__).with_suffix(".jsonl")
FILES = (".env", ".env.example", ".git/HEAD", "README.md", "src/billing/models.py", "web/src/a.ts")
WAYS = (("coding-agent", True), ("developer-agent", False), ("developer-agent", True))


def make_project(folder: Path) -> Path:
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / ".gitignore").write_text(".env\n")
    return folder


def judge(gate, agent, project, tool, args, earlier=()):
    """The decision, with the facts that the hook would give."""
    fields = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": args}
    event = read_event(json.dumps({**fields, "cwd": str(project)}).encode(), {})

    def may_read(path, facts):
        return bool(gate.authorize(agent, "Read", args={"file_path": path}, facts=facts))

    facts = facts_of(event, Workplace(str(project), own_files([str(POLICY)], None)), may_read)
    return gate.authorize(agent, tool, args=args, facts=facts, history={"calls": list(earlier)})


def replay(gate, agent, day: Path, project: Path, *, one_session: bool):
    """Each call with its verdict. The owner says yes to whatever is asked."""
    earlier, results = [], []
    for line in day.read_text().replace("/srv/project", str(project)).splitlines():
        call = json.loads(line)
        tool, args = call["tool_name"], call["tool_input"]
        verdict = judge(gate, agent, project, tool, args, earlier).verdict
        results.append((call, verdict))
        if one_session and verdict != "deny":
            earlier.append({"capability": tool, "args": args})
    return results


def main(day: Path) -> None:
    gate = Gate.load(POLICY)
    with TemporaryDirectory() as folder:
        project = make_project(Path(folder).resolve())
        for agent, one_session in WAYS:
            results = replay(gate, agent, day, project, one_session=one_session)
            asked = sum(verdict == "escalate" for _, verdict in results)
            wrong = sum(verdict == "allow" != call["want"] for call, verdict in results)
            print(
                f"{agent:16} {'one session' if one_session else 'clean sessions':15}"
                f" asks {asked} of {len(results)} ({asked / len(results):.0%}), wrong: {wrong}"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else os.environ.get("CODING_DAY") or DAY))
