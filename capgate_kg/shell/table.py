"""What is known of programs: programs.toml, and the user's file of the same name."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from capgate_kg.errors import GateError
from capgate_kg.user_folders import programs_file

FILE_ROLES = {
    *("reads", "searches", "lists", "history", "tracked", "stages", "discards"),
    *("writes", "creates", "moves", "receives"),
}
_TEXT_ROLES = {"", "text", "pattern", "only", "type", "except"}
_OPTION = re.compile(r"(-[^=?:]+)(?:([=?:])(.*))?")


class Program(NamedTuple):
    """One row of the table, whose first lines say what each field means."""

    name: str
    options: str = ""
    operands: str = ""
    here: bool | str = False
    variables: str = ""
    via: str = ""

    def option_roles(self) -> dict[str, tuple[str, str]]:
        """For each option, its mark (=, ?, : or none) and the role of its value."""
        found = map(_OPTION.fullmatch, self.options.split())
        return {each[1]: (each[2] or "", each[3] or "") for each in found if each}


class Table(NamedTuple):
    programs: dict[tuple[str, ...], Program]
    """By the words that start each."""
    values: dict[str, str]
    variables: list[str]


@cache
def table() -> Table:
    known = Table({}, {}, [])
    launchers: dict[str, list[str]] = {}
    for file in (Path(__file__).with_name("programs.toml"), programs_file()):
        try:
            _add(tomllib.loads(file.read_text(encoding="utf-8-sig")), known, launchers)
        except FileNotFoundError:
            continue
        except (OSError, ValueError, TypeError, AttributeError, re.error) as error:
            raise GateError(f"{file} cannot be used: {error}") from None
    return known


def _add(document: dict[str, Any], known: Table, launchers: dict[str, list[str]]) -> None:
    known.variables.extend(document.pop("variables", "").split())
    known.values.update(document.pop("values", {}))
    launchers.update(document.pop("launchers", {}))
    roles = FILE_ROLES | _TEXT_ROLES | known.values.keys()
    for names, fields in document.items():
        program = Program(names, **fields)
        used = {*re.findall(r"[=?:](\S*)", program.options), *program.operands.rstrip(".").split()}
        if unknown := (used - roles) | ({program.via} - {"", *launchers}):
            raise ValueError(f'"{names}" uses "{min(unknown)}", which is not defined')
        for name in names.split(", "):
            for launcher in ("", *launchers.get(program.via, ())):
                known.programs[tuple(f"{launcher}{name}".split())] = program._replace(name=name)
