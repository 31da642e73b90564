"""Commands that run the service, and let callers in."""

import logging
import os
import re
import signal
from functools import partial
from typing import Annotated, Literal

import typer

from capgate_kg.adapters.proxy.pins import pins_in_force
from capgate_kg.cli import options, sign_in_options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.ledger_options import to_the_second
from capgate_kg.cli.loading import data_sources, ledger_location, load_gate, policy_sources
from capgate_kg.cli.observing import checked
from capgate_kg.cli.output import print_json, print_table, say, wants_json, warn
from capgate_kg.errors import RequestError
from capgate_kg.gate.live import LiveGate
from capgate_kg.gate.observer import warning
from capgate_kg.gate.own_files import own_files
from capgate_kg.gate.remote.facts import facts_service
from capgate_kg.graph.authority import Authority
from capgate_kg.ledger import Ledger, tokens
from capgate_kg.ledger.observations import Record
from capgate_kg.ledger.records import TokenKind, TokenRecord
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import did_you_mean, quoted

_EVERY_ADDRESS = ("0.0.0.0", "::")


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
    from capgate_kg.ledger import notifier, webhooks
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
    from capgate_kg.service.edge import LOOPBACK_NAMES, host_name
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
            lines.append(
                "nobody can sign in yet: run capgate-kg token create NAME, "
                "with the same policy and ledger"
            )
        if host in _EVERY_ADDRESS and not allow_host:
            lines.append("only loopback names are answered: add others with --allow-host")
        if tls_cert is None and host_name(host) not in LOOPBACK_NAMES:
            lines.append("this is plain http: give --tls-cert, or put a TLS proxy in front")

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
            from capgate_kg.gateway.endpoint import McpEndpoint
            from capgate_kg.gateway.gateway import Gateway
            from capgate_kg.gateway.servers_file import read_servers

            for agent in ask_user or ():
                _kind_of(agent, live.current.authority)
            entries, pinned = read_servers(mcp), pins_in_force(pins, sources)
            keys += [str(path) for path in (pinned.path, *(e.env_file for e in entries)) if path]
            gateway = Gateway(application.state.service, entries, pinned, ask_user or ())
            McpEndpoint(gateway).mount(application)
            lines.append(f"MCP at /mcp, for {', '.join(gateway.servers)}")
            if not pinned.are_used():
                lines.append(
                    "no tool is pinned, so none is held if it changes: see capgate-kg pins"
                )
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


token = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID|NAME", help="An id, a name, or the token itself.")]
# Taken by every command here, so that one set of options serves them all.
UnusedPolicy = Annotated[list[str] | None, typer.Option("--policy", "-p", hidden=True)]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@token.command()
def create(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An agent or a human of the policy.")
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(
            "--host", metavar="LABEL", help="For a trusted program that asks for any principal."
        ),
    ] = None,
    acting_for: Annotated[
        str | None,
        typer.Option(
            "--acting-for", metavar="USER", help="Tie an agent's token to the user that it serves."
        ),
    ] = None,
    machine: Annotated[
        str | None,
        typer.Option(
            "--machine",
            metavar="NAME",
            help="With --acting-for: let that machine's hook supply its facts and sessions, and "
            "prompt that user.",
        ),
    ] = None,
    expires: Annotated[
        str | None,
        typer.Option(
            "--expires",
            metavar="SPAN",
            help="Such as 12h, 90d or never. Default: 30d for a human, else never.",
        ),
    ] = None,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: Annotated[
        Literal["text", "json"], typer.Option("--format", help="Text is the token alone.")
    ] = "text",
) -> None:
    """Print a new token. Only its hash is kept, so it is shown this once."""
    if (name is None) == (host is None):
        raise UsageError("give either a principal's NAME or --host LABEL")
    lifetime = None if expires in (None, "never") else _span(expires or "")
    kind: TokenKind = "host"
    iri = None
    if name is not None:
        authority = load_gate(policy, data=data).authority
        kind = _kind_of(name, authority)
        iri = _lasting_iri(name, authority)
        if kind == "human" and expires is None:
            lifetime = tokens.HUMAN_DAYS * _SECONDS["d"] * SECOND
        if acting_for is not None:
            _kind_of(acting_for, authority)
    with Ledger(ledger_location(ledger)) as opened:
        secret, token = tokens.create(
            opened, kind, name or host or "", lifetime, acting_for, iri, machine
        )
    shown = token.to_dict(token.created)
    if format == "json":
        print_json({"token": secret, **shown})
        return
    until = f"until {to_the_second(shown['expires_at'])}" if lifetime else "until it is revoked"
    warn(f"Token {token.id}, for {token.owner}, works {until}.")
    say(secret)


@token.command("list")
def listing(
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List the tokens, without their secrets."""
    with Ledger(ledger_location(ledger)) as opened:
        found = tokens.listing(opened)
    if wants_json(format):
        print_json(found)
    elif found:
        _print(found)
    else:
        say(f"No tokens in {opened.name}.")


@token.command()
def expire(
    id: Id,
    after: Annotated[
        str | None, typer.Option("--in", metavar="SPAN", help="Such as 10m. Default: now.")
    ] = None,
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Bring a token's expiry forward, to leave time to roll out its successor."""
    _end(id, 0 if after is None else _span(after), ledger, format)


@token.command()
def revoke(
    id: Id,
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """End a token for good, on every replica. A name ends all of that principal's or host's."""
    _end(id, None, ledger, format)


def _end(id: str, after: int | None, ledger: str | None, format: str | None) -> None:
    with Ledger(ledger_location(ledger)) as opened:
        ended = tokens.end(opened, id, after)
    if wants_json(format):
        is_by_name = ended[0]["name"] == id.strip()
        print_json(ended if is_by_name else ended[0])
    else:
        _print(ended)


def _kind_of(name: str, authority: Authority) -> TokenKind:
    principal = authority.principal(name)
    if principal is None:
        hint = did_you_mean(name, authority.principal_names())
        words = f"the policy has no principal named {quoted(name)}"
        raise RequestError(f"{words} ({hint})" if hint else words)
    return "human" if principal.is_human else "agent"


def _span(text: str) -> int:
    match = re.fullmatch(r"([1-9][0-9]{0,4}) ?([smhd])", text.strip())
    if match is None:
        raise UsageError(f"{quoted(text)} is not a span of time, such as 30s, 10m, 12h or 90d")
    return int(match[1]) * _SECONDS[match[2]] * SECOND


def _print(found: list[TokenRecord]) -> None:
    rows = (
        (
            token["id"],
            token["kind"],
            " for ".join(filter(None, (token["name"], token["acting_for"])))
            + (f" on {token['machine']}" if token.get("machine") else ""),
            token["status"],
            to_the_second(token["created_at"]),
            to_the_second(token["expires_at"]) or "never",
        )
        for token in found
    )
    print_table(rows, ("Id", "Kind", "Name", "Status", "Created", "Expires"))


def _lasting_iri(name: str, authority: Authority) -> str | None:
    """None for a blank node or a relative IRI, which an edit can change."""
    from capgate_kg.policy.documents import RELATIVE_ROOT
    from capgate_kg.policy.store import UNNAMED

    principal = authority.principal(name)
    assert principal is not None
    return None if principal.iri.startswith((UNNAMED, RELATIVE_ROOT)) else principal.iri
