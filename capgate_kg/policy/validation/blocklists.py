"""Entries of a blocklist that are written so that the value which was meant gets past."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from rdflib import Literal, URIRef

from capgate_kg.policy.validation.blocked import (
    LONGEST_ENTRY,
    SOME_HOME,
    SOME_PROJECT,
    VARIABLE,
    blocked_by,
)
from capgate_kg.policy.validation.literals import is_text
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term
from capgate_kg.policy.validation.stances import CoveredNames, Stance, operands
from capgate_kg.syntax.paths import Path
from capgate_kg.syntax.spelling import as_drawn
from capgate_kg.syntax.subjects import COMMAND, FILE, MAIL, URL, is_relative, last_word, subject_of
from capgate_kg.text import quoted

_EXACT = ("oneOf", "noneOf")
_TESTS = (*_EXACT, "like", "under")

_HOME = re.compile(r"(?:~\w*|\$\{?[A-Z_]+\}?|%[A-Z_]+%)/(?=.*\w)")
_REGEX = re.compile(
    r"^\^[\w/.(\\]|^[^*].*[\w)]\$$|\\\.\w+\$$|\\[dws][+{]|\\s\*.|\(\?i\)|\.\+$"
    r"|\([\w .-]+\|[\w .|-]+\)"
    r"|^\.\*.*(?:\\\.|\.\*$)|^\w[\w -]*[ _-]\.\*"
)
_GLOB = re.compile(
    r"\[[!^]?(?:(?:a-[fz]|A-[FZ]|[0-9]-[0-9])+[_.-]*|[A-Z][a-z]|[a-z][A-Z])\]"
    r"|^%[A-Za-z_ ]*[a-z][A-Za-z_ ]*%$|^[A-Za-z_-]+%$"
    r"|(?<!\$)\{[\w./-]*(?:,[\w./-]*\w[\w./-]*)+\}"
)
_ONE_CHARACTER = re.compile(r"[\w*./-]*[\w./-]\?[\w*./?-]*")
_ITEM = r"(?:\*?[./]|\*?[a-z])[\w@*./-]*"
_LIST = re.compile(
    rf"{_ITEM}(?:(?:, ?{_ITEM})+|(?<!\*)(?:\|{_ITEM})+)"
    r"|(?![0-9]+(?:,[0-9]{3})+$)[\w-]+(?:[,|][\w-]+)+|[A-Z]+(?:, [A-Z]+)+"
)
_HOST = re.compile(r"(?:\*\.)?(?:[a-z0-9-]+\.)+[a-z]{2,}(?:/\*?)?")
_STAR_AS_WILDCARD = re.compile(r"\*[\w.@/-]*\w|\w[_./@-]?\*")
_HOLDS_PATTERNS = ("glob", "pattern", "query", "action", "resource", "permission", "scope")
_PROSE = ("subject", "title", "body", "text", "message", "content", "description")
# The hook's own facts, and the arguments that Claude Code requires to be absolute.
_ABSOLUTE = re.compile(
    r"\$\.facts\.target\.(?:paths|folded|within)\[|\$\.args\.(?:file_path|notebook_path)$"
)
# These lie in a home folder, or in any folder of a project, so a relative pattern is too narrow.
_SECRET_FILE = re.compile(r"(?:\./)?(?:\.(?:env|ssh|aws|gnupg|kube|netrc)|id_(?:rsa|ed25519))\b")
_LOWER_CASE = re.compile(r"\$\.facts\.target\.(?:folded|names|within)\[")


class _Slip(NamedTuple):
    message: str
    hint: str
    meant: str | None = None
    """A value that gets past. A rule that stops it some other way has made no slip."""
    only_in: CoveredNames | None = None


def faults(graph: Parsed, stances: Sequence[Stance]) -> Iterator[Fault]:
    """Each entry that cannot match what it plainly stands for."""
    for stance in stances:
        if stance.stops and graph.has(stance.node, "command"):
            message = "this is a blocklist, and a command has too many spellings to block"
            hint = "list the allowed commands in a capability's cg:check"
            yield Fault(message, stance.node, "command", None, hint)
    lists = _Lists(graph, stances)

    @cache  # Many rules may share one large set.
    def slips_in(path: Path, test: str, operand: Term) -> list[tuple[Literal, _Slip]]:
        return [
            (value, slip)
            for value in graph.values(operand, "member") or [operand]
            if isinstance(value, Literal) and is_text(value) and len(value) <= LONGEST_ENTRY
            for find in (_slips, lists.slips)
            for slip in find(test, path, str(value))
        ]

    for stance, test in lists.blocking:
        for operand in graph.values(stance.node, test):
            node, key = (operand, "member") if isinstance(operand, URIRef) else (stance.node, test)
            for value, (message, hint, meant, only_in) in slips_in(stance.path, test, operand):
                applies = only_in is None or CoveredNames(graph, [stance.rule]).meet(only_in)
                if applies and (meant is None or not lists.blocked_by(stance.rule)(meant)):
                    yield Fault(message, node, key, value, hint)


def _slips(test: str, path: Path, text: str) -> Iterator[_Slip]:
    """Those that the entry shows by itself. Many blocklists mean their punctuation."""
    if not any(map(str.isalnum, text)) or (text.isascii() and text.isalnum()):
        return
    subject, word = subject_of(path, text), last_word(path)
    drawn = as_drawn(text).strip()
    if drawn != text and (text.isascii() or (drawn.isascii() and re.search("[A-Za-z]", text))):
        message = "this has a stray space, or an invisible or look-alike character"
        yield _Slip(message, f"did you mean {quoted(drawn)}? To block both, list both", drawn)
    home = _HOME.match(text) or (subject is FILE and VARIABLE.search(text))
    if home and subject is not COMMAND:
        rest = text[home.end() :].lstrip("/")
        hint = f"name the folder in full with cg:under, or add cg:like {quoted(f'*/{rest}')}"
        yield _Slip("~ and variables are not expanded", hint, f"{SOME_HOME}/{rest}")
    if word in _HOLDS_PATTERNS and test in _EXACT:
        return
    is_glob = _GLOB.search(text) or (
        subject is not URL and word not in _PROSE and _ONE_CHARACTER.fullmatch(text)
    )
    if _REGEX.search(text) or is_glob:
        hint = "only * is special, and only in cg:like: list each spelling in its own quotes"
        yield _Slip("this is read letter for letter, not as a regular expression or glob", hint)
    elif word not in _PROSE and _LIST.fullmatch(text):
        hint = "put each value in its own quotes, with commas between"
        yield _Slip("this is one value, not a list", hint, re.split("[,|]", text)[0])
    elif test in _EXACT and " " not in text and _STAR_AS_WILDCARD.search(text):
        yield _Slip(f"in cg:{test}, * is no wildcard", "use cg:like", text.replace("*", "x"))
    elif test == "like" and subject is COMMAND and re.fullmatch(r"[\w -]+:\*", text):
        meant = text.replace(":", " ")
        yield _Slip("a colon is no separator here", f"did you mean {quoted(meant)}?", meant)
    elif test == "like" and subject is FILE and text.endswith("/"):
        hint = f"use cg:under, or {quoted(f'{text}*')}"
        yield _Slip("this matches nothing inside the folder", hint, f"{text}file")
    # An absolute path always has a folder for a leading **/ to match.
    elif test == "like" and "**/" in text[bool(_ABSOLUTE.match(path.text)) :]:
        meant = text.replace("**/", "")
        hint = f"list {quoted(meant)} and {quoted(text.replace('**', '*'))}"
        yield _Slip("**/ needs a folder here, and does not also stand for none", hint, meant)
    if word in ("host", "hostname", "domain") and (url := re.match(r"\w+://([^/]+)", text)):
        yield _Slip("this is a URL, and the value is a host", "use cg:host", url[1])
    elif word in ("url", "uri") and _HOST.fullmatch(text):
        meant = f"https://{text.partition('/')[0]}/"
        yield _Slip("this is a host, and the value is a URL", "use cg:host", meant)
    elif subject is MAIL and text[0] != "*" and _HOST.fullmatch(text.removeprefix("@")):
        message = "this is a domain, and the value is an address"
        if word == "email" or text[0] == "@":
            yield _Slip(message, "use cg:mailDomain", f"a@{text.removeprefix('@')}")


class _Lists:
    """The policy's blocklists, and what its other tests show about the values that they meet."""

    def __init__(self, graph: Parsed, stances: Sequence[Stance]) -> None:
        self._graph = graph
        self._tests = [
            (stance, test)
            for stance in stances
            for test in _TESTS
            if stance.path is not None and graph.has(stance.node, test)
        ]
        self.blocking = [
            (stance, test) for stance, test in self._tests if stance.is_blocklist(test)
        ]
        by_rule: dict[URIRef, list[Stance]] = defaultdict(list)
        for stance in stances:
            by_rule[stance.rule].append(stance)
        self.blocked_by = cache(lambda rule: blocked_by(graph, by_rule[rule]))

    def slips(self, test: str, path: Path, text: str) -> Iterator[_Slip]:
        """Those that show beside the rest of the policy."""
        if _LOWER_CASE.match(path.text) and text != text.casefold():
            meant = text.casefold()
            yield _Slip("these paths are in lower case", f"did you mean {quoted(meant)}?", meant)
        is_secret = test == "like" and subject_of(path, text) is FILE and _SECRET_FILE.match(text)
        always = _ABSOLUTE.match(path.text) or (is_secret and path.root == "args")
        if (always or path in self._in_folders) and is_relative(text):
            rest = text.removeprefix("./")
            yield _Slip(
                "this is relative, and the paths here can be absolute",
                f"add cg:like {quoted(f'*/{rest}')}, or name the folder with cg:under",
                f"{SOME_PROJECT}/{rest}",
                None if always else self._in_folders[path],
            )
        if rules := self._allowed_in_any_case.get((path, text.casefold())):
            message = "elsewhere the policy allows this in any case"
            hint = "add cg:ignoreCase true here too"
            yield _Slip(message, hint, text.swapcase(), CoveredNames(self._graph, rules))
        allowed = self._allowed.get((path, _loosely(text)), {}) if test in _EXACT else {}
        for meant, rules in () if text in allowed else allowed.items():
            message = "elsewhere the policy allows this, spelt another way"
            yield _Slip(
                message, f"did you mean {quoted(meant)}?", meant, CoveredNames(self._graph, rules)
            )

    def _texts(self, stance: Stance, test: str) -> list[str]:
        return [str(value) for value in operands(self._graph, stance.node, test)]

    @cached_property
    def _in_folders(self) -> dict[Path | None, CoveredNames]:
        """The calls in which some rule takes each value for an absolute path."""
        found = defaultdict(list)
        for stance, test in self._tests:
            is_allowed = test == "like" and not stance.stops
            if test == "under" or (
                is_allowed and all(text[:1] == "/" for text in self._texts(stance, test))
            ):
                found[stance.path].append(stance.rule)
        return {path: CoveredNames(self._graph, rules) for path, rules in found.items()}

    @cached_property
    def _allowed_in_any_case(self) -> dict[tuple[Path | None, str], list[URIRef]]:
        found = defaultdict(list)
        for stance, test in self._tests:
            if self._graph.is_true(stance.node, "ignoreCase") and not stance.is_blocklist(test):
                for text in self._texts(stance, test):
                    found[stance.path, text.casefold()].append(stance.rule)
        return found

    @cached_property
    def _allowed(self) -> dict[tuple[Path | None, str], dict[str, list[URIRef]]]:
        found: dict[tuple[Path | None, str], dict[str, list[URIRef]]] = defaultdict(dict)
        blocked = {stance.path for stance, test in self.blocking if test in _EXACT}
        for stance, test in self._tests:
            if test in _EXACT and stance.path in blocked and not stance.is_blocklist(test):
                for text in self._texts(stance, test):
                    found[stance.path, _loosely(text)].setdefault(text, []).append(stance.rule)
        return found


def _loosely(text: str) -> str:
    return re.sub(r"(?<=[^\W\d])[ _-]", "", text.casefold())
