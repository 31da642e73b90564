"""The audit log as CSV, in which a spreadsheet finds text and never a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from capgate_kg.syntax.iris import local_name
from capgate_kg.text import printable

_FIELDS = (
    *("seq", "at", "id", "event", "status", "decision", "agent", "acting_for", "capability"),
    *("amount", "unit", "approver", "reason", "target", "session"),
)
_FORMULA_STARTS = "=+-@\uff1d\uff0b\uff0d\uff20"  # Some locales take the full-width forms too.


def as_csv(entries: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    # Without the mark, Excel reads UTF-8 as the system's own encoding.
    yield (
        "\ufeff" + ",".join((*_FIELDS, "values", "findings", "charges", "policy", "hash")) + "\r\n"
    )
    for entry in entries:
        cells = {key: entry.get(key) for key in _FIELDS}
        cells["approver"] = ", ".join(entry.get("approvers", ())) or cells["approver"]
        lists = (
            [f"{path} = {', '.join(texts)}" for path, texts in entry.get("values", {}).items()],
            [each.get("message", each["code"]) for each in entry.get("findings", ())],
            [f"{it['amount']} to {local_name(it['budget'])}" for it in entry.get("charges", ())],
        )
        row = [*cells.values(), *map(" | ".join, lists), entry.get("policy"), entry["hash"]]
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(_inert, row))
        yield line.getvalue()


def _inert(value: object) -> str:
    """A spreadsheet set to split at semicolons starts a cell after each, whatever the quotes."""
    parts = printable("" if value is None else str(value)).split(";")
    return ";".join(f"'{part}" if _is_formula(part) else part for part in parts)


def _is_formula(text: str) -> bool:
    return text.lstrip(' "').startswith(tuple(_FORMULA_STARTS))
