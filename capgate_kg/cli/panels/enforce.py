"""Commands that stand between an agent and its tools. `hook` is in `plain`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capgate_kg.adapters.proxy.gate_files import names_gate_file
from capgate_kg.adapters.proxy.stdio import Proxy
from capgate_kg.adapters.proxy.target import server_environment, target_of
from capgate_kg.adapters.settings import (
    check_names,
    checked_session,
    connect,
    proxy_session,
    read_facts,
)
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.loading import data_sources, ledger_location, policy_sources
from capgate_kg.decision.values import MAX_NAME_LENGTH
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.gate import Gate
from capgate_kg.gate.live import LiveGate
from capgate_kg.gate.own_files import OwnFiles, own_files

if TYPE_CHECKING:
    from capgate_kg.gate.remote import RemoteGate


Agent = Annotated[
    str, typer.Option("--agent", metavar="NAME", help="The principal that makes every call.")
]
Session = Annotated[
    str | None,
    typer.Option(
        "--session",
        metavar="NAME",
        envvar="CAPGATE_SESSION",
        show_envvar=False,
        help="The conversation. Default: $CAPGATE_SESSION, or else the one that the proxies of "
        "this agent and user share.",
    ),
]


@options.command(context_settings={"allow_interspersed_args": False})
def proxy(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="What starts the MCP server.")
    ],
    agent: Agent,
    policy: options.Policy = None,
    data: options.Data = None,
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
    session: Session = None,
    ledger: options.Ledger = None,
    server: options.Server = None,
    target: Annotated[
        str | None,
        typer.Option(
            "--target",
            metavar="NAME",
            help="The server's name for approvers. Proxies that give one name share approvals.",
        ),
    ] = None,
) -> None:
    """Start a stdio MCP server, and admit each tool call before the server sees it.

    Edits to the policy take effect without a restart.
    """
    known = read_facts(facts)
    if target is None:
        target = target_of(command, server_environment())
    elif not (target.strip() and target.isprintable() and len(target) <= MAX_NAME_LENGTH):
        raise UsageError(f"--target takes a name of 1 to {MAX_NAME_LENGTH:,} printable characters")

    def proxy_of(gate: Callable[[], "Gate | RemoteGate"], own: Callable[[], OwnFiles]) -> Proxy:
        checkpoint = Checkpoint(
            gate,
            agent,
            acting_for=acting_for,
            facts=known,
            approver=approver,
            target=target,
            session=proxy_session(gate(), session, agent, acting_for),
        )
        return Proxy(
            checkpoint,
            lambda name: gate().always_denied(agent, name, acting_for),
            lambda args: names_gate_file(args, command, own),
        )

    if server is not None:
        local = {"--policy": policy, "--data": data, "--ledger": ledger, "--approver": approver}
        with connected(server, local, agent, acting_for, known) as remote:
            proxy_of(
                lambda: remote, lambda: remote.me().get("own_files") or own_files((), None)
            ).run(command)
        return
    sources, location = policy_sources(policy), ledger_location(ledger)
    with LiveGate(sources, location, data=data_sources(data)) as live:
        read = [*sources, *data_sources(data)]
        check_names(live.current, agent, acting_for, approver)
        live.current.ledger.check()
        proxy_of(lambda: live.current, lambda: own_files(read, location)).run(command)


def connected(
    server: str,
    local: Mapping[str, object],
    agent: str,
    acting_for: str | None,
    facts: Mapping[str, Any] | None,
) -> "RemoteGate":
    """The gate of `--server`. `local` has the options that it replaces."""
    if clash := [name for name, value in local.items() if value is not None]:
        raise UsageError(f"{clash[0]} does not go with --server, which decides and approves")
    return connect(server, agent, acting_for, facts)[0]


def mcp(
    agent: Agent,
    policy: options.Policy = None,
    data: options.Data = None,
    acting_for: options.ActingFor = None,
    facts: options.Facts = None,
    session: Session = None,
    ledger: options.Ledger = None,
    server: options.Server = None,
) -> None:
    """Run a stdio MCP server through which one agent asks about its own authority.

    It enforces nothing, and has no tool that approves.
    """
    # Here, so that `--help` needs neither the extra nor the time that the SDK takes to load.
    from capgate_kg.adapters.mcp_server import Questions, serve

    known = read_facts(facts)
    if server is not None:
        local = {"--policy": policy, "--data": data, "--ledger": ledger}
        with connected(server, local, agent, acting_for, known) as remote:
            user = acting_for or remote.me().get("acting_for")  # A token can bring its own.
            if session is not None:
                checked_session(remote, session)
            serve(Questions(lambda: remote, agent, user, known, session))
        return
    with LiveGate(policy_sources(policy), ledger_location(ledger), data=data_sources(data)) as live:
        check_names(live.current, agent, acting_for, None)
        serve(Questions(lambda: live.current, agent, acting_for, known, session))
