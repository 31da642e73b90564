"""The simple commands of a line, each with a folder in which it may run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from tree_sitter import Node

from capgate_kg.shell import NotUnderstood
from capgate_kg.shell.tokens import NEWLINE, REDIRECTIONS, Token, parse, tokens_of
from capgate_kg.shell.words import Machine, Word, expanded, has_pattern, printed
from capgate_kg.syntax import lazy

MAX_COMMANDS = 200
MAX_NESTING = 8

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\+|\[.*)?=", re.ASCII | re.DOTALL)
# Bash's reserved words, and those of its builtins that can change what later words mean.
_SHELL_WORDS = """
    if then elif else fi case esac for select while until do done in function time coproc
    alias unalias bg fg bind break continue builtin caller command compgen complete compopt
    declare typeset local export readonly unset dirs pushd popd disown enable eval exec exit
    logout return fc getopts hash history jobs let mapfile readarray read printf set shopt shift
    source suspend test trap ulimit umask wait
""".split()  # noqa: SIM905
_SHELL_MARKS = re.compile(r"(?s)[!{}.\[\]]+|%.*")
_PLAIN_USES = lazy.pattern(r"test -[defs] \S+|command -v [\w.-]+|(source|\.) \S*/bin/activate")
RUNS_ITS_WORDS = lazy.pattern(r"(?:^|[ /])(?:eval|(?:ba|da|z)?sh(?: -\w+){0,4} -\w*c) ")
_END = Token("operator", "")

Folders: TypeAlias = frozenset[str]


class Simple(NamedTuple):
    words: list[Word]
    folder: str
    assignments: list[str]
    redirections: list[tuple[str, str]]
    """Each operator, with its descriptor, and the file, descriptor or text after it."""
    is_piped: bool = False
    has_pattern: bool = False


def joined(folder: str, path: str) -> str:
    """`..` stays, since where it leads depends on links."""
    if path == ".":
        return folder
    return path if path.startswith("/") else f"{folder.rstrip('/')}/{path}"


def commands_of(line: str, machine: Machine) -> list[Simple]:
    """A command is listed once for each folder in which it may run. Raises NotUnderstood."""
    reader = _Reader(tokens_of(line, parse(line)), machine)
    reader.sequence(frozenset([machine.folder]), _END, 0)
    return reader.commands


class _Reader:
    """Each step takes the folders where the shell may be, and gives those where it may end."""

    def __init__(self, tokens: list[Token], machine: Machine) -> None:
        self._pending, self._machine = [_END, *reversed(tokens)], machine
        self.commands: list[Simple] = []

    def _take(self, *operators: str) -> str | None:
        kind, text = self._pending[-1]
        return self._pending.pop().text if kind == "operator" and text in operators else None

    def _skip_newlines(self) -> None:
        while self._pending[-1] == NEWLINE:
            self._pending.pop()

    def sequence(self, folders: Folders, end: Token, depth: int) -> None:
        self._skip_newlines()
        while True:
            after = self._chain(folders, depth)
            separator = self._take(";", "&", "\n")
            folders = folders if separator == "&" else after
            self._skip_newlines()
            if self._pending[-1] == end:
                self._pending.pop()
                return
            if separator is None:
                raise NotUnderstood("its commands are not clearly apart")

    def _chain(self, folders: Folders, depth: int) -> Folders:
        passed, failed = self._pipeline(folders, depth)
        while operator := self._take("&&", "||"):
            self._skip_newlines()
            good, bad = self._pipeline(passed if operator == "&&" else failed, depth)
            passed, failed = (good, bad | failed) if operator == "&&" else (good | passed, bad)
        return passed | failed

    def _pipeline(self, folders: Folders, depth: int) -> tuple[Folders, Folders]:
        """Where the shell may be if it succeeds, and if it fails."""
        passed = self._command(folders, depth, is_piped=False)
        while self._take("|", "|&"):
            self._skip_newlines()
            # Bash runs the last part in a subshell, and zsh does not.
            passed = folders | self._command(folders, depth, is_piped=True)
        return passed, folders

    def _command(self, folders: Folders, depth: int, is_piped: bool) -> Folders:
        if depth < MAX_NESTING and self._take("("):
            self.sequence(folders, Token("operator", ")"), depth + 1)
            return folders
        sources, redirections = [], []
        while (token := self._pending[-1]).kind != "operator" or token.text in REDIRECTIONS:
            if token.kind == "word":
                sources.append(self._pending.pop().text)
            else:
                redirections.append(self._redirection())
        made = [self._simple(sources, redirections, each, is_piped) for each in sorted(folders)]
        self.commands += made
        if len(self.commands) > MAX_COMMANDS:
            raise NotUnderstood("it has too many commands")
        return frozenset(map(_folder_after, made))

    def _redirection(self) -> tuple[str, str]:
        descriptor = self._pending.pop().text if self._pending[-1].kind == "descriptor" else ""
        operator = self._take(*REDIRECTIONS) or ""
        kind, text = self._pending[-1]
        if operator and kind == ("document" if operator == "<<" else "word"):
            self._pending.pop()
            if operator != ">&" or text in ("1", "2"):
                return descriptor + operator, text if kind == "document" else self._one(text)
        raise NotUnderstood("a redirection is not plain")

    def _one(self, source: str) -> str:
        if has_pattern(source) or printed(source) is not None:
            raise NotUnderstood("a pattern or a substitution stands where one plain word belongs")
        return expanded(source, self._machine)[0].text

    def _simple(
        self, sources: list[str], redirections: list[tuple[str, str]], folder: str, is_piped: bool
    ) -> Simple:
        start = next((at for at, each in enumerate(sources) if not _ASSIGNMENT.match(each)), None)
        if start is None:
            raise NotUnderstood("it sets a variable, or names no program")
        *assignments, program = map(self._one, sources[: start + 1])
        machine, rest = self._machine._replace(folder=folder), sources[start + 1 :]
        words = [Word(program), *(word for each in rest for word in expanded(each, machine))]
        spaced = " ".join(w.text.replace(" ", "\t") or "\t" for w in words)
        is_the_shells = program in _SHELL_WORDS or _SHELL_MARKS.fullmatch(program)
        if is_the_shells and not _PLAIN_USES.fullmatch(spaced):
            raise NotUnderstood(f"{program} can change what the shell does next")
        cat = Simple([Word("cat")], folder, [], [])
        self.commands += (cat for each in rest if printed(each) is not None)
        return Simple(
            words, folder, assignments, redirections, is_piped, any(map(has_pattern, rest))
        )


def _folder_after(command: Simple) -> str:
    program, *rest = (word.text for word in command.words)
    if program != "cd":
        return command.folder
    if len(rest) != 1 or rest[0][:1] in ("", "-", "+") or command.assignments:
        raise NotUnderstood("where cd leads is not known")
    return joined(command.folder, rest[0])


def glimpsed(line: str, machine: Machine, depth: int = 0) -> Iterator[Simple]:
    """What any line seems to run. It serves to refuse a plain attempt, and proves nothing."""
    pending, folder = [parse(line)], machine.folder
    while pending:
        node = pending.pop()
        pending += reversed(node.children)
        here = machine._replace(folder=folder)
        if node.type == "file_redirect":
            operator = "<" if any(part.type == "<" for part in node.children) else ">"
            files = _guessed(node.children_by_field_name("destination"), here)
            yield Simple([], folder, [], [(operator, word.text) for word in files])
        elif node.type in ("command", "ERROR"):
            others = ("variable_assignment", "file_redirect", "command", "comment")
            words = _guessed([n for n in node.named_children if n.type not in others], here)
            yield (command := Simple(words, folder, [], []))
            with suppress(ValueError):
                folder = _folder_after(command)
            text = " ".join(word.text for word in words)
            if depth < 2 and (runs := RUNS_ITS_WORDS.search(text)):
                yield from glimpsed(text[runs.end() :], here, depth + 1)


def _guessed(nodes: list[Node], machine: Machine) -> list[Word]:
    words = []
    for node in nodes:
        source = (node.text or b"").decode(errors="replace")
        try:
            words += expanded(source, machine, exactly=False)
        except NotUnderstood:
            words.append(Word(re.sub(r"""\$?['"]|\\""", "", source)))
    return words
