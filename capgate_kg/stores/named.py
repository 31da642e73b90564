"""The review queries that ship with the product. The first line of each file is its summary."""

from pathlib import Path

from capgate_kg.errors import QueryError
from capgate_kg.text import did_you_mean, quoted

_FOLDER = Path(__file__).parent / "queries"


def named_queries() -> dict[str, str]:
    """The text of each query, by name."""
    return {file.stem: file.read_text(encoding="utf-8") for file in sorted(_FOLDER.glob("*.rq"))}


def named_query(name: str) -> str:
    queries = named_queries()
    if name not in queries:
        hint = did_you_mean(name, queries) or f"there are {', '.join(queries)}"
        raise QueryError(f"no query is named {quoted(name)} ({hint})")
    return queries[name]


def summary(text: str) -> str:
    return text.partition("\n")[0].removeprefix("# ")
