"""Access tokens for the service. A secret is 256 random bits, and only its SHA-256 is kept."""

import json
import re
import secrets
from time import sleep
from typing import Literal, NamedTuple

from capgate_kg.decision.values import MAX_NAME_LENGTH
from capgate_kg.errors import RequestError
from capgate_kg.ledger.ledger import Ledger
from capgate_kg.ledger.records import TokenKind, TokenRecord
from capgate_kg.ledger.transaction import Transaction, encode, hash_of, stamp
from capgate_kg.text import did_you_mean, quoted

PREFIX = "cgt_"
"""Starts every secret, so that a scanner can find one that has leaked."""

REMEMBERED_SECONDS = 1
"""How long a service may go by an earlier look at a token. `end` waits this long."""

HUMAN_DAYS = 30
"""How long a human's new token lasts by default, since people paste theirs in many places."""

_ID_LENGTH = 12
_CHANGE = "UPDATE capgate_tokens SET record = ? WHERE hash = ?"


class Token(NamedTuple):
    """What the ledger knows of a token. Times are in nanoseconds since 1970."""

    id: str
    kind: TokenKind
    name: str  # The principal's, or a host's label.
    created: int
    expires: int | None = None
    revoked: int | None = None
    acting_for: str | None = None  # The user whom an agent serves in every call with this token.
    iri: str | None = None  # The principal's, since names recur in policies that share a ledger.
    machine: str | None = None  # Whose hook may supply its facts and sessions.
    is_sign_in: bool = False

    def status(self, now: int) -> Literal["active", "expired", "revoked"]:
        if self.revoked is not None:
            return "revoked"
        return "expired" if self.expires is not None and self.expires <= now else "active"

    def to_dict(self, now: int) -> TokenRecord:
        return {
            "id": self.id,
            "kind": self.kind,
            "name": self.name,
            "acting_for": self.acting_for,
            "machine": self.machine,
            "status": self.status(now),
            "created_at": stamp(self.created),
            "expires_at": None if self.expires is None else stamp(self.expires),
            "revoked_at": None if self.revoked is None else stamp(self.revoked),
        }

    @property
    def owner(self) -> str:
        """Such as "the agent bot, acting for ada"."""
        serving = "" if self.acting_for is None else f", acting for {self.acting_for}"
        place = "" if self.machine is None else f", on {self.machine}"
        return f"the {self.kind} {self.name}{serving}{place}"


def create(
    ledger: Ledger,
    kind: TokenKind,
    name: str,
    lifetime: int | None = None,
    acting_for: str | None = None,
    iri: str | None = None,
    machine: str | None = None,
) -> tuple[str, Token]:
    """A new secret, which cannot be had again, and its token. `lifetime` is in ns."""
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise RequestError(f"a token's name must have 1 to {MAX_NAME_LENGTH:,} characters")
    if acting_for is not None and kind != "agent":
        raise RequestError(f"only an agent's token can act for somebody, and not a {kind}'s")
    if machine is not None and acting_for is None:
        raise RequestError("a machine's token is for one agent and one user: give --acting-for")
    if machine is not None and not re.fullmatch(r"[\w.-]{1,64}", machine):
        raise RequestError("a machine's name is 1 to 64 letters, digits, dots and dashes")
    with ledger.writing() as transaction:
        secret, token = insert(transaction, kind, name, lifetime, acting_for, iri, machine)
        _log(transaction, "create", token)
    return secret, token


def insert(
    transaction: Transaction,
    kind: TokenKind,
    name: str,
    lifetime: int | None,
    acting_for: str | None,
    iri: str | None = None,
    machine: str | None = None,
    is_sign_in: bool = False,
) -> tuple[str, Token]:
    """The row alone, without the checks and the audit entry of `create`."""
    secret, now = PREFIX + secrets.token_hex(32), transaction.clock.wall
    digest, expires = hash_of(secret), None if lifetime is None else now + lifetime
    token = Token(digest[:_ID_LENGTH], kind, name, now, expires, None, acting_for, iri, machine)
    token = token._replace(is_sign_in=is_sign_in)
    record = encode(token._asdict())
    transaction.execute("INSERT INTO capgate_tokens VALUES (?, ?)", (digest, record))
    return secret, token


