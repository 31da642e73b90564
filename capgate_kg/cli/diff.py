"""`capgate-kg diff`."""

import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from capgate_kg.cli import ERROR, options
from capgate_kg.cli.output import counted, print_json, say, wants_json
from capgate_kg.cli.progress import progress_bar
from capgate_kg.decision.request import MAX_REQUEST_BYTES, parse_fields
from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.questions.words import some_of
from capgate_kg.syntax import json_text
from capgate_kg.syntax.json_lines import numbered_values

MAY_WIDEN = 3

app = typer.Typer()


@app.command()
def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The policy as it was.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The policy as it would be.")],
    policy: Annotated[
        list[str] | None,
        typer.Option("--policy", "-p", metavar="PATH", help="A part that both policies share."),
    ] = None,
    requests: Annotated[
        str | None,
        typer.Option(
            "--requests",
            metavar="FILE",
            help="Also replay requests or cases from a JSON Lines file, or from - (stdin).",
        ),
    ] = None,
    format: options.Format = None,
) -> None:
    """Show whose authority widens or narrows between two policies. Reads no ledger.

    Exits 0 if nothing may widen, 3 if something may, and 1 for an error.
    """
    before, after = (Gate.load([source, *(policy or ())]) for source in (old, new))
    replayed = None if requests is None else _replay(before, after, requests)
    with progress_bar("Comparing principals") as progress:
        report = dict(before.diff(after, progress=progress))
    if replayed is not None:
        report["replay"] = replayed
    if wants_json(format):
        print_json(report)
    else:
        _print_text(report)
    if replayed is not None and replayed["errors"]:
        raise typer.Exit(ERROR)
    raise typer.Exit(MAY_WIDEN if report["may_widen"] else 0)


def _replay(before: Gate, after: Gate, path: str) -> dict[str, Any]:
    count, flips, errors = 0, [], []
    with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
        for number, line in numbered_values(stream, MAX_REQUEST_BYTES):
            count += 1
            try:
                for flip in before.replay(after, [parse_fields(line)]):
                    del flip["index"]
                    flips.append({"line": number, **flip})
            except RequestError as error:
                errors.append({"line": number, "error": str(error)})
    if not count:
        raise RequestError("--requests holds no request")
    return {"requests": count, "flips": flips, "errors": errors}


def _print_text(report: Mapping[str, Any]) -> None:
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
