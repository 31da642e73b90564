"""Writing a draft: all of it or none, and never over anything."""

import os
from contextlib import ExitStack, suppress
from itertools import takewhile
from pathlib import Path

from capgate_kg.adapters.drafting.drafts import Draft
from capgate_kg.adapters.drafting.tools import DraftError
from capgate_kg.adapters.proxy.pins import FILE as PINS
from capgate_kg.errors import PolicyError
from capgate_kg.gate import Gate
from capgate_kg.gate.cases import run_cases
from capgate_kg.policy import digest_of, read_documents
from capgate_kg.syntax import json_text
from capgate_kg.text import printable

POLICY, CASES = "policy.ttl", "cases.jsonl"


def check_free(folder: Path) -> None:
    """Raises DraftError if a draft would meet something that is already there."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise DraftError(f"{printable(str(folder))} is not a folder")
    for path in (folder / POLICY, folder / CASES, folder / PINS):
        if os.path.lexists(path):
            raise DraftError(f"{printable(str(path))} already exists: choose another folder")


def write_draft(folder: Path, draft: Draft, pins: str | None = None) -> None:
    """Write the files, and prove that they load and pass. On any failure, take them away again."""
    check_free(folder)
    cases = "".join(json_text.dumps(case) + "\n" for case in draft.cases)
    with ExitStack() as undo:
        absent = takewhile(lambda path: not path.exists(), (folder, *folder.parents))
        for path in reversed(list(absent)):
            path.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, path)
        texts = {POLICY: draft.policy, CASES: cases} | ({} if pins is None else {PINS: pins})
        for name, text in texts.items():
            with (path := folder / name).open("xb") as file:
                undo.callback(path.unlink)
                file.write(text.encode())
        _prove(folder)
        undo.pop_all()


def _prove(folder: Path) -> None:
    gate = Gate.load(folder / POLICY)
    if not _is_alone(folder, gate.policy.digest):
        raise DraftError(
            f"{printable(str(folder))} holds other RDF files, which would become part of the "
            "policy: choose a new folder"
        )
    for result in run_cases(gate, folder / CASES):
        if result.failure is not None:
            raise DraftError(f"the draft fails its own case {result.line}: {result.failure}")


def _is_alone(folder: Path, digest: str) -> bool:
    try:
        return digest_of(read_documents([folder])) == digest
    except PolicyError:
        return False


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