def sign_in(ledger: Ledger, name: str, iri: str, lifetime: int) -> str:
    """The secret for a human whom the provider vouched for. Lapsed sign-ins are cleared away."""
    with ledger.writing() as transaction:
        for digest, token in _by_hash(transaction).items():
            if token.is_sign_in and (token.expires or 0) <= transaction.clock.wall:
                transaction.execute("DELETE FROM capgate_tokens WHERE hash = ?", (digest,))
        secret, token = insert(transaction, "human", name, lifetime, None, iri, is_sign_in=True)
        _log(transaction, "sign-in", token)
    return secret


def prolong(ledger: Ledger, secret: str, lifetime: int) -> None:
    """Have a sign-in that is still active end so long from now."""
    with ledger.writing() as transaction:
        token, now = _by_hash(transaction).get(digest := hash_of(secret)), transaction.clock.wall
        if token is not None and token.is_sign_in and token.status(now) == "active":
            record = encode(token._replace(expires=now + lifetime)._asdict())
            transaction.execute(_CHANGE, (record, digest))


def find(ledger: Ledger, secret: str) -> tuple[Token | None, int]:
    """The token with this secret, whatever its status, and the ledger's time."""
    with ledger.reading() as transaction:
        sql = "SELECT record FROM capgate_tokens WHERE hash = ?"
        rows = transaction.query(sql, (hash_of(secret),))
        return Token(**json.loads(rows[0][0])) if rows else None, transaction.clock.wall


def listing(ledger: Ledger) -> list[TokenRecord]:
    """Every token, oldest first."""
    with ledger.reading() as transaction:
        tokens = sorted(_by_hash(transaction).values(), key=lambda token: token.created)
        return [token.to_dict(transaction.clock.wall) for token in tokens]


def end(ledger: Ledger, which: str, after: int | None = None) -> list[TokenRecord]:
    """Revoke tokens, or let them expire within `after` ns. Neither ever lengthens a life.

    `which` is an id, a secret, or the name of a principal or host, for all of its tokens.
    It returns once no service can still go by what they were.
    """
    with ledger.reading() as transaction:  # A mistyped path must not become a new ledger.
        _chosen(transaction, which.strip(), ledger.name)
    with ledger.writing() as transaction:
        now, ended = transaction.clock.wall, []
        for digest, before in _chosen(transaction, which.strip(), ledger.name):
            if after is None:
                token = before._replace(revoked=before.revoked or now)
            else:
                token = before._replace(expires=min(before.expires or now + after, now + after))
            if token != before:
                transaction.execute(_CHANGE, (encode(token._asdict()), digest))
                _log(transaction, "revoke" if after is None else "expire", token)
            ended.append(token.to_dict(now))
    sleep(REMEMBERED_SECONDS)
    return ended


def _chosen(transaction: Transaction, which: str, place: str) -> list[tuple[str, Token]]:
    """Oldest first, by digest."""
    wanted = hash_of(which)[:_ID_LENGTH] if which.isascii() and PREFIX in which else which
    known = sorted(_by_hash(transaction).items(), key=lambda pair: pair[1].created)
    by_id = [pair for pair in known if pair[1].id == wanted]
    if found := by_id or [pair for pair in known if pair[1].name == which]:
        return found
    if re.fullmatch(f"[0-9a-f]{{{_ID_LENGTH}}}", wanted):
        raise RequestError(f"no token has the id {quoted(wanted)} in {place}")
    # What was given is not repeated, since it may be most of a secret.
    hint = did_you_mean(which, {token.name for _, token in known}) or (
        f"give a name or an id from token list, or a whole token, which starts {PREFIX}"
    )
    raise RequestError(f"no token in {place} is for that name ({hint})")


def _log(transaction: Transaction, verb: str, token: Token) -> None:
    state, reason = token.to_dict(transaction.clock.wall), f"for {token.owner}"
    transaction.append_command("token", f"token {verb}", reason, id=token.id, token=state)


def _by_hash(transaction: Transaction) -> dict[str, Token]:
    rows = transaction.query("SELECT hash, record FROM capgate_tokens")
    return {digest: Token(**json.loads(record)) for digest, record in rows}
