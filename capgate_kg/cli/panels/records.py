"""Commands for the audit log and for backups."""

import sys
from typing import Annotated, Any, Literal

import typer

from capgate_kg.cli import options
from capgate_kg.cli.exits import ERROR, UsageError
from capgate_kg.cli.ledger_options import (
    UnusedPolicy,
    describe_call,
    open_ledger,
    say_none,
    to_the_second,
)
from capgate_kg.cli.loading import ledger_location
from capgate_kg.cli.output import counted, print_json, print_table, say, wants_json, warn
from capgate_kg.ledger import Ledger, verification
from capgate_kg.ledger import audit as log
from capgate_kg.ledger.entries import FILTERS
from capgate_kg.ledger.export import export as export_log
from capgate_kg.ledger.records import Entry
from capgate_kg.text import printable

audit = typer.Typer()

_FILTERS = (*FILTERS, "since", "until", "after", "before")


def _filter(name: str, metavar: str, help: str) -> Any:
    return typer.Option(f"--{name}", metavar=metavar, help=help, rich_help_panel="Filters")


Id = Annotated[str | None, _filter("id", "ID", "All that happened to one call.")]
Event = Annotated[str | None, _filter("event", "EVENT", f"{', '.join(log.CHOICES['event'])}.")]
Agent = Annotated[str | None, _filter("agent", "NAME", "The principal that made the call.")]
Capability = Annotated[str | None, _filter("capability", "NAME", "The name that it called.")]
Verdict = Annotated[str | None, _filter("decision", "VERDICT", "allow, escalate or deny.")]
Approver = Annotated[str | None, _filter("approver", "NAME", "The human who answered.")]
Since = Annotated[str | None, _filter("since", "TIME", "From this time, or this day in UTC.")]
Until = Annotated[str | None, _filter("until", "TIME", "Before this time, or all this UTC day.")]
After = Annotated[int | None, _filter("after", "SEQ", "Entries with a higher number.")]
Before = Annotated[int | None, _filter("before", "SEQ", "Entries with a lower number.")]


