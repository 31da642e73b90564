"""`capgate-kg token`: create, list, expire and revoke."""

import re
from typing import Annotated, Literal

import typer

from capgate_kg.cli import UsageError, options
from capgate_kg.cli.ledger_options import to_the_second
from capgate_kg.cli.loading import ledger_location, load_gate
from capgate_kg.cli.output import print_json, print_table, say, wants_json, warn
from capgate_kg.errors import RequestError
from capgate_kg.graph.authority import Authority
from capgate_kg.ledger import Ledger, tokens
from capgate_kg.ledger.records import TokenKind, TokenRecord
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import did_you_mean, quoted

app = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="From token list, or the token itself.")]
# Taken by every command here, so that one set of options serves them all.
UnusedPolicy = Annotated[list[str] | None, typer.Option("--policy", "-p", hidden=True)]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@app.command()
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
    expires: Annotated[
        str | None,
        typer.Option("--expires", metavar="SPAN", help="Such as 12h or 90d. Default: never."),
    ] = None,
    policy: options.Policy = None,
    ledger: options.Ledger = None,
    format: Annotated[
        Literal["text", "json"], typer.Option("--format", help="Text is the token alone.")
    ] = "text",
) -> None:
    """Print a new token. Only its hash is kept, so it is shown this once."""
    if (name is None) == (host is None):
        raise UsageError("give either a principal's NAME or --host LABEL")
    lifetime = None if expires is None else _span(expires)
    kind: TokenKind = "host"
    if name is not None:
        authority = load_gate(policy).authority
        kind = _kind_of(name, authority)
        if acting_for is not None:
            _kind_of(acting_for, authority)
    with Ledger(ledger_location(ledger)) as opened:
        secret, token = tokens.create(opened, kind, name or host or "", lifetime, acting_for)
    shown = token.to_dict(token.created)
    if format == "json":
        print_json({"token": secret, **shown})
        return
    until = f"until {to_the_second(shown['expires_at'])}" if expires else "until it is revoked"
    warn(f"Token {token.id}, for {token.owner}, works {until}.")
    say(secret)


@app.command("list")
def listing(
    policy: UnusedPolicy = None, ledger: options.Ledger = None, format: options.Format = None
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


@app.command()
def expire(
    id: Id,
    after: Annotated[
        str | None, typer.Option("--in", metavar="SPAN", help="Such as 10m. Default: now.")
    ] = None,
    policy: UnusedPolicy = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Bring a token's expiry forward, to leave time to roll out its successor."""
    _end(id, 0 if after is None else _span(after), ledger, format)


@app.command()
def revoke(
    id: Id,
    policy: UnusedPolicy = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """End a token for good, on every replica."""
    _end(id, None, ledger, format)


def _end(id: str, after: int | None, ledger: str | None, format: str | None) -> None:
    with Ledger(ledger_location(ledger)) as opened:
        token = tokens.end(opened, id, after)
    if wants_json(format):
        print_json(token)
    else:
        _print([token])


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
            " for ".join(filter(None, (token["name"], token["acting_for"]))),
            token["status"],
            to_the_second(token["created_at"]),
            to_the_second(token["expires_at"]) or "never",
        )
        for token in found
    )
    print_table(rows, ("Id", "Kind", "Name", "Status", "Created", "Expires"))
