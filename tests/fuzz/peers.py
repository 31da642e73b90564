"""Targets whose second reading needs the `evidence` extra."""

import ada_url
import jsonpath_rfc9535

from capgate_kg.syntax.paths import UNKNOWN, parse_path
from tests.fuzz.operands import URL_TOKENS, URLS, check_url
from tests.fuzz.target import attempt, target

_ARGS = {"a": [{"b": 1, "c": [2, 3]}, {"b": 4, "c": []}], "b": {"é": 5, "'": 6, '"': 7, "\n": 8}}


@target(URLS, URL_TOKENS)
def whatwg_urls(text):
    return check_url(text, lambda url: attempt(lambda: ada_url.URL(url).hostname.strip("[]")))


@target(
    ["$.args.a[*].c[-1]", "$['args'] [ \"b\" ].é", r"$.args.b['\'']", r'$.args.b["\u000a"]'],
    [*".[]'\"\\ -0", "[*]", "['a']", "\\u", "d83d", "\\ude00", "$.args", ".*"],
)
def paths(text):
    path = attempt(parse_path, text) if attempt(text.encode) else None  # Turtle is UTF-8.
    if path is None or path.root == "focus":
        return False
    assert parse_path(path.text) == path
    theirs = jsonpath_rfc9535.find(text, {path.root: _ARGS}).values()
    ours = path.select(_ARGS) or []
    assert UNKNOWN in ours or ours == theirs
    return True
