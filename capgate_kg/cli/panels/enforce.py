"""Commands that stand between an agent and its tools. `hook` is in `plain`."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from capgate_kg.adapters.proxy.gate_files import names_gate_file
from capgate_kg.adapters.proxy.pins import pins_in_force
from capgate_kg.adapters.proxy.stdio import Proxy
from capgate_kg.adapters.proxy.target import server_environment, target_at, target_of
from capgate_kg.adapters.settings import (
    check_names,
    checked_session,
    connect,
    facts_for,
    proxy_session,
    read_facts,
)
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.loading import data_sources, ledger_location, policy_sources
from capgate_kg.cli.observing import checked, watched
from capgate_kg.cli.panels.pinning import Command, remote_server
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
    agent: Agent,
    command: Command = None,
    url: options.Url = None,
    header: options.Headers = None,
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
    facts_from: options.FactsFrom = None,
    pins: options.Pins = None,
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
    otel: options.Otel = False,
    observing: options.Observing = None,
) -> None:
    """Start an MCP server or reach one, and admit each tool call before the server sees it.

    Edits to the policy take effect without a restart.
    """
    policy = checked(observing, policy, agent, server)
    known, words = read_facts(facts), command or []
    if bool(words) == (url is not None):
        raise UsageError("give either -- COMMAND… or --url URL")
    options.start_tracing(otel)
    entry = remote_server(url, header)
    if target is None and entry:
        target = target_at(entry.url, entry.headers)
    elif target is None:
        target = target_of(words, server_environment())
    elif not (target.strip() and target.isprintable() and len(target) <= MAX_NAME_LENGTH):
        raise UsageError(f"--target takes a name of 1 to {MAX_NAME_LENGTH:,} printable characters")

    pinned = pins_in_force(pins, policy_sources(policy) if server is None else ())

    def run(gate: Callable[[], "Gate | RemoteGate"], own: Callable[[], OwnFiles]) -> None:
        checkpoint = Checkpoint(
            gate,
            agent,
            acting_for=acting_for,
            facts=facts_for(facts_from, known, agent, acting_for, target),
            approver=approver,
            target=target,
            session=proxy_session(gate(), session, agent, acting_for),
        )

        def is_hidden(name: str) -> bool:
            return gate().always_denied(agent, name, acting_for)

        def is_off_limits(args: object) -> bool:
            return (not entry or entry.is_on_this_machine) and names_gate_file(args, words, own)

        if entry is None:
            Proxy(checkpoint, is_hidden, is_off_limits, pinned).run(words)
        else:
            from capgate_kg.gateway.remote_proxy import RemoteProxy

            RemoteProxy(entry, checkpoint, is_hidden, is_off_limits, pinned).run()

    if server is not None:
        local = {"--policy": policy, "--data": data, "--ledger": ledger, "--approver": approver}
        with connected(server, local, agent, acting_for, known) as remote:
            _check_facts_from(remote, facts_from)
            run(lambda: remote, lambda: remote.me().get("own_files") or own_files((), None))
        return
    sources, location = policy_sources(policy), ledger_location(ledger)
    with LiveGate(sources, location, data=data_sources(data)) as live:
        read = [*sources, *data_sources(data)]
        check_names(live.current, agent, acting_for, approver)
        live.current.ledger.check()
        lock = [str(path) for path in (pinned.path, observing) if path]
        run(lambda: watched(live.current, observing), lambda: own_files(read, location, lock))


def _check_facts_from(remote: "RemoteGate", url: str | None) -> None:
    if url is not None and remote.me().get("kind") != "host":
        raise UsageError("--facts-from needs a host's token: or else give it to capgate-kg serve")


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
    facts_from: options.FactsFrom = None,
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
            serve(
                Questions(
                    lambda: remote, agent, user, facts_for(facts_from, known, agent, user), session
                )
            )
        return
    with LiveGate(policy_sources(policy), ledger_location(ledger), data=data_sources(data)) as live:
        check_names(live.current, agent, acting_for, None)
        serve(
            Questions(
                lambda: live.current,
                agent,
                acting_for,
                facts_for(facts_from, known, agent, acting_for),
                session,
            )
        )
