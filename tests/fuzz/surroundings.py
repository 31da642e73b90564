"""The parsers behind rules on the graph, on time and on text, each against a second reading."""

import random
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from capgate_kg.graph.triples import StoredTriples
from capgate_kg.syntax.graph_paths import Node
from capgate_kg.syntax.local_times import read_time, weekly_minutes
from capgate_kg.syntax.mentions import has_words, numbers_in
from capgate_kg.syntax.paths import UNKNOWN, parse_path
from capgate_kg.syntax.times import SECOND
from tests.differential import oracle_conditions, oracle_graph, oracle_values
from tests.differential.model import Walk, ex
from tests.differential.writing import as_term
from tests.fuzz.target import attempt, target
from tests.graph.test_walks import ours, store_of
from tests.syntax.test_graph_paths import read

_FOCUS = {"a": {"a": [1, {"b": 2}], "b": None}, "b": [{"a": 3}, [4], {}], "c": "text"}
_ZONES = [ZoneInfo(name) for name in ("Europe/Berlin", "Australia/Lord_Howe", "America/Havana")]
_MONDAY = datetime(2030, 1, 7, tzinfo=UTC)
_REPEATS = {"^": "inversePath", "*": "zeroOrMorePath", "+": "oneOrMorePath", "?": "zeroOrOnePath"}
_LISTS = {"/": "sequence", "|": "alternativePath"}
_RNG = random.Random(0)
_NODES = [ex(f"n{number}") for number in range(5)]
_TRIPLES = [(_RNG.choice(_NODES), ex(link), _RNG.choice([*_NODES, 1])) for link in "pqr" * 4]
_GRAPH = StoredTriples(store_of(_TRIPLES))


@target(
    ["@", "@.*", "@.a.*[*]", "@['b'][-1].a", "@ .b [ * ].*"], ["@", ".*", "[*]", ".a", ".b", "[0]"]
)
def focus_paths(text):
    path = attempt(parse_path, text) if attempt(text.encode) else None  # Turtle is UTF-8.
    if path is None or path.root != "focus":
        return False
    assert parse_path(path.text) == path
    if '"' not in path.text:
        values = oracle_conditions.walk(path.text, _FOCUS)
        known = {id(oracle_conditions.UNKNOWN): UNKNOWN}
        is_absent = values is oracle_conditions.ABSENT
        assert path.select(_FOCUS) == (None if is_absent else [known.get(id(v), v) for v in values])
    return True


@target(["p", "pq/*r^|", "p?q+/^r*/p/q/"], "pqr/|^*+?")
def shacl_paths(text):
    """The text is a path in postfix. It is written as SHACL, read, and run as SPARQL."""
    stack = []
    for sign in text[:40]:
        if sign in "pqr":
            stack.append(ex(sign))
        elif sign in _REPEATS and stack:
            stack.append(Walk(_REPEATS[sign], (stack.pop(),)))
        elif sign in _LISTS and len(stack) > 1:
            stack[-2:] = [Walk(_LISTS[sign], tuple(stack[-2:]))]
    if not stack:
        return False
    path = read(as_term(stack[-1]))
    for start in _NODES:
        reached = {
            each if isinstance(each, Node) else 1 for each in _GRAPH.reach(ours(start), path)
        }
        assert reached == set(map(ours, oracle_graph.reach(_TRIPLES, start, stack[-1])))
    return True


@target(
    ["Mon-Fri 09:00-17:00", "Sat, Sun-Tue 22:30-06:00", "Wed"],
    [*oracle_values.DAYS, *"-,: ", "00", "24:00", "59"],
)
def weekly_spans(text):
    if (minutes := attempt(weekly_minutes, text)) is None:
        return False
    edges = [int(hour) * 60 + int(minute) for hour, minute in re.findall(r"(\d+):(\d+)", text)]
    for minute in (
        day * 1440 + edge + lag for day in range(7) for edge in [0, *edges] for lag in (-1, 0)
    ):
        expected = oracle_values.is_during(text, _MONDAY + timedelta(minutes=minute))
        assert (minute % (7 * 1440) in minutes) == expected
    return True


@target(
    ["2030-03-31T01:59:59", "2030-10-27T03:00:00.5", "2018-11-04", "0001-01-01", "2030-01-01Z"],
    ["02:30", "00", "9999-12-31", *"TZ+-.:"],
)
def local_times(text):
    """The zone's clock shows the text at that instant, and at no other within a day."""
    is_read = False
    for zone in _ZONES:
        instant = attempt(read_time, text, zone)
        if instant is None or re.search("[Zz+-]", text[10:]) or not "0002" < text < "9999":
            continue
        is_read, moment = True, datetime.fromtimestamp(instant // SECOND, UTC)
        clocks = [
            (moment + timedelta(seconds=lag)).astimezone(zone).isoformat()[:19]
            for lag in (0, -1, -3600, -1800, 1800, 3600)
        ]
        if len(text) == len("2030-01-01"):
            assert clocks[1][:10] < text == clocks[0][:10]
        else:
            assert clocks[0] == f"{text[:10]}T{text[11:19]}" and clocks[0] not in clocks[1:]
    return is_read


@target(
    ["kim|Mail (kim), now", "a.b|a.b.c a.b.", "5|$5, or 1,5"], [*"|.,:;!?()'\" \n$", "kim", "5"]
)
def mentions(text):
    """The words sought, a bar, and what was said. The second reading knows only ASCII quotes."""
    words, _, said = re.sub(r"[^ -_a-~\n]", "é", text[:80]).partition("|")
    found = has_words(said, words)
    assert found == oracle_values.has_words(said, words)
    assert len(list(numbers_in(said))) <= len(oracle_values.words_of(said))
    return found
