"""Commands that check a policy as it is written."""

import sys
from typing import Annotated, Any, Literal

import typer

from capgate_kg.cli import options
from capgate_kg.cli.exits import ERROR
from capgate_kg.cli.loading import data_sources, load_gate, policy_sources
from capgate_kg.cli.output import counted, print_json, say, wants_json, warn
from capgate_kg.cli.progress import progress_bar
from capgate_kg.errors import PolicyError, Problem
from capgate_kg.gate import Gate
from capgate_kg.gate.cases import Result, run_cases
from capgate_kg.gate.sources import fetch, fetch_data
from capgate_kg.policy import load_policy, shacl_report
from capgate_kg.questions.lint import Lint


def validate(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="The same as -p PATH.")
    ] = None,
    policy: options.Policy = None,
    data: options.Data = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    format: Annotated[
        Literal["text", "json", "shacl"] | None,
        typer.Option(
            "--format",
            help="shacl is the standard report, in Turtle. Default: text on a terminal, JSON "
            "otherwise.",
        ),
    ] = None,
) -> None:
    """Report every problem in a policy, and warn of rules that look like mistakes.

    Exits 0 if the policy loads, and 1 if it does not.
    """
    sources = policy_sources([*(policy or ()), *(paths or ())])
    if format == "shacl":
        passed = _print_shacl(sources, data_sources(data), strict)
    else:
        passed = _print_findings(sources, data_sources(data), strict, wants_json(format))
    raise typer.Exit(0 if passed else ERROR)


def _print_findings(sources: list[str], data: list[str], strict: bool, as_json: bool) -> bool:
    try:
        gate = Gate(load_policy(*fetch(sources), data=fetch_data(data), use_stamp=False))
    except PolicyError as error:
        digest, problems, warnings = None, error.problems, []
    else:
        digest, problems, warnings = gate.policy.digest, (), _lint(gate)

    if as_json:
        print_json(
            {
                "valid": not problems,
                "problems": [problem._asdict() for problem in problems],
                "warnings": [warning._asdict() for warning in warnings],
                "policy": digest,
            }
        )
    else:
        for problem in problems:
            say(f"error: {problem}")
        for warning in warnings:
            say(_warning_line(warning))
        if problems:
            say(f"not valid: {counted(len(problems), 'problem')}")
        else:
            caveat = f", with {counted(len(warnings), 'warning')}" if warnings else ""
            say(f"valid{caveat}: {digest}")
    return not problems and not (strict and warnings)


def _print_shacl(sources: list[str], data: list[str], strict: bool) -> bool:
    documents, known = fetch(sources), fetch_data(data)
    conforms, report = shacl_report(*documents, data=known)
    sys.stdout.buffer.write(report.encode())  # Turtle is UTF-8, whatever the terminal's encoding.
    warnings = _lint(Gate(load_policy(*documents, data=known))) if conforms and strict else []
    for warning in warnings:
        warn(_warning_line(warning))
    return conforms and not warnings


def _lint(gate: Gate) -> list[Lint]:
    with progress_bar("Looking for mistakes") as progress:
        return gate.lint(progress=progress)


def _warning_line(warning: Lint) -> str:
    code, message, node, hint = warning
    return f"warning: {Problem(message, node=node, hint=hint)} [{code}]"


def test(
    cases: Annotated[list[str], typer.Argument(metavar="CASES", help="JSON Lines files.")],
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    format: options.Format = None,
) -> None:
    """Run a policy's cases, each against budgets of which nothing is spent.

    Exits 0 if every case passes, and 1 otherwise.
    """
    gate = load_gate(policy, agent_path=agent_path, data=data)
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
