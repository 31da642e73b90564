"""What kind of text a test is about, as far as its path and its pattern show."""

import re
from typing import NamedTuple

from capgate_kg.syntax.paths import Path
from capgate_kg.syntax.spelling import singular, words_of


class Subject(NamedTuple):
    """A kind of text, and the test that is made for it."""

    noun: str
    test: str
    shape: str
    names: str


URL = Subject("a URL", "host", r"\w+://|https?\*", "url|uri|host|hostname|endpoint")
FILE = Subject("a path", "under", r"~?/", "path|filepath|file|filename|dir|directory|folder|cwd")
MAIL = Subject("a mail address", "mailDomain", r"\*@[\w-]+\.", "email|recipient")
COMMAND = Subject("a command", "command", r"(?!)", "command|cmd")
_SUBJECTS = (URL, FILE, MAIL, COMMAND)


def subject_of(path: Path, pattern: str) -> Subject | None:
    """Known by the pattern's shape, or else by the name of the value tested."""
    word = last_word(path)
    by_shape = (each for each in _SUBJECTS if re.match(each.shape, pattern))
    by_name = (each for each in _SUBJECTS if re.fullmatch(each.names, word))
    return next(by_shape, None) or next(by_name, None)


def last_word(path: Path) -> str:
    """In the singular: "url" for `$.args.imageUrls[*]`."""
    name = next((step for step in reversed(path.steps) if isinstance(step, str)), "")
    return singular("".join(words_of(name)[-1:]))


def is_relative(pattern: str) -> bool:
    """Whether a pattern for a path starts with a name, as `.env` and `./src/*` do."""
    return re.match(r"(?:\./)?\.?\w(?!:)", pattern) is not None and "://" not in pattern
