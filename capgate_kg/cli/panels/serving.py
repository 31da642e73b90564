"""The command that runs the service."""

import logging
import os
import signal
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from capgate_kg.adapters.proxy.pins import pins_in_force
from capgate_kg.cli import options, sign_in_options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.loading import data_sources, ledger_location, policy_sources
from capgate_kg.cli.observing import checked
from capgate_kg.cli.output import warn
from capgate_kg.cli.principals import check_principal
from capgate_kg.gate.live import LiveGate
from capgate_kg.gate.observer import warning
from capgate_kg.gate.own_files import own_files
from capgate_kg.gate.remote.facts import facts_service
from capgate_kg.ledger import Ledger, notifier, tokens, webhooks
from capgate_kg.ledger.observations import Record

if TYPE_CHECKING:
    from fastapi import FastAPI

_EVERY_ADDRESS = ("0.0.0.0", "::")
_NO_TOKENS = (
    "nobody can sign in yet: run capgate-kg token create NAME, with the same policy and ledger"
)


def serve(
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    host: Annotated[
        str, typer.Option("--host", metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 takes a free one.")
    ] = options.PORT,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-host",
            metavar="NAME",
            help="A name by which clients reach the service, beyond loopback's. Repeatable.",
        ),
    ] = None,
    tls_cert: Annotated[
        str | None, typer.Option("--tls-cert", metavar="FILE", help="Serve https, with this PEM.")
    ] = None,
    tls_key: Annotated[
        str | None, typer.Option("--tls-key", metavar="FILE", help="The certificate's key.")
    ] = None,
    mcp: Annotated[
        str | None,
        typer.Option("--mcp", metavar="FILE", help="Gate this mcpServers file's servers, at /mcp."),
    ] = None,
    ask_user: Annotated[
        list[str] | None,
        typer.Option(
            "--ask-user",
            metavar="AGENT",
            help="Trust this agent's MCP clients to put approvals to its token's user. Repeatable.",
        ),
    ] = None,
    pins: options.Pins = None,
    facts_from: options.FactsFrom = None,
    workers: Annotated[
        int, typer.Option("--workers", metavar="N", min=1, max=64, help="How many processes.")
    ] = 1,
    decision_log: Annotated[
        bool, typer.Option("--log-decisions", help="Print each decision as a line of JSON.")
    ] = False,
    otel: options.Otel = False,
    oidc_issuer: sign_in_options.Issuer = None,
    oidc_client_id: sign_in_options.ClientId = None,
    oidc_audience: sign_in_options.Audience = None,
    oidc_claim: sign_in_options.Claim = None,
    oidc_groups_claim: sign_in_options.GroupsClaim = None,
    oidc_scope: sign_in_options.Scope = None,
    observing: options.Observing = None,
) -> None:
    """Run the HTTP service and its web console. Edits to the policy take effect as it runs."""
    from capgate_kg.service.workers import spread

    if tls_key is not None and tls_cert is None:
        raise UsageError("--tls-key needs --tls-cert")
    if "" in (host, tls_cert):  # An unset variable must not open every address, or drop TLS.
        raise UsageError(f"{'--tls-cert' if host else '--host'} is empty")
    if mcp is None and (ask_user or pins is not None):
        raise UsageError(f"{'--ask-user' if ask_user else '--pins'} needs --mcp")
    checked(observing, policy, None)
    if observing and mcp is None:
        raise UsageError("observe serve needs --mcp, which is all that it watches")
    facts = None if facts_from is None else facts_service(facts_from)
    if ask_user and workers > 1:
        raise UsageError("--ask-user needs one worker: an answer must reach the one that asked")
    company = sign_in_options.provider_settings(
        issuer=oidc_issuer,
        client_id=oidc_client_id,
        audience=oidc_audience,
        claim=oidc_claim,
        groups_claim=oidc_groups_claim,
        scope=oidc_scope,
    )
    webhooks.signing_keys()
    worker = spread(host, port, workers)  # First: no thread or connection may cross a fork.
    from capgate_kg.service.app import create_app
    from capgate_kg.service.decision_log import log_decisions
    from capgate_kg.service.server import Server

    if decision_log:
        log_decisions()
    options.start_tracing(otel)
    names = [*(allow_host or ()), *(() if host in _EVERY_ADDRESS else (host,))]
    logging.basicConfig(format="capgate-kg: %(message)s", level=logging.WARNING)
    sources, known = policy_sources(policy), data_sources(data)
    with LiveGate(sources, ledger_location(ledger), data=known) as live:
        opened = live.current.ledger
        opened.check()
        lines = [f"policy {live.current.policy.digest}", opened.name]
        if not company and not any(token["status"] == "active" for token in tokens.listing(opened)):
            lines.append(_NO_TOKENS)
        lines += _address_warnings(host, allow_host, tls_cert)

        def announce(url: str) -> None:
            worker.is_ready()
            for line in (f"serving on {url}", *lines) if worker.speaks else ():
                warn(f"capgate-kg: {line}")

        tls = None if tls_cert is None else (tls_cert, tls_key)
        keys = [path for path in (tls_cert, tls_key, mcp, observing) if path]
        files = partial(own_files, [*sources, *known], ledger_location(ledger), keys)
        application = create_app(live, Ledger(ledger_location(ledger)), names, files)
        application.state.service.facts = facts
        application.state.service.record = observing
        if observing:
            (record := Record(observing)).check()
            lines.append(warning(record.path))
        if mcp is not None:
            gateway_files, notes = _mount_gateway(application, mcp, pins, sources, ask_user or ())
            keys += gateway_files  # `files` reads this list each time that it is called.
            lines += notes
        server = Server(application, worker.listener, host, tls, announce)
        if company is not None:
            application.state.service.trust(company)
        if opened.webhook:
            if host not in _EVERY_ADDRESS and not allow_host:  # People come by no other name.
                os.environ.setdefault("CAPGATE_CONSOLE_URL", server.url)
            if not os.environ.get("CAPGATE_CONSOLE_URL"):
                lines.append("notices have no link to their calls: set CAPGATE_CONSOLE_URL")
            notifier.notify(opened)  # For those that other gates have left.
        # Uvicorn raises the signal again once it has stopped, and a clean stop is a success.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        server.listen()


def _address_warnings(
    host: str, allow_host: list[str] | None, tls_cert: str | None
) -> Iterator[str]:
    from capgate_kg.service.edge import LOOPBACK_NAMES, host_name

    if host in _EVERY_ADDRESS and not allow_host:
        yield "only loopback names are answered: add others with --allow-host"
    if tls_cert is None and host_name(host) not in LOOPBACK_NAMES:
        yield "this is plain http: give --tls-cert, or put a TLS proxy in front"


def _mount_gateway(
    application: "FastAPI", mcp: str, pins: str | None, sources: list[str], asking: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Returns the files that the gateway reads, and what to tell the operator."""
    from capgate_kg.gateway.endpoint import McpEndpoint
    from capgate_kg.gateway.gateway import Gateway
    from capgate_kg.gateway.servers_file import read_servers

    service = application.state.service
    for agent in asking:
        check_principal(service.live.current, agent)
    entries, pinned = read_servers(mcp), pins_in_force(pins, sources)
    gateway = Gateway(service, entries, pinned, asking)
    McpEndpoint(gateway).mount(application)
    notes = [f"MCP at /mcp, for {', '.join(gateway.servers)}"]
    if not pinned.are_used():
        notes.append("no tool is pinned, so none is held if it changes: see capgate-kg pins")
    return [str(path) for path in (pinned.path, *(e.env_file for e in entries)) if path], notes
