"""`capgate-kg serve`."""

import logging
import signal
from functools import partial
from typing import Annotated

import typer

from capgate_kg.cli import UsageError, options
from capgate_kg.cli.loading import ledger_location, policy_sources
from capgate_kg.cli.output import warn
from capgate_kg.gate.live import LiveGate
from capgate_kg.gate.own_files import own_files
from capgate_kg.ledger import Ledger, tokens

PORT = 8642

app = typer.Typer()

_EVERY_ADDRESS = ("0.0.0.0", "::")


@app.command()
def serve(
    policy: options.Policy = None,
    ledger: options.Ledger = None,
    host: Annotated[
        str, typer.Option("--host", metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option("--port", metavar="N", min=0, max=65535, help="0 takes a free one.")
    ] = PORT,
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
) -> None:
    """Run the HTTP service and its web console. Edits to the policy take effect as it runs."""
    from capgate_kg.service.app import create_app
    from capgate_kg.service.edge import LOOPBACK_NAMES, host_name
    from capgate_kg.service.server import Server

    if tls_key is not None and tls_cert is None:
        raise UsageError("--tls-key needs --tls-cert")
    if "" in (host, tls_cert):  # An unset variable must not open every address, or drop TLS.
        raise UsageError(f"{'--tls-cert' if host else '--host'} is empty")
    names = [*(allow_host or ()), *(() if host in _EVERY_ADDRESS else (host,))]
    logging.basicConfig(format="capgate-kg: %(message)s", level=logging.WARNING)
    with LiveGate(policy_sources(policy), ledger_location(ledger)) as live:
        books = live.current.ledger
        books.check()
        lines = [f"policy {live.current.policy.digest}", books.name]
        if not any(token["status"] == "active" for token in tokens.listing(books)):
            lines.append(
                "nobody can sign in yet: run capgate-kg token create NAME, "
                "with the same policy and ledger"
            )
        if host in _EVERY_ADDRESS and not allow_host:
            lines.append("only loopback names are answered: add others with --allow-host")
        if tls_cert is None and host_name(host) not in LOOPBACK_NAMES:
            lines.append("this is plain http: give --tls-cert, or put a TLS proxy in front")

        def announce(url: str) -> None:
            for line in (f"serving on {url}", *lines):
                warn(f"capgate-kg: {line}")

        tls = None if tls_cert is None else (tls_cert, tls_key)
        keys = [path for path in (tls_cert, tls_key) if path]
        files = partial(own_files, policy_sources(policy), ledger_location(ledger), keys)
        application = create_app(live, Ledger(ledger_location(ledger)), names, files)
        server = Server(application, host, port, tls, announce)
        # Uvicorn raises the signal again once it has stopped, and a clean stop is a success.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, server.handle_exit)
        server.listen()