@audit.callback(invoke_without_command=True)
def listing(
    context: typer.Context,
    id: Id = None,
    event: Event = None,
    agent: Agent = None,
    capability: Capability = None,
    decision: Verdict = None,
    approver: Approver = None,
    since: Since = None,
    until: Until = None,
    after: After = None,
    before: Before = None,
    limit: Annotated[
        int | None, typer.Option("--limit", metavar="N", min=1, help="Default: 100.")
    ] = None,
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """List the last entries of the audit log, in order. With --after, list the next ones."""
    if context.invoked_subcommand is not None:
        if any(value not in (None, (), []) for value in context.params.values()):
            raise UsageError(f"put the options after {context.invoked_subcommand}")
        return
    limit = limit or 100
    with Ledger(ledger_location(ledger)) as opened:
        entries = log.page(opened, limit, newest_first=after is None, **_filters(context))
    entries.sort(key=lambda entry: entry["seq"])
    if wants_json(format):
        print_json(entries)
    elif entries:
        print_table(map(_row, entries), ("Seq", "Time", "Id", "Event", "Call", "Detail"))
        if len(entries) == limit:
            first, last = entries[0]["seq"], entries[-1]["seq"]
            say(f"For more: {f'--before {first}' if after is None else f'--after {last}'}")
    else:
        say_none("No entries.", opened)


@audit.command()
def export(
    context: typer.Context,
    id: Id = None,
    event: Event = None,
    agent: Agent = None,
    capability: Capability = None,
    decision: Verdict = None,
    approver: Approver = None,
    since: Since = None,
    until: Until = None,
    after: After = None,
    before: Before = None,
    policy: options.Policy = None,
    data: options.Data = None,
    ledger: options.Ledger = None,
    format: Annotated[
        Literal["jsonl", "csv", "turtle"], typer.Option("--format", help="Turtle is in PROV-O.")
    ] = "jsonl",
    details: Annotated[
        bool, typer.Option("--details", help="Add values, reasons and messages to JSON Lines.")
    ] = False,
) -> None:
    """Write the whole log. With a policy, Turtle links each entry to its principal."""
    gate = open_ledger(policy, ledger, data)[1] if format == "turtle" else None

    def iri_of(name: str) -> str | None:
        principal = gate.authority.principal(name) if gate else None
        return principal.iri if principal else None

    with _existing(ledger) as opened:
        for piece in export_log(opened, format, iri_of, details=details, **_filters(context)):
            sys.stdout.buffer.write(piece.encode())


@audit.command()
def erase(
    context: typer.Context,
    id: Id = None,
    event: Event = None,
    agent: Agent = None,
    capability: Capability = None,
    decision: Verdict = None,
    approver: Approver = None,
    since: Since = None,
    until: Until = None,
    after: After = None,
    before: Before = None,
    everything: Annotated[bool, typer.Option("--all", help="Of every entry.")] = False,
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Erase the values, reasons and messages of some entries. The chain stays whole."""
    filters = _filters(context)
    if everything == any(value is not None for value in filters.values()):
        raise UsageError("say what to erase: either a filter, such as --id or --until, or --all")
    with Ledger(ledger_location(ledger)) as opened:
        erased = opened.erase(**filters)
    if wants_json(format):
        print_json({"erased": erased})
    else:
        say(f"Erased the details of {counted(erased, 'entry', 'entries')}.")


@audit.command()
def head(
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Print the hash of the last entry. Keep it elsewhere, for verify --head."""
    with _existing(ledger) as opened:
        found = log.head(opened)
    if wants_json(format):
        print_json(found)
    else:
        say(found["head"])


@audit.command()
def verify(
    head: Annotated[
        str | None,
        typer.Option("--head", metavar="HASH", help="An earlier head, which the log must reach."),
    ] = None,
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Find an edited, removed or reordered entry, or spending that differs from the log.

    Exits 1 if there is one.
    """
    with _existing(ledger) as opened:
        result = verification.verify(opened, head)
    if wants_json(format):
        print_json(result)
    elif result["ok"]:
        entries = counted(result["entries"], "entry", "entries")
        print_table([("ok", f"{entries}, with head {result['head']}")])
    else:
        print_table([("FAIL", result["problem"])])
    raise typer.Exit(0 if result["ok"] else ERROR)


def _existing(ledger: str | None) -> Ledger:
    opened = Ledger(ledger_location(ledger))
    with opened.inspecting() as transaction:
        transaction.must_exist(opened.name)
    return opened


def _filters(context: typer.Context) -> dict[str, Any]:
    return {key: context.params[key] for key in _FILTERS}


def _row(entry: Entry) -> tuple[object, ...]:
    details = [finding["code"] for finding in entry.get("findings", ())]
    if said := ": ".join(filter(None, (entry.get("approver"), entry.get("reason")))):
        details = [said]
    event = entry["event"] + (f" {entry['status']}" if "status" in entry else "")
    time = to_the_second(entry["at"])
    return entry["seq"], time, entry["id"], event, describe_call(entry), ", ".join(details)


def backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file that does not exist yet.")],
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Copy the ledger, from SQLite or PostgreSQL, to a SQLite file. Gates can go on running."""
    with Ledger(ledger_location(ledger)) as opened:
        head = opened.backup(file)
    if wants_json(format):
        print_json(head)
    else:
        entries = counted(head["entries"], "entry", "entries")
        say(f"Wrote {printable(file)}: {entries}, with head {head['head']}")


def restore(
    file: Annotated[
        str | None, typer.Argument(metavar="[BACKUP]", help="A file that backup wrote.")
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Use the ledger as it is, though it went backwards.")
    ] = False,
    policy: UnusedPolicy = None,
    data: options.UnusedData = None,
    ledger: options.Ledger = None,
    format: options.Format = None,
) -> None:
    """Fill an empty or missing ledger from a backup, or accept one that you restored yourself."""
    if (file is not None) == accept:
        raise UsageError("give either a BACKUP file or --accept")
    with Ledger(ledger_location(ledger)) as opened:
        head = opened.accept_restore() if file is None else opened.restore(file)
    if wants_json(format):
        print_json(head)
    else:
        say(f"Gates can use {opened.name} again. Its unused approvals have ended.")
    warn("Later spending, sessions, rejections, erasures and revoked tokens are forgotten.")
    warn("So are later suspensions: whoever was suspended since can act again. All loans end.")
    warn("Check suspensions and token list. Sessions are unknown, new ones too, until you have")
    warn("closed the agents' conversations and run: capgate-kg sessions renew --all")
