"""Access tokens for the service. A secret is 256 random bits, and only its SHA-256 is kept."""

import json
import secrets
from typing import Any, Literal, NamedTuple, TypeAlias

from capgate_kg.decision.values import MAX_NAME_LENGTH
from capgate_kg.errors import RequestError
from capgate_kg.ledger.ledger import Ledger
from capgate_kg.ledger.transaction import Transaction, encode, hash_of, stamp
from capgate_kg.text import quoted

Kind: TypeAlias = Literal["agent", "human", "host"]

PREFIX = "cgt_"
"""Starts every secret, so that a scanner can find one that has leaked."""

_ID_LENGTH = 12


class Token(NamedTuple):
    """What the ledger knows of a token. Times are in nanoseconds since 1970."""

    id: str
    kind: Kind
    name: str  # The principal's, or a host's label.
    created: int
    expires: int | None = None
    revoked: int | None = None

    def status(self, now: int) -> str:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= now else "active"

    def to_dict(self, now: int) -> dict[str, Any]:
        times = {"created_at": self.created, "expires_at": self.expires, "revoked_at": self.revoked}
        shown = {key: None if time is None else stamp(time) for key, time in times.items()}
        named = {"id": self.id, "kind": self.kind, "name": self.name}
        return {**named, "status": self.status(now), **shown}


def create(
    ledger: Ledger, kind: Kind, name: str, lifetime: int | None = None
) -> tuple[str, dict[str, Any]]:
    """A new secret, which cannot be had again, and its description. `lifetime` is in ns."""
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise RequestError(f"a token's name must have 1 to {MAX_NAME_LENGTH:,} characters")
    secret = PREFIX + secrets.token_hex(32)
    digest = hash_of(secret)
    with ledger.writing() as transaction:
        now = transaction.clock.wall
        expires = None if lifetime is None else now + lifetime
        token = Token(digest[:_ID_LENGTH], kind, name, now, expires)
        record = encode(token._asdict())
        transaction.execute("INSERT INTO capgate_tokens VALUES (?, ?)", (digest, record))
    return secret, token.to_dict(now)


def find(ledger: Ledger, secret: str) -> tuple[Token | None, int]:
    """The token with this secret, whatever its status, and the ledger's time."""
    with ledger.reading() as transaction:
        sql = "SELECT record FROM capgate_tokens WHERE hash = ?"
        rows = transaction.query(sql, (hash_of(secret),))
        return Token(**json.loads(rows[0][0])) if rows else None, transaction.clock.wall


def listing(ledger: Ledger) -> list[dict[str, Any]]:
    """Every token, oldest first."""
    with ledger.reading() as transaction:
        tokens = sorted(_by_hash(transaction).values(), key=lambda token: token.created)
        return [token.to_dict(transaction.clock.wall) for token in tokens]


def end(ledger: Ledger, id_or_secret: str, after: int | None = None) -> dict[str, Any]:
    """Revoke a token, or let it expire within `after` ns. Neither ever lengthens its life."""
    wanted = id_or_secret.strip()
    wanted = hash_of(wanted)[:_ID_LENGTH] if wanted.isascii() and PREFIX in wanted else wanted
    with ledger.reading() as transaction:  # A mistyped path must not become a new ledger.
        digest = next((key for key, t in _by_hash(transaction).items() if t.id == wanted), None)
    if digest is None:
        raise RequestError(f"no token has the id {quoted(wanted[:20])} in {ledger.name}")
    with ledger.writing() as transaction:
        now, token = transaction.clock.wall, _by_hash(transaction)[digest]
        if after is None:
            token = token._replace(revoked=token.revoked or now)
        else:
            token = token._replace(expires=min(token.expires or now + after, now + after))
        record = encode(token._asdict())
        transaction.execute("UPDATE capgate_tokens SET record = ? WHERE hash = ?", (record, digest))
    return token.to_dict(now)


def _by_hash(transaction: Transaction) -> dict[str, Token]:
    rows = transaction.query("SELECT hash, record FROM capgate_tokens")
    return {digest: Token(**json.loads(record)) for digest, record in rows}
