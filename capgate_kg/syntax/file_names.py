"""What can be told of a file from its path alone."""

import re
from collections.abc import Iterable

from capgate_kg.syntax.spellings import folded

SOURCE_TYPES = {
    "py": (".py", ".pyi"),
    "js": (".js", ".jsx", ".cjs", ".mjs", ".vue"),
    "ts": (".ts", ".tsx", ".cts", ".mts"),
    "go": (".go",),
    "rust": (".rs",),
    "java": (".java", ".jsp", ".jspx", ".properties"),
    "c": (".c", ".h", ".c.in", ".h.in", ".cats"),
    "cpp": (".cpp", ".cc", ".cxx", ".c", ".h", ".hh", ".hpp", ".hxx", ".inl", ".in"),
    "ruby": (".rb", ".rbw", ".rake", ".gemspec", ".irbrc", "config.ru", "gemfile", "rakefile"),
    "md": (".md", ".markdown", ".mdown", ".mdwn", ".mdx", ".mkd", ".mkdn"),
}
"""How the names end of the files that ripgrep reads for a type."""

_SOURCES = tuple({*sum(SOURCE_TYPES.values(), ())} - {".properties", ".in"})
_LONGEST_NAME = 255


def spelt(paths: list[str]) -> dict[str, list[str]]:
    """The part of `$.facts.target` that needs no look at the disk."""
    lower = all_folded(paths)
    names = {name for path in lower for name in _originals(path.rpartition("/")[2])}
    return {"paths": paths, "folded": lower, "names": sorted(names)}


def all_folded(paths: Iterable[str]) -> list[str]:
    return sorted(set(map(folded, paths)))


def _originals(name: str) -> set[str]:
    """A name, and those of which it could be a copy: #tls.key#, .tls.key.swp and tls.key-old."""
    if name.endswith(_SOURCES):  # api.key.ts is no copy of api.key.
        return {name}
    name = name[:_LONGEST_NAME]
    bare = name.lstrip(".#_~")
    wholes = {name, bare, "." + bare} if bare != name else {name}
    cuts = ((whole, cut.end()) for whole in wholes for cut in re.finditer("[a-z]+|[0-9]+", whole))
    return wholes | {whole[:end] for whole, end in cuts}
