"""Random histories, and the values for the tests on time and text."""

from datetime import UTC, date, datetime, timedelta

from tests.differential import pools
from tests.differential.conditions import random_document
from tests.differential.needs import EVERYTHING
from tests.differential.pools import INDIA, NOW

SAID = [
    "Pay acme 5 now, or globex $500.",
    "Mail kim@example.org.uk (not sales!) about 0.10; 1,2 or 600€?",
    '"acme corp" owes 10,5 and 007, says initech:',
    "Acme's 1.2.3 true\n100... kim@example.org",
    "",
]
PHRASES = ["acme corp", "007", "07", 7, "500.0", "kim@example.org", "Pay acme", "cme", "now", ""]
CLOCKS = [
    *("2030-06-01T13:59:30", "2030-06-01T14:00:00", "2030-06-01T11:59:30Z", "2030-06-01"),
    *("2030-06-03T09:00:00", "2030-06-03T16:59:59.9", "2030-06-03T17:00:00", "2030-06-02"),
    *("2030-06-03T07:00:00Z", "2030-06-03T01:00:00+05:30", "2030-06-01T12:00:00Z"),
    *("2030-03-31T02:30:00", "2030-10-27T02:30:00", "2030-10-27T03:00:00", "2030-02-30", "soon"),
]
ZONES = ["Europe/Berlin", "Europe/Berlin", "UTC", "Asia/Kolkata", "America/Los_Angeles"]
SPANS = ["Mon-Fri 09:00-17:00", "Sat 12:00-14:00", "Fri-Mon 00:00-12:00", "Sun 22:00-06:00"]
BOUNDS = [NOW, NOW.astimezone(INDIA), datetime(2030, 6, 3, 7, tzinfo=UTC), date(2030, 6, 2)]
REGEXES = ["ac.e.?", "[a-g].*", "(acme|sales)+", r"\d+", "ACME", "a|globex"]
WINDOWS = [None, None, 60, 3600]
_TIMES = [(NOW - timedelta(seconds=age)).isoformat() for age in (0, 30, 60, 61, 3600, 3601, 90_000)]
_ARGUMENTS = {
    "clock": lambda rng: rng.choice(CLOCKS),
    "dates": lambda rng: rng.sample(CLOCKS, rng.randint(0, 2)),
    "phrase": lambda rng: rng.choice(PHRASES),
    "unit": lambda rng: rng.choice([*pools.ASKED_UNITS, "USD", "USD", None, 5]),
    "map": lambda rng: dict(
        zip("ab", rng.sample(pools.USUAL["number"], rng.randint(0, 2)), strict=False)
    ),
}


def random_call(rng, needs=EVERYTHING):
    hostility, (args, result) = rng.choice([0, 0, 0.3]), needs.call
    call = {
        "capability": rng.choice(pools.TOOLS if rng.random() < 0.9 else pools.ODD_TOOLS[:3]),
        "args": random_document(rng, hostility, args),
        "result": random_document(rng, hostility, result) if rng.random() < 0.9 else "acme",
        "at": rng.choice(_TIMES),
    }
    call = {key: part for key, part in call.items() if key == "capability" or rng.random() < 0.88}
    if rng.random() < 0.2:
        call["status"] = rng.choice(
            ["succeeded", *([] if "result" in call else ["running", "failed"])]
        )
    return call


def random_history(rng, needs):
    calls = [random_call(rng, needs) for _ in range(rng.choice(needs.lengths))]
    if rng.random() < 0.7:
        calls.sort(key=lambda call: call.get("at", _TIMES[0]))
    return {"said": rng.sample(SAID, rng.randint(0, 3)), "calls": calls}


def situate(rng, request, needs, *, questions):
    """Only `questions` may bring a history."""
    if "args" in request:
        for key, make in needs.among(_ARGUMENTS):
            request["args"][key] = make(rng)
    if questions and needs.history and rng.random() < 0.85:
        request["history"] = random_history(rng, needs)
        if rng.random() < 0.7:
            request["session"] = rng.choice(["one", "two"])
