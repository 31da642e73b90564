"""What a program does with its words, by the table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from capgate_kg.shell import NotUnderstood
from capgate_kg.shell.lines import Simple, joined
from capgate_kg.shell.table import FILE_ROLES, Program, table
from capgate_kg.shell.words import Word

_LONGEST_NAME = 8
_NO_FILES = ("/dev/null", "/dev/stdout", "/dev/stderr")


class Access(NamedTuple):
    role: str
    """One of the table's roles for files, or "mentions" where the program is not known."""
    path: str


class Command(NamedTuple):
    """`name` is None unless the table accounts for every word and variable."""

    simple: Simple
    name: str | None
    folder: str
    options: list[str]
    operands: list[str]
    files: list[Access]
    filters: list[tuple[str, str]]
    """The roles and values of the options that narrow a search."""


def recognised(simple: Simple) -> Command:
    try:
        command = _known(simple)
    except NotUnderstood:
        command = _unknown(simple)
    for operator, path in simple.redirections:
        if not operator.endswith(("<<", ">&")) and path not in _NO_FILES:
            role = "reads" if operator.endswith("<") else "writes"
            command.files.append(Access(role, joined(simple.folder, path)))
    return command


def _unknown(simple: Simple) -> Command:
    rest = [word.text for word in simple.words[1:]]
    options = [word.partition("=")[0] for word in rest if word.startswith("-")]
    operands = [word for word in rest if not word.startswith("-")]
    # As in --file=x, if=x, @x and HEAD:x. A word with a space in it is more likely prose or code.
    names = (re.split("[=@:]", word)[-1] for word in rest if "://" not in word)
    paths = (joined(simple.folder, name) for name in names if re.fullmatch(r"[^\s-]\S*", name))
    files = [Access("mentions", path) for path in paths]
    return Command(simple, None, simple.folder, options, operands, files, [])


def _known(simple: Simple) -> Command:
    program, folder, rest = _program(simple)
    options, values, operands = _split(program, rest)
    values += _operand_roles(program, operands, {role for role, _ in values})
    if _starts_here(program, options, simple):
        role = program.operands.split()[-1].rstrip(".")
        values += [] if any(each == role for each, _ in values) else [(role, Word("."))]
    for name, _, value in (each.partition("=") for each in simple.assignments):
        if name in program.variables.split():
            values += (("lists", Word(path or ".")) for path in value.split(":"))
        elif name not in table().variables or not re.fullmatch(r"[\w.-]*", value):
            raise NotUnderstood(name)
    for role, word in values:
        form = table().values.get(role)
        if (word.is_one_of_many and role not in FILE_ROLES) or (
            form is not None and not re.fullmatch(form, word.text)
        ):
            raise NotUnderstood(word.text)
    files = list(_files([(role, word.text) for role, word in values], folder))
    filters = [(role, word.text) for role, word in values if role in ("only", "type", "except")]
    texts = [word.text for word in operands]
    return Command(simple, program.name, folder, options, texts, files, filters)


def _program(simple: Simple) -> tuple[Program, str, list[Word]]:
    """The row, the folder where the program works, and the words after its name."""
    words, folder = simple.words, simple.folder
    texts = [word.text for word in words]
    if texts[:1] == ["timeout"] and re.fullmatch(r"\d+[smh]?", "".join(texts[1:2])):
        del texts[:2]
    if texts[:2] == ["git", "-C"] and texts[2:]:
        folder = joined(folder, texts[2])
        del texts[1:3]
    if texts[:2] == ["git", "--no-pager"]:
        del texts[1]
    for length in range(min(len(texts), _LONGEST_NAME), 0, -1):
        if program := table().programs.get(tuple(texts[:length])):
            start = len(words) - len(texts) + length
            if not any(word.is_one_of_many for word in words[:start]):
                return program, folder, words[start:]
    raise NotUnderstood("the program is not in the table")


def _split(
    program: Program, words: list[Word]
) -> tuple[list[str], list[tuple[str, Word]], list[Word]]:
    """The options, their values with the role of each, and the operands."""
    known, pending = program.option_roles(), words[::-1]
    options: list[str] = []
    values: list[tuple[str, Word]] = []
    operands: list[Word] = []
    while pending:
        text = (word := pending.pop()).text
        if "-TEXT" in known and text not in known:
            operands.append(word)
            continue
        if text == "--" and text not in known:
            if any(each.text.startswith("-") for each in pending):  # find still obeys them.
                raise NotUnderstood(text)
            operands += reversed(pending)
            break
        if not text.startswith("-") or text == "-":
            operands.append(word)
            continue
        for option, attached in _options_in(text, known):
            options.append(option)
            mark, role = known[option]
            if attached is not None:
                values.append((role, Word(attached)))
            elif mark in ("=", ":"):
                # git log picks some options out first, so the value would be the word after.
                if not pending or (role != "pattern" and re.match(r"-\D", pending[-1].text)):
                    raise NotUnderstood(option)
                values.append((role, pending.pop()))
    return options, values, operands


def _options_in(text: str, known: dict[str, tuple[str, str]]) -> Iterator[tuple[str, str | None]]:
    """Each with the value that is attached to it. An abbreviation is not known."""
    name, equals, value = text.partition("=")
    if re.fullmatch(r"-[0-9]+", text) and "-NUMBER" in known:
        yield "-NUMBER", None
    elif name in known and (not equals or (len(name) > 2 and known[name][0])):
        yield name, value if equals else None
    else:
        for at, letter in enumerate(text[1:], 2):
            if letter == "-" or f"-{letter}" not in known:
                raise NotUnderstood(text)
            if known[f"-{letter}"][0]:
                # Some programs drop an equals sign here, and some keep it.
                if text[at:].startswith("=") or (text[at:] and known[f"-{letter}"][0] == ":"):
                    raise NotUnderstood(text)
                yield f"-{letter}", text[at:] or None
                return
            yield f"-{letter}", None


def _operand_roles(program: Program, words: list[Word], given: set[str]) -> list[tuple[str, Word]]:
    roles = program.operands.rstrip(".").split()
    if roles[:1] == ["pattern"] and "pattern" in given:
        del roles[0]
    fixed = len(roles)
    if program.operands.endswith("..."):
        fixed -= 1
        roles += roles[-1:] * len(words)
    if len(words) > len(roles) or any(word.is_one_of_many for word in words[:fixed]):
        raise NotUnderstood("its operands are not as the table has them")
    return list(zip(roles, words, strict=False))


def _starts_here(program: Program, options: list[str], simple: Simple) -> bool:
    if program.here == "unless piped":
        return not simple.is_piped or any("<" in each for each, _ in simple.redirections)
    if isinstance(program.here, str):
        return not set(options).isdisjoint(program.here.split())
    return program.here


def _files(values: list[tuple[str, str]], folder: str) -> Iterator[Access]:
    source = ""
    for role, text in values:
        if role not in FILE_ROLES or (role, text) == ("reads", "/dev/null"):
            continue
        if role in ("history", "tracked", "stages", "discards"):
            # Git matches patterns itself, and takes a path after a revision's colon.
            if re.search(r"[*?[\\]|^:|:.*:", text):
                raise NotUnderstood(text)
            if ":" in text:
                yield Access("history", joined(folder, text.partition(":")[2] or "."))
        path = joined(folder, text)
        if role == "moves":
            yield from (Access("reads", path), Access("writes", path))
        elif role == "receives":
            yield from (Access("writes", path), Access("receives", joined(path, source)))
        else:
            yield Access(role, path)
        source = text.rpartition("/")[2]
