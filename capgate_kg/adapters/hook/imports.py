"""The files that an edit would have Claude Code read, with no tool call, through an `@` import.

Any file can be imported, and imports nest. Whether Markdown hides an `@` in a code span depends on
the whole file and on the parser, so each one counts, wherever it stands.
"""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from capgate_kg.adapters.hook.targets import is_path
from capgate_kg.syntax import lazy
from capgate_kg.syntax.folders import MAX_PATH_LENGTH
from capgate_kg.syntax.spellings import readings

MAX_BYTES = 8 * 2**20
MAX_SPELLINGS = 50_000
MAX_IMPORTS = 500

_PROSE = ("", ".md", ".markdown", ".mdx", ".rst", ".txt")
# After a letter or a digit, it is part of an address.
_MENTION = lazy.pattern(
    rf"(?<![A-Za-z0-9])@(?=((?:[^ \t\n\\]|\\ ){{1,{MAX_PATH_LENGTH}}}))",
)
_COMMENT = lazy.pattern(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_MAY_END_IT = lazy.pattern(r"[\s\ufeff#*_`<>\[\]!),;:'\"]|~~|$")
_MAY_HIDE_IT = lazy.pattern(r"[`<\[\\\t]|~~~|---|    ")
_PLAIN_MENTION = lazy.pattern(r"(?<![^ \n])@([\w./~-]+)(?=[ \n])")
_MATCHED_LOOSELY = lazy.pattern(r"""[^ -~\n]|[\\<'"]|\n\n[HA]:""")


class UnknownImports(Exception):
    """There are too many to follow, or the result of the edit cannot be told."""


def imports_after(args: Mapping[str, Any], paths: list[str]) -> Iterator[list[str]]:
    """The readings of each file that the edited one would newly import, at any depth."""
    before = _text_of(paths[0])
    # What stands before any markup is imported already, so keeping it adds nothing.
    settled = set(_PLAIN_MENTION.findall(_MAY_HIDE_IT.split(before, 1)[0]))
    pending, seen = [(paths, text, settled) for text in _edited(before, args)], set(paths)
    for importer, text, known in pending:
        for found in _imports_in(text, importer, known):
            if not seen.issuperset(found):
                seen.update(found)
                if len(seen) > MAX_IMPORTS:
                    raise UnknownImports
                yield found
                pending.append((found, _text_of(found[0]), set()))


def _imports_in(text: str, importer: list[str], known: set[str]) -> Iterator[list[str]]:
    is_prose = any(Path(path).suffix.lower() in _PROSE for path in importer)
    folders = {str(Path(path).parent) for path in importer}
    spellings: dict[str, bool] = {}  # Whether each reads as an import even if no file is there.
    if "<!--" in text:  # Claude Code drops a comment, which joins what stood around it.
        text += "\n" + _COMMENT.sub("", text)
    for mention in _MENTION.finditer(text):
        word = mention[1].replace("\\ ", " ")
        if len(word) >= MAX_PATH_LENGTH or len(spellings) > MAX_SPELLINGS:
            raise UnknownImports
        stands_alone = is_prose and not text[mention.start() - 1 : mention.start()].strip()
        for end in () if word in known else _MAY_END_IT.finditer(word):
            if is_path(spelling := word[: end.start()]):
                is_meant = spelling.startswith((".", "~/")) or (stands_alone and not end[0])
                spellings[spelling] = is_meant or spellings.get(spelling, False)
    for (spelling, is_meant), folder in product(spellings.items(), folders):
        whole = Path(folder, os.path.expanduser(spelling))  # noqa: PTH111
        # Otherwise it is a decorator, a package or an alias: @cache.key, "@/components".
        if is_meant or os.path.isfile(os.path.normpath(whole)):  # noqa: PTH113
            yield readings(spelling, folder)


def _edited(before: str, args: Mapping[str, Any]) -> set[str]:
    """Each text that the file might have afterwards."""
    texts = {_lines(args[key]) for key in ("content", "new_source") if key in args}
    edits = args.get("edits", [args] if "new_string" in args else [])
    if not isinstance(edits, list) or not all(isinstance(edit, dict) for edit in edits):
        raise UnknownImports
    for trims, joins in product((False, True), repeat=2) if edits else ():
        text = before
        for edit in edits:
            text = _replaced(text, edit, trims, joins)
        texts.add(text)
    return texts


def _replaced(text: str, edit: Mapping[str, Any], trims: bool, joins: bool) -> str:
    """Claude Code may trim the new lines, and delete the line break after a deleted text."""
    old, new = _lines(edit.get("old_string", "")), _lines(edit.get("new_string", ""))
    if trims:
        new = "\n".join(line.rstrip() for line in new.split("\n"))
    if joins and not new and old + "\n" in text:
        old += "\n"
    if old and old in text:
        if len(text) + text.count(old) * len(new) > 2 * MAX_BYTES:
            raise UnknownImports
        return text.replace(old, new)  # Without replace_all, a second match fails the edit.
    if text and "@" in text + new and _MATCHED_LOOSELY.search(old):
        raise UnknownImports  # It also finds a text whose quotes or escapes are written otherwise.
    return f"{text}\n{new}"


def _lines(text: object) -> str:
    if not isinstance(text, str):
        raise UnknownImports
    return text.replace("\r\n", "\n")


def _text_of(path: str) -> str:
    if not os.path.isfile(path):  # noqa: PTH113 - Unlike pathlib, it takes a name that is too long.
        return ""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise UnknownImports
        return _lines(Path(path).read_bytes().decode(errors="replace"))
    except OSError:
        raise UnknownImports from None
