"""Takes over a pytest run: collects once, then tries each mutant on the tests that reach it.

mutmut's own runner starts pytest afresh for each mutant, which costs far more than these tests do.
"""

import gc
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

from tests.mutation.bench import Bench, Hung
from tests.mutation.mutants import installed, live_functions, mutants_of
from tests.mutation.survivors import listed_survivors
from tests.mutation.targets import LEFT_OUT, chosen


def pytest_addoption(parser):
    parser.addoption("--mutate", action="append", default=[])


def pytest_runtestloop(session):
    if session.testsfailed:
        pytest.exit("the tests cannot be collected", 1)
    modules = {
        target: import_module(f"capgate_kg.{target.module}")
        for target in chosen(session.config.getoption("mutate"))
    }
    functions = {target: live_functions(module.__file__) for target, module in modules.items()}
    gc.freeze()
    bench, totals, has_failed = Bench(session, modules.values()), Counter(), False
    items = [item for item in session.items if not any(part in item.nodeid for part in LEFT_OUT)]
    for target, module in modules.items():
        tests = [
            item for item in items if item.nodeid.removeprefix("tests/").startswith(target.tests)
        ]
        for item in list(tests):
            if item not in bench.traces and not bench.trace(item):
                print(f"FAILS WITH NO MUTANT {item.nodeid}: {bench.failure.__name__}", flush=True)
                items.remove(item)
                tests.remove(item)
                has_failed = True
        path = Path(module.__file__)
        mutants = mutants_of(path.read_text(encoding="utf-8"), target.wording)
        counts = _try_all(bench, session.config.cache, path, mutants, functions[target], tests)
        print(f"{target.module}: {_summary(counts)}", flush=True)
        totals += counts
    print(f"all: {_summary(totals)}, by {len(bench.traces)} tests")
    pytest.exit("done", 1 if has_failed or totals["unlisted"] or totals["stale"] else 0)


def _try_all(bench, cache, path, mutants, functions, tests):
    file = f"{path.parent.name}/{path.name}"
    listed, counts, kills = listed_survivors()[file], Counter(), Counter()
    last_killers = cache.get(f"mutation/{file}", {})
    for mutant in mutants:
        name, lines = f"{mutant.function}: {mutant.change}", {(str(path), n) for n in mutant.lines}
        likely_first = {
            item: (
                item.nodeid != last_killers.get(name),
                -kills[mutant.function, item],
                bench.traces[item].seconds > 0.1,
            )
            for item in tests
            if not lines.isdisjoint(bench.traces[item].lines)
        }
        with installed(mutant, functions):
            killer = bench.first_to_fail(sorted(likely_first, key=likely_first.get))
        if killer is not None:
            counts["hung" if bench.failure is Hung else "killed"] += 1
            kills[mutant.function, killer] += 1
            last_killers[name] = killer.nodeid
        elif listed[name]:
            listed[name] -= 1
            counts["listed"] += 1
        else:
            counts["unlisted"] += 1
            print(f"SURVIVED {file} {name}", flush=True)
    if failed := bench.first_to_fail(list(dict.fromkeys(item for _, item in kills))):
        pytest.exit(f"{failed.nodeid} still fails with the mutants taken out", 1)
    for name in listed.elements():
        counts["stale"] += 1
        print(f"LISTED BUT GONE {file} {name}")
    cache.set(f"mutation/{file}", last_killers)
    return counts


def _summary(counts):
    return (
        f"{counts.total() - counts['stale']} mutants, {counts['killed']} killed, {counts['hung']} "
        f"hung, {counts['listed']} listed survivors, {counts['unlisted']} others"
    )
