"""What only this machine's disk can tell of a shell line, as `$.facts.shell`."""
# ruff: noqa: PTH110, PTH112, PTH113, PTH114 - Unlike pathlib, os.path takes too long a name.

import glob
import os
from collections.abc import Iterator
from itertools import islice
from os.path import exists, isdir, isfile, islink, lexists, normpath, realpath
from pathlib import Path
from typing import Any

from capgate_kg.adapters.hook.contents import ANY_ENDING, Inspector, endings_of, holds_credential
from capgate_kg.adapters.hook.imports import MAX_BYTES
from capgate_kg.adapters.hook.targets import is_path
from capgate_kg.shell.lines import joined
from capgate_kg.shell.programs import Command
from capgate_kg.shell.reading import MAX_FILES, SEARCHING, WRITING, Line, read_line
from capgate_kg.shell.words import Machine
from capgate_kg.syntax.spellings import readings

MAX_WILD_FOLDERS = 4

_ACCESS = {
    **dict.fromkeys(("reads", "history", "searches", "tracked"), "read"),
    **dict.fromkeys(WRITING, "write"),
    **dict.fromkeys(("lists", "discards", "stages"), "list"),
    "mentions": "mention",
}


def shell_facts(text: str, cwd: str, inspector: Inspector) -> dict[str, Any]:
    """`is_complete` says that `files` has every file that the line's words lead to."""
    globs: dict[str, dict[str, list[str] | None]] = {}

    def matches(folder: str, pattern: str) -> list[str] | None:
        return globs.setdefault(folder, {}).setdefault(pattern, _matches(folder, pattern))

    home = str(Path.home())
    line = read_line(text, Machine(cwd, home, matches))
    files = list(islice(_files(line, inspector), MAX_FILES + 1))
    is_complete = line.is_understood and len(files) <= MAX_FILES
    is_complete = is_complete and all(map(_is_plain, line.commands))
    return {"home": home, "globs": globs, "is_complete": is_complete, "files": files}


def _matches(folder: str, pattern: str) -> list[str] | None:
    if sum("*" in part for part in pattern.split("/")) > MAX_WILD_FOLDERS or not is_path(pattern):
        return None
    names = sorted(islice(glob.iglob(pattern, root_dir=folder), MAX_FILES + 1))  # noqa: PTH207
    return names if len(names) <= MAX_FILES and all(map(is_path, names)) else None


def _files(line: Line, inspector: Inspector) -> Iterator[dict[str, Any]]:
    folders = {each for c in line.commands for each in (c.folder, c.simple.folder)}
    for folder in sorted(filter(is_path, folders)):
        yield {**inspector.workplace.describe(readings(folder)), "access": "list"}
    writers = sum(any(role == "writes" for role, _ in each.files) for each in line.commands)
    for command in line.commands:
        globs = (glob for role, glob in command.filters if role == "only" and glob[:1] != "!")
        sought = (("mentions", joined(command.folder, glob.lstrip("/"))) for glob in globs)
        for role, path in dict.fromkeys((*command.files, *sought)):
            if not is_path(path) or (role == "receives" and isfile(Path(path).parent)):
                continue
            file = {**inspector.workplace.describe(readings(path)), "access": _ACCESS[role]}
            if line.is_understood and role in WRITING:
                content = _content(command, path) if writers == 1 else None
                file["reads_are_allowed"] = role == "creates" or (
                    content is not None
                    and inspector.allows_imports({"content": content}, file["paths"])
                )
            elif line.is_understood and _is_searched(role, path, command):
                endings = [end for each in command.filters for end in endings_of(*each)]
                ignoring = not writers and _obeys_gitignore(command)
                allows = inspector.allows_search(file, tuple(endings) or ANY_ENDING, ignoring)
                file["reads_are_allowed"] = allows
            yield file


def _obeys_gitignore(command: Command) -> bool:
    """A glob outranks it, and git searches a tracked file even if it is ignored."""
    has_glob = any(role == "only" for role, _ in command.filters)
    return command.name == "rg" and not has_glob


def _is_searched(role: str, path: str, command: Command) -> bool:
    return (role in SEARCHING or (role == "history" and _compares_folders(command))) and isdir(path)


def _compares_folders(command: Command) -> bool:
    """If either of its two paths is outside the repository, git diff works as diff -r does."""
    top = _top(command.folder)
    paths = (Path(realpath(path)) for role, path in command.files if role == "history")
    return len(command.operands) > 1 and not (top and all(p.is_relative_to(top) for p in paths))


def _content(command: Command, path: str) -> str | None:
    """What the file will hold, where the line itself spells that out."""
    given = dict(command.simple.redirections)
    if len(given) < len(command.simple.redirections):
        return None
    if not given and command.files[-1].role == "receives":
        source = command.files[0].path  # A link would lead elsewhere from its new place.
        return None if islink(source) else _text_of(source)
    if command.name == "cat" and len(command.simple.words) == 1 and "<<" in given:
        text = given.pop("<<")
    elif command.name == "echo" and not command.options:
        text = " ".join(command.operands) + "\n"
        if "\\" in text or text.startswith("-"):  # Shells differ on escapes and options.
            return None
    else:
        return None
    before = _text_of(path) if list(given) == [">>"] else "" if list(given) == [">"] else None
    return None if before is None else before + text


def _text_of(path: str) -> str | None:
    if not lexists(path):
        return ""
    if not isfile(path) or not os.access(path, os.R_OK) or Path(path).stat().st_size > MAX_BYTES:
        return None
    return Path(path).read_bytes().decode(errors="replace")


def _top(folder: str) -> Path | None:
    """The nearest folder that git might take for a repository."""
    start = Path(realpath(folder))
    around = (start, *start.parents)
    return next((f for f in around if lexists(f / ".git") or isfile(f / "HEAD")), None)


def _is_plain(command: Command) -> bool:
    """Whether the disk leaves the command meaning what its words say."""
    paths = [command.folder, *(path for _, path in command.files)]
    if command.name is None or not all(map(is_path, paths)):
        return False
    if any(realpath(each) != realpath(normpath(each)) for each in paths):  # A link, and then ..
        return False
    # new/.. leads nowhere now, so nothing there was looked at, but git or a mkdir makes it lead on.
    if any(exists(realpath(each)) and not exists(each) for each in paths):
        return False
    if command.name == "cd" and os.environ.get("CDPATH"):
        return "".join(command.operands).startswith(("/", "./", "../"))
    if command.name.startswith("git ") and (top := _top(command.folder)) is not None:
        if not lexists(top / ".git"):  # A bare repository's settings are ordinary files.
            return False
        if command.name == "git remote" and holds_credential(top / ".git/config"):
            return False
    return not any(
        (role == "reads" and isdir(path))
        or (role == "discards" and lexists(path))
        or (role == "tracked" and not lexists(path))
        for role, path in command.files
    )
