"""Putting requests to the gate, one or a batch, for `authorize` and `admit`."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from capgate_kg.cli.exits import ERROR, EXIT_CODES, UsageError
from capgate_kg.cli.output import print_json, wants_json
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import KEYS, MAX_REQUEST_BYTES, checked_fields, parse_fields
from capgate_kg.errors import GateError, RequestError
from capgate_kg.gate import Gate

Answer: TypeAlias = Callable[[Mapping[str, Any]], tuple[Decision, dict[str, Any]]]
"""From a request's fields to the decision, and the JSON object to print for it."""


def request_fields(**options: str | None) -> dict[str, Any]:
    """The request options that were given, with their JSON parsed. Raises RequestError."""
    fields: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    for key in ("args", "facts", "history"):
        if key in fields:
            try:
                fields[key] = parse_fields(fields[key])
            except RequestError as error:
                raise RequestError(f"--{key}: {error}") from None
            if not isinstance(fields[key], dict):
                raise RequestError(f"--{key} must be a JSON object")
    return fields


def facts_adder(url: str | None) -> Callable[[Mapping[str, Any]], Mapping[str, Any]]:
    """Adds to a request's fields what `--facts-from` says of it."""
    if url is None:
        return lambda fields: fields
    from capgate_kg.gate.remote.facts import facts_service

    return facts_service(url).added_to


def check_usage(fields: Mapping[str, Any], batch: str | None, agent_path: str | None) -> None:
    """Raises UsageError unless the options give either one whole request or a batch."""
    if batch == "":
        raise UsageError("--batch is empty")
    if batch is not None:
        if fields:
            option = next(iter(fields)).replace("_", "-")
            raise UsageError(f"--{option} cannot go with --batch: each line is a whole request")
    elif not fields and agent_path is None:
        raise UsageError("give --agent NAME and --capability NAME, or --batch FILE")
    elif "agent" not in fields and agent_path is None:
        raise UsageError("give --agent NAME")
    elif "capability" not in fields:
        raise UsageError("give --capability NAME")


def answer_one(gate: Gate, fields: Mapping[str, Any], answer: Answer, format: str | None) -> int:
    """Answer and print one request, and return the exit code. A spec supplies its own agent."""
    if "agent" not in fields:
        names = list(gate.authority.principal_names())
        if len(names) > 1:
            raise UsageError("give --agent NAME: the policy has several principals")
        fields = {"agent": names[0], **fields}
    decision, report = answer(fields)
    if wants_json(format):
        print_json(report)
    else:
        from capgate_kg.cli.verdicts import print_decision

        print_decision(gate, decision, report)
    return EXIT_CODES[decision.verdict]


def answer_batch(
    path: str, answer: Answer, format: str | None, keys: tuple[str, ...] = KEYS
) -> int:
    """Answer each line of a file or of "-" before reading the next. Returns the worst exit code."""
    if path == "-":
        if sys.stdin is None:
            raise RequestError("the batch cannot be read: standard input is closed")
        return _answer_lines(sys.stdin.buffer, answer, format, keys)
    with Path(path).open("rb") as file:
        return _answer_lines(file, answer, format, keys)


def _answer_lines(
    stream: BinaryIO, answer: Answer, format: str | None, keys: tuple[str, ...]
) -> int:
    from capgate_kg.cli.verdicts import print_summary
    from capgate_kg.syntax.json_lines import numbered_values

    show = print_json if wants_json(format) else print_summary
    codes = set()
    for number, line in numbered_values(stream, MAX_REQUEST_BYTES):
        try:
            decision, report = answer(checked_fields(parse_fields(line), keys))
            codes.add(EXIT_CODES[decision.verdict])
        except GateError as error:
            report = {"error": f"line {number}: {error}"}
            codes.add(ERROR)
        show(report)
        sys.stdout.flush()
    if not codes:
        raise RequestError("the batch holds no request")  # Exit code 0 would read as allow.
    return ERROR if ERROR in codes else max(codes)
