"""`capgate-kg proxy`."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from capgate_kg.adapters.proxy.running import Proxy
from capgate_kg.cli import UsageError, options
from capgate_kg.cli.loading import ledger_location, policy_sources
from capgate_kg.decision.request import parse_fields
from capgate_kg.decision.values import snapshot
from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.gate.checkpoint import Checkpoint
from capgate_kg.gate.live import LiveGate
from capgate_kg.text import did_you_mean, quoted

app = typer.Typer()

Agent = Annotated[
    str, typer.Option("--agent", metavar="NAME", help="The principal that makes every call.")
]


@app.command(context_settings={"allow_interspersed_args": False})
def proxy(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="What starts the MCP server.")
    ],
    agent: Agent,
    policy: options.Policy = None,
    approver: Annotated[
        str | None,
        typer.Option(
            "--approver",
            metavar="NAME",
            help="The human who answers the client's prompts. Without one, calls are held.",
        ),
    ] = None,
    acting_for: options.ActingFor = None,
    facts: options.Facts = None,
    ledger: options.Ledger = None,
    server: Annotated[
        str | None,
        typer.Option(
            "--server",
            metavar="URL",
            help="Ask a running `capgate-kg serve`, with the token in $CAPGATE_TOKEN.",
        ),
    ] = None,
) -> None:
    """Start a stdio MCP server, and admit each tool call before the server sees it.

    Edits to the policy take effect without a restart.
    """
    known = read_facts(facts)
    if server is not None:
        given = {"--policy": policy, "--ledger": ledger, "--approver": approver}
        if clash := [name for name, value in given.items() if value is not None]:
            raise UsageError(f"{clash[0]} does not go with --server, which decides and approves")
        if not (token := os.environ.get("CAPGATE_TOKEN")):
            raise UsageError("--server needs a token in CAPGATE_TOKEN")
        remote = Gate.connect(server, token)
        checkpoint = Checkpoint(remote, agent, acting_for=acting_for, facts=known)
        Proxy(checkpoint, lambda name: remote.always_denied(agent, name, acting_for)).run(command)
        return
    with LiveGate(policy_sources(policy), ledger_location(ledger)) as live:
        check_names(live.current, agent, acting_for, approver)
        live.current.ledger.check()
        checkpoint = Checkpoint(
            lambda: live.current, agent, acting_for=acting_for, facts=known, approver=approver
        )
        running = Proxy(
            checkpoint, lambda name: live.current.always_denied(agent, name, acting_for)
        )
        live.on_reload = lambda _: running.relay.tools_changed()
        running.run(command)


def read_facts(text: str | None) -> Mapping[str, Any] | None:
    """The value of `--facts`. Raises RequestError."""
    try:
        return None if text is None else snapshot("its value", parse_fields(text))
    except RequestError as error:
        raise RequestError(f"--facts: {error}") from None


def check_names(gate: Gate, agent: str, acting_for: str | None, approver: str | None) -> None:
    """A mistyped name is told to the user at the start, not to the model at every call."""
    for option, name in {"agent": agent, "acting-for": acting_for, "approver": approver}.items():
        if name is None:
            continue
        if (principal := gate.authority.principal(name)) is None:
            hint = did_you_mean(name, gate.authority.principal_names())
            words = f"--{option}: the policy has no principal named {quoted(name)}"
            raise RequestError(f"{words} ({hint})" if hint else words)
        if option == "approver" and not principal.is_human:
            raise RequestError(f"--approver: {quoted(name)} is not a cg:Human")
