"""Commands for sessions."""

import sys
from typing import Annotated

import typer

from capgate_kg.admission.records import PAGE
from capgate_kg.admission.sessions import overview, sharing
from capgate_kg.cli import options
from capgate_kg.cli.exits import UsageError
from capgate_kg.cli.ledger_options import Id, open_ledger, say_none, to_the_second
from capgate_kg.cli.loading import load_gate
from capgate_kg.cli.output import counted, print_json, print_table, say, wants_json
from capgate_kg.decision.request import MAX_REQUEST_BYTES, parse_fields
from capgate_kg.enforce.outcome import session_rows
from capgate_kg.errors import RequestError
from capgate_kg.ledger.sessions import is_shared
from capgate_kg.syntax.paths import UNKNOWN

Name = Annotated[str, typer.Argument(metavar="NAME", help="The session.")]
Limit = Annotated[
    int,
    typer.Option("--limit", metavar="N", min=1, max=overview.MAX_SHOWN, help="The most to show."),
]


def tell(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message. - is stdin.")],
    session: Annotated[str, typer.Option("--session", metavar="NAME", help="The conversation.")],
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Add the user's own words to a session. Never pass on what a tool or a model wrote."""
    given = _read(text)
    with load_gate(policy, ledger, data=data) as gate:
        gate.tell(session, given)
        note = "" if gate.hears() else " No rule reads the words, so they were not kept."
        if sharing.has_ended(gate.ledger, session):
            note = " That session has ended, so the words were not kept."
    _done(format, f"Told {session}.{note}", session=session)


def record(
    id: Id,
    result: Annotated[
        str | None,
        typer.Option("--result", metavar="JSON", help="What the tool gave. - is stdin."),
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="The call failed.")] = False,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Say, once, how an admitted call ended. Unless it --failed, it succeeded."""
    given = "null" if result is None else _read(result)
    try:
        value = UNKNOWN if given is None else parse_fields(given)
    except RequestError as error:
        raise RequestError(f"--result: {error} (text goes in double quotes)") from None
    with load_gate(policy, ledger, data=data) as gate:
        gate.record(id, value, failed=failed)
    status = "failed" if failed else "succeeded"
    _done(format, f"Recorded that {id} {status}.", id=id, status=status)


def _read(value: str) -> str | None:
    """None for more than anything could keep."""
    if value != "-":
        return value
    content = sys.stdin.buffer.read(MAX_REQUEST_BYTES + 1)
    try:
        return None if len(content) > MAX_REQUEST_BYTES else content.decode("utf-8-sig")
    except UnicodeError:
        raise RequestError("standard input is not UTF-8 text") from None


def _done(format: str | None, words: str, **fields: object) -> None:
    if wants_json(format):
        print_json(fields)
    else:
        say(words)


sessions = typer.Typer(help="List, show and end sessions. With no command, it lists them.")


@sessions.callback(invoke_without_command=True)
@sessions.command("list")
def list_sessions(
    context: typer.Context,
    limit: Limit = PAGE,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List the sessions that have not ended, the latest to be active first."""
    if command := context.invoked_subcommand:
        if policy or data or ledger or format or limit != PAGE:
            raise UsageError(f"put the options after the word {command}")
        return
    opened, _ = open_ledger(policy, ledger, data)
    with opened:
        found = overview.listing(opened, limit)
    if wants_json(format):
        print_json(found)
    elif found:
        rows = (
            (s["session"], s["calls"], *map(to_the_second, (s["active_at"], s["expires_at"])))
            for s in found
        )
        print_table(rows, ("Session", "Calls", "Last active", "Expires"))
    else:
        say_none("No session is active.", opened)


@sessions.command()
def show(
    name: Name,
    limit: Limit = PAGE,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Show what is kept of a session's latest calls and messages."""
    opened, gate = open_ledger(policy, ledger, data)
    with opened:
        found = overview.show(opened, gate.engine if gate else None, name, limit)
    if wants_json(format):
        print_json(found)
    else:
        say(f"{name}  {found['status']}  {counted(found['calls'], 'call')}")
        print_table(session_rows(found), indent=2)


@sessions.command()
def end(
    name: Name,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """End a session and erase its values. Rules then find its history unknown, not empty."""
    opened, _ = open_ledger(policy, ledger, data)
    with opened:
        overview.end(opened, name)
    note = " It is shared: run `sessions renew` to start the next." if is_shared(name) else ""
    _done(format, f"Ended {name}, and erased its values.{note}", session=name, status="ended")


@sessions.command()
def renew(
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="NAME", help="Whose session it is.")
    ] = None,
    acting_for: Annotated[
        str | None, typer.Option("--acting-for", metavar="NAME", help="The user whom it serves.")
    ] = None,
    everybody: Annotated[
        bool, typer.Option("--all", help="Every agent's. After a restore, new names start clean.")
    ] = False,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Replace an agent's shared session that has ended. First close its old conversations."""
    if (agent is not None) == everybody or (everybody and acting_for):
        raise UsageError("give either --agent, with any --acting-for, or --all")
    opened, _ = open_ledger(policy, ledger, data)
    with opened:
        if agent is None:
            names = sharing.renew_all(opened)
            words = f"Started {counted(len(names), 'shared session')}. New names start clean."
            _done(format, words, sessions=names)
        else:
            name = sharing.renew(opened, agent, acting_for)
            _done(format, f"Started {name}.", session=name, status="active")
