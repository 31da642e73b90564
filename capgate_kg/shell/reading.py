"""A line as rules see it, at `$.shell`."""

import json
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from capgate_kg.shell import NotUnderstood
from capgate_kg.shell.lines import MAX_COMMANDS, RUNS_ITS_WORDS, commands_of, glimpsed
from capgate_kg.shell.programs import Command, recognised
from capgate_kg.shell.words import Machine
from capgate_kg.syntax.file_names import spelt
from capgate_kg.syntax.paths import UNKNOWN

MAX_LENGTH = 100_000
MAX_FILES = 1000

SEARCHING = ("searches", "tracked", "stages")
WRITING = ("writes", "creates", "receives")


class Line(NamedTuple):
    """Unless it is understood, its commands are a guess."""

    is_understood: bool
    commands: list[Command]


def read_line(text: str, machine: Machine) -> Line:
    if len(text) > MAX_LENGTH:
        return Line(False, [])
    try:
        commands = list(map(recognised, commands_of(text, machine)))
        if any(each.name is None and RUNS_ITS_WORDS.search(_text(each)) for each in commands):
            raise NotUnderstood("it hands a line to another shell")
    except NotUnderstood:
        return Line(False, list(map(recognised, islice(glimpsed(text, machine), MAX_COMMANDS))))
    # One command could make a file that another's pattern then matches.
    makers = [c for c in commands if c.name is None or any(r in WRITING for r, _ in c.files)]
    races = any(c.simple.has_pattern and any(m is not c for m in makers) for c in commands)
    return Line(not races and sum(len(each.files) for each in commands) <= MAX_FILES, commands)


def for_rules(text: object, facts: dict[str, Any] | None) -> Any:
    """The value of `$.shell.NAME`, where `text` is the argument of that name."""
    if not isinstance(text, str):
        return UNKNOWN
    folder, shell = (facts or {}).get("cwd"), (facts or {}).get("shell")
    home, globs = (shell.get("home"), shell.get("globs")) if type(shell) is dict else (None, None)
    text, known = text[: MAX_LENGTH + 1], json.dumps(globs) if globs else "{}"
    return _described(text, _absolute(folder) or ".", _absolute(home), known)


def _absolute(path: object) -> str | None:
    return path if isinstance(path, str) and path.startswith("/") else None


@lru_cache(maxsize=16)  # Each condition of a policy asks again.
def _described(text: str, folder: str, home: str | None, globs: str) -> dict[str, Any]:
    known = json.loads(globs)

    def matches(start: str, pattern: str) -> list[str] | None:
        names = known.get(start, {}).get(pattern)
        return names if type(names) is list else None

    line = read_line(text, Machine(folder, home, matches))
    paths = dict.fromkeys(path for command in line.commands for _, path in command.files)
    return {
        "understood": line.is_understood,
        "commands": list(map(_command, line.commands)) if line.is_understood else UNKNOWN,
        "unrecognised": [_text(each) for each in line.commands if each.name is None],
        "named": [spelt([path]) for path in islice(paths, MAX_FILES)],
    }


def _text(command: Command) -> str:
    return " ".join(word.text for word in command.simple.words)


def _command(command: Command) -> dict[str, Any]:
    simple, words = command.simple, [word.text for word in command.simple.words]
    # Which files a search reaches, or a program that is not known, only the disk could tell.
    doubt = [] if command.name else [None]
    certain = [(role, path) for role, path in command.files if role != "mentions"]
    reads = [None if role in SEARCHING else path for role, path in certain if role not in WRITING]
    return {
        "name": command.name or UNKNOWN,
        "program": UNKNOWN if simple.assignments and not command.name else words[0],
        "words": words,
        "text": _text(command),
        "assignments": simple.assignments,
        "options": command.options,
        "operands": command.operands,
        "folder": command.folder,
        "redirections": [{"operator": op, "target": to} for op, to in simple.redirections],
        "reads": reads + doubt,
        "writes": [path for role, path in command.files if role in WRITING] + doubt,
    }
