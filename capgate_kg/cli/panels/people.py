"""Commands that suspend principals and lend roles."""

import os
import sys
from typing import Annotated

import typer

from capgate_kg.admission import grants as lending
from capgate_kg.admission.suspending import known
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.ledger_options import (
    UnusedPolicy,
    open_ledger,
    say_none,
    seconds_of,
    to_the_second,
)
from capgate_kg.cli.loading import ledger_location, load_gate
from capgate_kg.cli.output import print_json, print_table, say, wants_json
from capgate_kg.errors import GateError
from capgate_kg.ledger import Ledger, audit
from capgate_kg.ledger import suspensions as stored
from capgate_kg.ledger.entries import OPERATOR
from capgate_kg.text import quoted

Name = Annotated[str, typer.Argument(metavar="NAME", help="An agent's or a human's name.")]
By = Annotated[str | None, typer.Option("--as", metavar="NAME", help="Your name, for the log.")]
Why = Annotated[str | None, typer.Option("--reason", metavar="TEXT", help="Kept in the log.")]


def suspend(
    name: Name,
    by: By = None,
    reason: Why = None,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Deny every call whose chain includes NAME, on every gate that uses this ledger.

    It needs no policy. If one is given and it loads, the name is checked against it.
    """
    iri = _iri_of(name, policy, data)
    with Ledger(ledger_location(ledger)) as opened:
        is_used = opened.has_history()
        with stored.changing(opened) as transaction:
            record = stored.suspend(transaction, name, by, reason, iri)
        if not is_used:
            sys.stderr.write(f"No gate has used {opened.name} yet. Is it the right one?\n")
        elif iri is None and not _is_in_the_log(opened, name):  # Last, as a long log is slow.
            unseen = f"{quoted(name)} has made no call and given no answer"
            sys.stderr.write(f"{unseen}. Is it misspelt?\n")
    if wants_json(format):
        print_json(record)
    else:
        say(f"{name} is suspended, since {to_the_second(record['suspended_at'])}.")


def _is_in_the_log(ledger: Ledger, name: str) -> bool:
    called = audit.page(ledger, 1, event="admit", agent=name)
    return bool(called or audit.page(ledger, 1, approver=name))


def _iri_of(name: str, policy: list[str] | None, data: list[str] | None) -> str | None:
    if not (policy or os.environ.get("CAPGATE_POLICY")):
        return None
    try:
        gate = load_gate(policy, data=data)
    except (GateError, OSError):
        sys.stderr.write("The policy does not load, so the name was not checked against it.\n")
        return None
    return known(gate.engine, name).iri


def resume(
    name: Name,
    by: By = None,
    reason: Why = None,
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """End a suspension. It needs no policy."""
    with Ledger(ledger_location(ledger)) as opened:
        record = opened.resume(name, by, reason)
    if wants_json(format):
        print_json(record)
    else:
        say(f"{name} is no longer suspended.")


def suspensions(
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List who is suspended, oldest first."""
    with Ledger(ledger_location(ledger)) as opened:
        found = opened.suspensions()
    if wants_json(format):
        print_json(found)
    elif found:
        rows = (
            (it["name"], to_the_second(it["suspended_at"]), it["by"] or OPERATOR, it["reason"])
            for it in found
        )
        print_table(rows, ("Name", "Since", "By", "Reason"))
    else:
        say_none("Nobody is suspended.", opened)


def grant(
    role: Annotated[
        str | None, typer.Argument(metavar="[ROLE]", help="A role that has cg:grantableBy.")
    ] = None,
    to: Annotated[str | None, typer.Option("--to", metavar="NAME", help="The borrower.")] = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="Such as 30m, 4h or 2d.")
    ] = None,
    by: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="The human who lends, or revokes.")
    ] = None,
    reason: Why = None,
    revoke: Annotated[
        str | None, typer.Option("--revoke", metavar="ID", help="End this loan instead.")
    ] = None,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Lend a role for a time, or end a loan early. Ending one needs no policy."""
    if revoke is not None:
        if (role, to, duration) != (None, None, None):
            raise UsageError("--revoke takes no ROLE, --to or --for")
        with Ledger(ledger_location(ledger)) as opened:
            record = lending.revoke(None, opened, revoke, by, reason)
        words = f"Revoked {revoke}: the loan of {record['name']} to {record['to']} has ended."
    elif role is None or to is None or duration is None or by is None or reason is None:
        raise UsageError("a loan takes ROLE, --to NAME, --for DURATION, --as HUMAN and --reason")
    else:
        seconds = seconds_of("--for", duration)
        with load_gate(policy, ledger, data=data) as gate:
            record = gate.grant(role, to, seconds, by, reason)
        until = to_the_second(record["expires_at"])
        words = f"Granted {record['id']}: {to} holds {record['name']} until {until}."
    if wants_json(format):
        print_json(record)
    else:
        say(words)


def grants(
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List the roles on loan. With a policy, it also says which loans do not count, and why."""
    opened, gate = open_ledger(policy, ledger, data)
    with opened:
        found = lending.listing(gate.engine if gate else None, opened)
    if wants_json(format):
        print_json(found)
    elif found:
        rows = (
            (
                *(it["id"], it["name"], it["to"], it["by"], to_the_second(it["expires_at"])),
                f"does not count: {it['void']}" if it["void"] else it["reason"],
            )
            for it in found
        )
        print_table(rows, ("Id", "Role", "To", "By", "Until", "Reason"))
    else:
        say_none("No role is on loan.", opened)
