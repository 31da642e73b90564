"""Commands that give verdicts. `authorize` and `admit` are in `plain`."""

import sys
from codecs import BOM_UTF8
from io import BytesIO
from pathlib import Path
from typing import Annotated, Any

import typer

from capgate_kg.admission.records import Plan
from capgate_kg.cli import options
from capgate_kg.cli.asking import request_fields
from capgate_kg.cli.exits import EXIT_CODES
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import print_json, print_table, say, wants_json
from capgate_kg.decision.request import MAX_REQUEST_BYTES, parse_fields
from capgate_kg.errors import RequestError
from capgate_kg.syntax.json_lines import numbered_lines


def plan(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE", help="Requests, as JSON Lines or a JSON list. - is stdin."),
    ],
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="NAME", help="For steps that name none.")
    ] = None,
    session: options.Session = None,
    history: options.History = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Judge steps together before any runs, each as if those before it had run. Writes nothing.

    Exits with the worst step: 0 for allow, 3 for escalate and 4 for deny.
    """
    steps = _steps(_read(file))
    if agent is not None:
        steps = [{"agent": agent, **step} if isinstance(step, dict) else step for step in steps]
    with load_gate(policy, ledger, agent_path, data=data) as gate:
        report = gate.plan(steps, **request_fields(session=session, history=history))
    if wants_json(format):
        print_json(report)
    else:
        _show(report)
    raise typer.Exit(EXIT_CODES[report["decision"]])


def _read(file: str) -> bytes:
    with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
        data = stream.read(MAX_REQUEST_BYTES + 1)
    if len(data) > MAX_REQUEST_BYTES:
        raise RequestError(f"a plan may have at most {MAX_REQUEST_BYTES >> 20} MiB")
    return data


def _steps(data: bytes) -> list[Any]:
    if data.removeprefix(BOM_UTF8).lstrip().startswith(b"["):
        return list(parse_fields(data))
    steps = []
    for number, line in numbered_lines(BytesIO(data), MAX_REQUEST_BYTES):
        try:
            steps.append(parse_fields(line))
        except RequestError as error:
            hint = "a plan has one request on each line, or is one JSON list"
            raise RequestError(f"line {number}: {error}; {hint}") from None
    return steps


def _show(report: Plan) -> None:
    print_table(
        (n, s["decision"], f"{s['agent']} calls {s['capability']}", "; ".join(s["reasons"]))
        for n, s in enumerate(report["steps"], 1)
    )
    say(f"Overall: {report['decision']}")
    if any(step["decision"] == "escalate" for step in report["steps"]):
        names = ", ".join(f"{one['name']} ({one['level']})" for one in report["approvers"])
        say(f"Can approve all that escalates: {names or 'no one human'}")
