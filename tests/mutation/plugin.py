"""Takes over a pytest run: collects once, then tries each mutant on the tests that reach it.

mutmut's own runner starts pytest afresh for each mutant, which costs far more than these tests do.
"""

import gc
import shutil
import time
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

from tests.mutation.bench import Bench
from tests.mutation.hunt import Hunt
from tests.mutation.mutants import live_functions, mutants_of
from tests.mutation.results import Results
from tests.mutation.survivors import listed_survivors
from tests.mutation.targets import LEFT_OUT, chosen


def pytest_addoption(parser):
    parser.addoption("--mutate", action="append", default=[])
    parser.addoption("--changed", action="store_true")


def pytest_runtestloop(session):
    if session.testsfailed:
        pytest.exit("the tests cannot be collected", 1)
    run, totals = _Run(session), Counter()
    for target in run.modules:
        start = time.process_time()
        counts = run.mutate(target)
        print(f"{target.module}: {_summary(counts, start)}", flush=True)
        totals += counts
    print(f"all: {_summary(totals, 0)}")
    pytest.exit("done", 1 if run.has_failed or totals["unlisted"] or totals["stale"] else 0)


class _Run:
    def __init__(self, session):
        config = session.config
        self._store, self._trusts_results = config.cache, config.getoption("changed")
        targets = chosen(config.getoption("mutate"))
        self.modules = {each: import_module(f"capgate_kg.{each.module}") for each in targets}
        self._functions = {each: live_functions(self.modules[each].__file__) for each in targets}
        gc.freeze()
        if not self._trusts_results:
            shutil.rmtree(self._store.mkdir("mutation-stamps"))
        self._bench = Bench(session, self.modules.values(), self._store.mkdir("mutation-stamps"))
        self._tests = [t for t in session.items if not any(part in t.nodeid for part in LEFT_OUT)]
        self.has_failed = False

    def mutate(self, target):
        path, file = self.modules[target].__file__, f"{target.module.replace('.', '/')}.py"
        tests = [t for t in self._tests if t.nodeid.removeprefix("tests/").startswith(target.tests)]
        mutants = list(mutants_of(Path(path).read_text(encoding="utf-8"), target.wording))
        results = Results(self._store, file, tests, self._trusts_results)
        hunt, untried = Hunt(self._bench, path, self._functions[target]), {}
        for mutant in mutants:
            killer = results.last_killer(mutant)
            if killer and results.stands(mutant, killer):
                hunt.note(mutant, killer)
            elif results.has_survived(mutant):
                untried[mutant] = self._traced(t for t in tests if not results.stands(mutant, t))
            elif not (killer and self._traced([killer]) and hunt.try_alone(mutant, killer)):
                untried[mutant] = self._traced(tests)
        hunt.run(untried)
        listed, killers = listed_survivors()[file], hunt.killers
        survivors = Counter(mutant.name for mutant in mutants if mutant not in killers)
        for mutant in mutants:
            if mutant not in killers and survivors[mutant.name] > listed[mutant.name]:
                hunt.insist(mutant, self._traced(tests))
        for test in {test for each, test in killers.items() if each in hunt.tried}:
            if self._bench.fails(test):
                pytest.exit(f"{test.nodeid} still fails with the mutants taken out", 1)
        results.save(mutants, killers)
        survivors = Counter(mutant.name for mutant in mutants if mutant not in killers)
        return Counter(killed=len(killers)) + _compared(file, survivors, listed)

    def _traced(self, tests):
        """Those that pass with no mutant, and that reach a target."""
        tests = list(tests)
        for test in tests:
            if test not in self._bench.lines and not self._bench.trace(test):
                cause = self._bench.failure.__name__
                print(f"FAILS WITH NO MUTANT {test.nodeid}: {cause}", flush=True)
                self.has_failed = True
        return [test for test in tests if self._bench.lines[test]]


def _compared(file, survivors, listed):
    unlisted, stale = survivors - listed, listed - survivors
    for name in unlisted.elements():
        print(f"SURVIVED {file} {name}")
    for name in stale.elements():
        print(f"LISTED BUT GONE {file} {name}")
    both = survivors & listed
    return Counter(listed=both.total(), unlisted=unlisted.total(), stale=stale.total())


def _summary(counts, start):
    return (
        f"{counts.total() - counts['stale']} mutants, {counts['killed']} killed, "
        f"{counts['listed']} listed survivors, {counts['unlisted']} others, "
        f"in {time.process_time() - start:.0f} s of CPU"
    )
