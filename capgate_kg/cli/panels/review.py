"""Commands that ask who can do what."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import typer

from capgate_kg.cli import options
from capgate_kg.cli.asking import request_fields
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import print_json, print_table, say, wants_json, warn
from capgate_kg.cli.principals import check_principal
from capgate_kg.cli.progress import progress_bar
from capgate_kg.graph.sparql import select
from capgate_kg.questions import drawing
from capgate_kg.questions.briefing import MIN_LENGTH, briefing
from capgate_kg.questions.drawing.mermaid import MAX_EDGES, MAX_LENGTH
from capgate_kg.text import did_you_mean, quoted


def who_can(
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    capability: options.Capability = None,
    amount: options.Amount = None,
    unit: options.Unit = None,
    args: options.Args = None,
    facts: options.Facts = None,
    acting_for: options.ActingFor = None,
    at: options.At = None,
    session: options.Session = None,
    history: options.History = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List the principals who are allowed a call, then those for whom it escalates.

    Everybody else is denied it.
    """
    if capability is None:
        raise UsageError("give --capability NAME")
    fields = request_fields(
        amount=amount,
        unit=unit,
        args=args,
        facts=facts,
        acting_for=acting_for,
        at=at,
        session=session,
        history=history,
    )
    gate = load_gate(policy, ledger, agent_path, data=data)
    with progress_bar("Asking each holder") as progress:
        found = gate.who_can(capability, **fields, progress=progress)
    if wants_json(format):
        print_json(found)
    elif found:
        rows = (
            (one["decision"], one["name"], one["kind"], one["level"], "; ".join(one["reasons"]))
            for one in found
        )
        print_table(rows, ("Verdict", "Principal", "Kind", "Level", "Why"))
    elif holders := gate.authority.holders(capability):
        say(f"Everybody is denied this call. For example, {holders[0]}:")
        for reason in gate.authorize(holders[0], capability, **fields).reasons:
            say(f"  {reason}")
    else:
        names = (name.value for _, name in select(gate.policy.store, "covers"))
        hint = did_you_mean(capability, set(names) - {capability})
        nobody = f"Nobody holds a capability that covers {quoted(capability)}"
        say(f"{nobody} ({hint})" if hint else f"{nobody}.")


def what_can(
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    agent: options.Agent = None,
    acting_for: options.ActingFor = None,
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
    gate = load_gate(policy, agent_path=agent_path, data=data)
    if agent is None:
        agent, *others = gate.authority.principal_names()
        if others:
            raise UsageError("give --agent NAME: the policy has several principals")
    check_principal(gate, agent)
    check_principal(gate, acting_for)
    answer = gate.what_can(agent, at, acting_for=acting_for)
    if format == "markdown":
        sys.stdout.write(briefing(answer, max_length))
    elif wants_json(format):
        print_json(answer)
    else:
        _print_abilities(answer)


def which(
    policy: options.Policy = None,
    data: options.Data = None,
    agent: options.Agent = None,
    capability: options.Capability = None,
    acting_for: options.ActingFor = None,
    args: options.Args = None,
    facts: options.Facts = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List the nodes of a capability's entity for which the call is allowed.

    --args and --facts give the rest of the call.
    """
    if agent is None or capability is None:
        raise UsageError("give --agent NAME and --capability NAME")
    fields = request_fields(acting_for=acting_for, args=args, facts=facts)
    gate = load_gate(policy, ledger, data=data)
    check_principal(gate, agent)
    check_principal(gate, acting_for)
    found = gate.which(agent, capability, **fields)
    if wants_json(format):
        print_json(found)
    elif found:
        print_table(((str(one["key"]), one["iri"] or "") for one in found), ("Key", "IRI"))
    else:
        say("The call is allowed for none.")
        decision = gate.authorize(agent, capability, **fields)
        for finding in decision.findings:
            is_about_it = finding.code in ("no-requester", "agent-inactive", "suspended")
            if is_about_it or finding.code in ("undeclared", "amount-missing", "needs-approvals"):
                say(f"  {finding.message}")
        if hint := gate.spelling_hint(decision):
            say(f"  {hint}")


def _print_abilities(answer: Mapping[str, Any]) -> None:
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


def draw(
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="NAME", help="Draw only what bears on this principal."),
    ] = None,
    format: Annotated[
        Literal["mermaid", "dot", "json"],
        typer.Option("--format", help="dot is for Graphviz; json gives the nodes and edges."),
    ] = "mermaid",
) -> None:
    """Draw a policy, or one principal's part of it, as a graph."""
    gate = load_gate(policy, agent_path=agent_path, data=data)
    check_principal(gate, agent)
    view = gate.graph_view(agent)
    if format == "json":
        print_json(view)
        return
    source = drawing.draw(view, format)
    sys.stdout.buffer.write(source.encode())  # Both languages are UTF-8, whatever the terminal's.
    if format == "mermaid" and (len(view["edges"]) > MAX_EDGES or len(source) > MAX_LENGTH):
        warn("warning: this is too large for most Mermaid viewers: try --agent or --format dot")


def lookup(
    query: Annotated[list[str], typer.Argument(metavar="TEXT...", help="A task or a question.")],
    policy: options.Policy = None,
    data: options.Data = None,
    agent_path: options.AgentPath = None,
    agent: Annotated[
        str | None,
        typer.Option("--agent", metavar="NAME", help="Show only this principal's own authority."),
    ] = None,
    acting_for: options.ActingFor = None,
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, help="The most hits to show.")] = 5,
    at: options.At = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Find the capabilities that bear on a task, each as a short passage for a model."""
    gate = load_gate(policy, ledger, agent_path, data=data)
    check_principal(gate, agent)
    check_principal(gate, acting_for)
    hits = gate.lookup(" ".join(query), agent, k, acting_for=acting_for, at=at)
    if wants_json(format):
        print_json(hits)
        return
    if not hits:
        say("No capability matches." if agent is None else f"No capability of {agent} matches.")
    for number, hit in enumerate(hits, 1):
        title, *lines = hit["text"].split("\n")
        if number > 1:
            say()
        say(f"{number}. {title}")
        for line in lines:
            say(f"   {line}")
