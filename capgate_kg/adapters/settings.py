"""Checking a host's settings at the start, so that the user hears of a mistake, not the model."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from capgate_kg.decision.request import checked_name, parse_fields
from capgate_kg.decision.values import snapshot
from capgate_kg.enforce.checkpoint import Facts
from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.text import did_you_mean, quoted

if TYPE_CHECKING:
    from capgate_kg.gate.remote import RemoteGate


def read_facts(text: str | None) -> Mapping[str, Any] | None:
    """The value of `--facts`. Raises RequestError."""
    try:
        return None if text is None else snapshot("its value", parse_fields(text))
    except RequestError as error:
        raise RequestError(f"--facts: {error}") from None


def facts_for(
    url: str | None,
    known: Mapping[str, Any] | None,
    agent: str,
    acting_for: str | None,
    target: str | None = None,
) -> Facts:
    """Those of `--facts`, over what the service of `--facts-from` says of each call."""
    if url is None:
        return known
    from capgate_kg.gate.remote.facts import facts_service

    return facts_service(url).about(agent, acting_for, target, known)


def check_names(gate: Gate, agent: str, acting_for: str | None, approver: str | None) -> None:
    """Raises RequestError for a name that the policy lacks."""
    for option, name in {"agent": agent, "acting-for": acting_for, "approver": approver}.items():
        if name is None:
            continue
        if (principal := gate.authority.principal(name)) is None:
            hint = did_you_mean(name, gate.authority.principal_names())
            words = f"--{option}: the policy has no principal named {quoted(name)}"
            raise RequestError(f"{words} ({hint})" if hint else words)
        if option == "approver" and not principal.is_human:
            raise RequestError(f"--approver: {quoted(name)} is not a cg:Human")


def proxy_session(
    gate: "Gate | RemoteGate", named: str | None, agent: str, acting_for: str | None
) -> str:
    """The session of a proxy that is starting: the host's, or else its agent's and user's."""
    return gate.shared_session(agent, acting_for) if named is None else checked_session(gate, named)


def checked_session(gate: "Gate | RemoteGate", named: str) -> str:
    if not gate.takes_sessions():
        raise RequestError("--session and CAPGATE_SESSION need a host's token")
    return checked_name("--session", named)


def connect(
    server: str, agent: str, acting_for: str | None, facts: Mapping[str, Any] | None
) -> tuple["RemoteGate", bool]:
    """The gate of `--server`, and whether the token is a host's, which alone may supply facts."""
    remote, me = signed_in(server, agent, acting_for, facts)
    return remote, me["kind"] == "host"


def signed_in(
    server: str, agent: str, acting_for: str | None, facts: Mapping[str, Any] | None
) -> tuple["RemoteGate", Mapping[str, Any]]:
    """The gate of `--server`, and what it says of the token.

    Raises a GateError if the token cannot make such calls.
    """
    if not os.environ.get("CAPGATE_TOKEN"):
        raise RequestError("--server needs a token in CAPGATE_TOKEN")
    remote = Gate.connect(server)
    me = remote.me()
    if me.get("kind") == "host":
        return remote, me
    whose = f"CAPGATE_TOKEN is that of {quoted(str(me.get('name')))}"
    if me.get("name") != agent:
        raise RequestError(f"--agent {quoted(agent)} needs its own token or a host's: {whose}")
    if facts:
        raise RequestError(f"--facts needs a host's token: {whose}")
    if acting_for not in (None, me.get("acting_for")):
        raise RequestError(f"--acting-for needs a host's token, or one made for that user: {whose}")
    return remote, me
