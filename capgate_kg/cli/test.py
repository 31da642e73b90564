"""`capgate-kg test`."""

from typing import Annotated, Any

import typer

from capgate_kg.cli import ERROR, options
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import counted, print_json, say, wants_json
from capgate_kg.gate.cases import Result, run_cases

app = typer.Typer()


@app.command("test")
def run(
    cases: Annotated[list[str], typer.Argument(metavar="CASES", help="JSON Lines files.")],
    policy: options.Policy = None,
    agent_path: options.AgentPath = None,
    format: options.Format = None,
) -> None:
    """Run a policy's cases, each against budgets of which nothing is spent.

    Exits 0 if every case passes, and 1 otherwise.
    """
    gate = load_gate(policy, agent_path=agent_path)
    as_json = wants_json(format)
    passed, failures = 0, []
    for result in (result for path in cases for result in run_cases(gate, path)):
        if result.failure is None:
            passed += 1
        else:
            failures.append(_failure(result))
    if as_json:
        print_json({"passed": passed, "failed": len(failures), "failures": failures})
    else:
        for failure in failures:
            note = f" ({failure['note']})" if failure["note"] else ""
            say(f"{failure['file']}:{failure['line']}: {failure['message']}{note}")
            for reason in failure["reasons"]:
                say(f"  {reason}")
        say(f"{passed:,} of {counted(passed + len(failures), 'case')} passed")
    raise typer.Exit(ERROR if failures else 0)


def _failure(result: Result) -> dict[str, Any]:
    decision = result.decision
    return {
        "file": result.file,
        "line": result.line,
        "message": result.failure,
        "note": None if result.case is None else result.case.note,
        "decision": None if decision is None else decision.verdict,
        "reasons": [] if decision is None else decision.reasons,
    }
