"""What the last run found in a module, kept by function in pytest's cache."""

from functools import cache
from hashlib import sha256
from inspect import getsource


class Results:
    def __init__(self, store, file, tests, is_trusted):
        """Results that are not trusted only say which test to try first."""
        self._store, self._key, self._is_trusted = store, f"mutation/results/{file}", is_trusted
        self._tests = {test.nodeid: test for test in tests}
        last = store.get(self._key, {})
        self._killers, self._functions = last.get("killers", {}), last.get("functions", {})
        self._tests_tried = set(last.get("tests", ()))

    def last_killer(self, mutant):
        return self._tests.get(self._killers.get(_label(mutant)))

    def is_unchanged(self, mutant):
        return self._is_trusted and self._functions.get(mutant.function) == _digest(mutant.source)

    def stands(self, mutant, test):
        """Whether the two are as they were in the last run."""
        return self.is_unchanged(mutant) and _test_digest(test) in self._tests_tried

    def has_survived(self, mutant):
        return self.is_unchanged(mutant) and _label(mutant) not in self._killers

    def save(self, mutants, killers):
        results = {
            "killers": {_label(mutant): test.nodeid for mutant, test in killers.items()},
            "functions": {mutant.function: _digest(mutant.source) for mutant in mutants},
            "tests": sorted(map(_test_digest, self._tests.values())),
        }
        self._store.set(self._key, results)


def _label(mutant):
    return f"{mutant.name} #{mutant.twins}"


@cache
def _digest(text):
    return sha256(text.encode()).hexdigest()


@cache
def _test_digest(test):
    return _digest(test.nodeid + getsource(test.function))
