"""The command that compares two policies."""

import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from capgate_kg.cli import options
from capgate_kg.cli.exits import ERROR, UsageError
from capgate_kg.cli.loading import data_sources, policy_sources
from capgate_kg.cli.output import counted, print_json, say, wants_json, warn
from capgate_kg.cli.progress import progress_bar
from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.ledger.observations import read_lines
from capgate_kg.questions.diff import Side
from capgate_kg.questions.diff.replay import Replay
from capgate_kg.questions.words import some_of
from capgate_kg.syntax import json_text

MAY_WIDEN = 3


def diff(
    old: Annotated[
        str | None, typer.Argument(metavar="[OLD]", help="The policy as it was.")
    ] = None,
    new: Annotated[
        str | None,
        typer.Argument(metavar="[NEW]", help="The policy as it would be, if it changes."),
    ] = None,
    policy: Annotated[
        list[str] | None,
        typer.Option("--policy", "-p", metavar="PATH", help="A part that both policies share."),
    ] = None,
    data: Annotated[
        list[str] | None,
        typer.Option("--data", metavar="PATH|URL", help="Data that both sides share."),
    ] = None,
    old_data: Annotated[
        list[str] | None,
        typer.Option("--old-data", metavar="PATH|URL", help="The data as it was."),
    ] = None,
    new_data: Annotated[
        list[str] | None,
        typer.Option("--new-data", metavar="PATH|URL", help="The data as it would be."),
    ] = None,
    requests: Annotated[
        str | None,
        typer.Option(
            "--requests",
            metavar="FILE",
            help="Also replay a record, or requests or cases as JSON Lines, or - (stdin).",
        ),
    ] = None,
    format: options.Format = None,
) -> None:
    """Show whose authority widens or narrows between two policies. Reads no ledger.

    To compare two versions of the data, give one policy, with --old-data and --new-data.

    Exits 0 if nothing may widen, 3 if something may, and 1 for an error.
    """
    if new is None and not (old_data and new_data):
        raise UsageError("give two policies, OLD and NEW, or one with --old-data and --new-data")
    # CAPGATE_DATA is one version of the data: beside two others, it would hide their differences.
    shared = data_sources(data) if data or not (old_data or new_data) else []
    before, after = (
        Gate.load(
            policy_sources(policy) if source is None else [source, *(policy or ())],
            data=[*shared, *(own or ())],
        )
        for source, own in ((old, old_data), (old if new is None else new, new_data))
    )
    replayed = None if requests is None else _replay(before, after, requests)
    with progress_bar("Comparing principals") as progress:
        report = dict(before.diff(after, progress=progress))
    if replayed is not None:
        report["replay"] = replayed
    if wants_json(format):
        print_json(report)
    else:
        _print_diff(report)
    if replayed is not None and replayed["errors"]:
        raise typer.Exit(ERROR)
    raise typer.Exit(MAY_WIDEN if report["may_widen"] else 0)


def _replay(before: Gate, after: Gate, path: str) -> dict[str, Any]:
    count, flips, errors, torn = 0, [], [], []
    both = Replay(*(Side(gate.engine, gate.decide) for gate in (before, after)))
    with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
        for line in read_lines(stream):
            count += line.kind in ("call", "error")
            try:
                if line.kind == "error":
                    raise RequestError(line.fields["error"])
                if line.kind == "torn":
                    torn.append(line.number)
                elif flip := both.flip(line):
                    flips.append({"line": line.number, **flip})
            except RequestError as error:
                errors.append({"line": line.number, "error": str(error)})
    if not count:
        raise RequestError("--requests holds no request")
    for number in torn:
        warn(f"warning: line {number} was cut short as it was written, and is left out")
    return {"requests": count, "flips": flips, "errors": errors}


def _print_diff(report: Mapping[str, Any]) -> None:
    for change in report["changes"]:
        names = f" calling {some_of(change['names'], 5)}" if change["names"] else ""
        say(f"{change['effect'].replace('-', ' ')}: {some_of(change['principals'], 5)}{names}")
        say(f"  {change['text']}")
        if witness := change["witness"]:
            spent = witness["used_up"]
            given = f", once budget {spent['text']} is used up" if spent else ""
            say(f"  {_flip(witness)}{given}")
    if replayed := report.get("replay"):
        for flip in replayed["flips"]:
            say(f"line {flip['line']}: {_flip(flip)}")
        say(f"{len(replayed['flips']):,} of {counted(replayed['requests'], 'request')} flipped.")
    effects = {change["effect"] for change in report["changes"]}
    if "widens" in effects:
        say("Authority widens.")
    else:
        say("Authority may widen." if report["may_widen"] else "Nothing widens.")
    for error in replayed["errors"] if replayed else ():
        say(f"error: line {error['line']} was not replayed: {error['error']}")


def _flip(flip: Mapping[str, Any]) -> str:
    return f"{flip['old']} -> {flip['new']}: {json_text.dumps(flip['request'])}"
