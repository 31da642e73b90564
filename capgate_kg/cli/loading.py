"""From the shared options and the environment to a `Gate`."""

import os
from collections.abc import Sequence
from pathlib import Path

from capgate_kg.cli.exits import UsageError
from capgate_kg.errors import PolicyError, Problem
from capgate_kg.gate import Gate
from capgate_kg.policy import Document, Source

MAX_SPEC_BYTES = 16 * 2**20


def policy_sources(policy: Sequence[str] | None) -> list[str]:
    """The values of `-p`, or else CAPGATE_POLICY, whole. Raises UsageError if there is neither."""
    if policy:
        return list(policy)
    if source := os.environ.get("CAPGATE_POLICY"):
        return [source]
    raise UsageError("no policy: give -p PATH, or set CAPGATE_POLICY")


def data_sources(data: Sequence[str] | None) -> list[str]:
    """The values of `--data`, or else CAPGATE_DATA, whole."""
    if data and "" in data:
        raise UsageError("--data is empty")
    return list(data or filter(None, [os.environ.get("CAPGATE_DATA")]))


def ledger_location(ledger: str | None) -> str | None:
    """The value of `--ledger`, or else CAPGATE_LEDGER. None means the default file."""
    if ledger == "":
        raise UsageError("--ledger is empty")
    return ledger or os.environ.get("CAPGATE_LEDGER") or None


def load_gate(
    policy: Sequence[str] | None,
    ledger: str | None = None,
    agent_path: str | None = None,
    data: Sequence[str] | None = None,
) -> Gate:
    """The gate that `-p`, `--ledger`, `--agent-path` and `--data` describe."""
    sources: list[Source] = (
        [*policy_sources(policy)] if agent_path is None else [*(policy or ()), _spec(agent_path)]
    )
    return Gate.load(sources, ledger=ledger_location(ledger), data=data_sources(data))


def _spec(path: str) -> Document:
    from capgate_kg.policy.spec import spec_file_document

    if not path:
        raise UsageError("--agent-path is empty")
    with Path(path).open("rb") as file:
        data = file.read(MAX_SPEC_BYTES + 1)
    if len(data) > MAX_SPEC_BYTES:
        raise PolicyError([Problem(f"a spec may have at most {MAX_SPEC_BYTES >> 20} MiB", path)])
    return spec_file_document(path, data)
