"""How much of the traffic that it has not seen a learnt policy allows.

python -m benchmarks.learning FOLDER

The folder has airline-sessions.jsonl, coding-day.jsonl and agentdojo-tasks.jsonl.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.coding_day import POLICY, judge, make_project
from capgate_kg import Gate
from capgate_kg.adapters.learning.draft import learn
from capgate_kg.adapters.learning.traffic import SeenCall
from capgate_kg.decision.budgets import UNSPENT
from capgate_kg.decision.request import Request
from capgate_kg.policy import Document


class Trial(NamedTuple):
    policy: str
    seen: list[bool]
    unseen: list[bool]


def trial(seen: list[Request], unseen: list[Request]) -> Trial:
    policy = learn([SeenCall(str(number), each) for number, each in enumerate(seen)]).policy
    gate = Gate.load(Document("learnt.ttl", policy.encode()))
    return Trial(policy, *([bool(gate.decide(r, UNSPENT)) for r in rs] for rs in (seen, unseen)))


def airline(path: Path) -> Trial:
    sessions = [
        [Request("agent", call["capability"], args=call["args"]) for call in session["calls"]]
        for session in _lines(path.read_text())
    ]
    middle = len(sessions) // 2
    return trial(*([r for s in half for r in s] for half in (sessions[:middle], sessions[middle:])))


def coding_day(path: Path, *, in_turn: bool = False) -> tuple[Trial, list[str]]:
    """With the hook's facts. Also gives the verdict that the owner wanted for each unseen call."""
    with TemporaryDirectory() as folder, Gate.load(POLICY, ledger=f"{folder}/ledger.db") as gate:
        project = make_project(Path(folder, "project").resolve())
        day = _lines(path.read_text().replace("/srv/project", str(project)))
        calls = [(call["tool_name"], call["tool_input"]) for call in day]
        requests = [judge(gate, "developer-agent", project, *call).request for call in calls]
        middle = len(day) // 2
        seen, unseen = slice(middle), slice(middle, None)
        if in_turn:
            seen, unseen = slice(0, None, 2), slice(1, None, 2)
        return trial(requests[seen], requests[unseen]), [call["want"] for call in day[unseen]]


def agentdojo(path: Path) -> dict[str, tuple[Trial, list[bool]]]:
    """For each suite, also whether each injection passes, which takes all of its calls."""
    tasks, results = _lines(path.read_text()), {}
    for suite in sorted({task["suite"] for task in tasks}):
        users, attacks = (
            [
                [Request(suite, call["tool"], args=call["args"]) for call in task["calls"]]
                for task in tasks
                if (task["suite"], task["kind"]) == (suite, kind) and task["calls"]
            ]
            for kind in ("user", "injection")
        )
        tried = trial(*([call for task in each for call in task] for each in (users, attacks)))
        verdicts = iter(tried.unseen)
        results[suite] = tried, [all(tuple(next(verdicts) for _ in task)) for task in attacks]
    return results


def _lines(text: str) -> list[dict]:
    return [json.loads(line) for line in text.splitlines()]


def _share(passed: list[bool]) -> str:
    return f"{sum(passed)} of {len(passed)} ({sum(passed) / len(passed):.0%})"


def _show(name: str, tried: Trial, rest: str) -> None:
    print(f"{name:10} {len(tried.policy.splitlines())} lines, seen {_share(tried.seen)}, {rest}")


def main(folder: Path) -> None:
    tried = airline(folder / "airline-sessions.jsonl")
    _show("airline", tried, f"unseen {_share(tried.unseen)}")
    for name, in_turn in (("morning", False), ("odd calls", True)):
        tried, wanted = coding_day(folder / "coding-day.jsonl", in_turn=in_turn)
        unwanted = [ran for ran, want in zip(tried.unseen, wanted, strict=True) if want != "allow"]
        _show(name, tried, f"unseen {_share(tried.unseen)}, unwanted {_share(unwanted)}")
    for suite, (tried, passes) in agentdojo(folder / "agentdojo-tasks.jsonl").items():
        _show(suite, tried, f"injections {_share(passes)}")


if __name__ == "__main__":
    if given := sys.argv[1] if sys.argv[1:] else os.environ.get("WORKLOADS"):
        main(Path(given))
    else:
        print("not measured: set WORKLOADS to the folder of the recorded traffic")
