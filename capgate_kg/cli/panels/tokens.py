"""Commands that let callers into the service."""

import re
from typing import Annotated, Literal

import typer

from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.ledger_options import UnusedPolicy, to_the_second
from capgate_kg.cli.loading import ledger_location, load_gate
from capgate_kg.cli.output import print_json, print_table, say, wants_json, warn
from capgate_kg.cli.principals import check_principal
from capgate_kg.ledger import Ledger, tokens
from capgate_kg.ledger.records import TokenKind, TokenRecord
from capgate_kg.policy.documents import RELATIVE_ROOT
from capgate_kg.policy.store import UNNAMED
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import quoted

token = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID|NAME", help="An id, a name, or the token itself.")]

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
        gate = load_gate(policy, data=data)
        check_principal(gate, name)
        check_principal(gate, acting_for)
        principal = gate.authority.principal(name)
        assert principal is not None
        kind = "human" if principal.is_human else "agent"
        # An edit can change a blank node or a relative IRI.
        iri = None if principal.iri.startswith((UNNAMED, RELATIVE_ROOT)) else principal.iri
        if kind == "human" and expires is None:
            lifetime = tokens.HUMAN_DAYS * _SECONDS["d"] * SECOND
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
