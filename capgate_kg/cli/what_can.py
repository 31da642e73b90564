"""`capgate-kg what-can`."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import typer

from capgate_kg.cli import UsageError, options
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import print_json, print_table, say, wants_json
from capgate_kg.cli.principals import check_principal
from capgate_kg.questions.briefing import MIN_LENGTH

app = typer.Typer()


@app.command()
def what_can(
    policy: options.Policy = None,
    agent_path: options.AgentPath = None,
    agent: options.Agent = None,
    at: options.At = None,
    format: Annotated[
        Literal["text", "json", "markdown"] | None,
        typer.Option(
            "--format",
            help="markdown is for a system prompt. Default: text on a terminal, JSON otherwise.",
        ),
    ] = None,
    max_length: Annotated[
        int, typer.Option("--max-length", min=MIN_LENGTH, help="The most characters of Markdown.")
    ] = 8000,
) -> None:
    """List what a principal can do, and the rules that bind it. Names no other agent."""
    gate = load_gate(policy, agent_path=agent_path)
    if agent is None:
        agent, *others = gate.authority.principal_names()
        if others:
            raise UsageError("give --agent NAME: the policy has several principals")
    check_principal(gate, agent)
    if format == "markdown":
        sys.stdout.write(gate.what_can_markdown(agent, at, max_length=max_length))
    elif wants_json(format):
        print_json(gate.what_can(agent, at))
    else:
        _print_text(gate.what_can(agent, at))


def _print_text(answer: Mapping[str, Any]) -> None:
    notes = [answer["kind"], f"level {answer['level']}"]
    notes += [f"valid {answer['valid']}"] if answer["valid"] else []
    notes += [f"acting for {name}" for name in answer["acts_for"]]
    say(f"{answer['agent']}: {', '.join(notes)}")
    rows = []
    for entry in answer["capabilities"]:
        roles = f" through {', '.join(entry['roles'])}" if entry["roles"] else ""
        details = [
            f"{entry['capability']}{roles}",
            *(f"lacks {need}" for need in entry["needs"]),
            *entry["terms"],
            *(f"subject to {title}" for title in entry["restricted_by"]),
            *entry["delegation"],
        ]
        rows += _rows(entry["status"], entry["names"], details)
    for label, key in (("ask a human", "guardrails"), ("forbidden", "prohibitions")):
        for rule in answer[key]:
            rows += _rows(label, rule["names"], [f"{rule['name']}: {rule['when']}"])
    print_table(rows, indent=2)
    if not answer["capabilities"]:
        say("It holds no capability, so every call is denied.")


def _rows(label: str, names: list[str], details: list[str]) -> list[tuple[str, str, str]]:
    first, *rest = details
    return [(label, ", ".join(names), first), *(("", "", f"  {line}") for line in rest)]
