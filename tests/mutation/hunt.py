"""Finds a test that fails for each of a module's mutants, in as few runs as it can.

Most mutants fall to the first few tests that they meet. The others meet every test that reaches
them, many mutants at once, so that a survivor costs little. Only a failure with one mutant in place
counts as a kill: a mutant that hides another can add a survivor, and never remove one.
"""

import time
from collections import Counter, defaultdict

from tests.mutation.mutants import in_groups, installed

_FIRST_TRIES_SECONDS = 0.08
_LAST_TRIES_SECONDS = 30


class Hunt:
    def __init__(self, bench, file, functions):
        self._bench, self._file, self._functions = bench, file, functions
        self._kills = defaultdict(Counter)  # By function, and by statement.
        self.killers, self.tried = {}, set()

    def try_alone(self, mutant, test):
        self.tried.add(mutant)
        with installed([mutant], self._functions):
            if self._bench.fails(test):
                self.note(mutant, test)
        return mutant in self.killers

    def run(self, untried):
        """`untried` gives the tests that each mutant has yet to meet."""
        waiting = defaultdict(list)
        for mutant, tests in untried.items():
            for test in self._try_likeliest(mutant, tests, _FIRST_TRIES_SECONDS):
                waiting[test].append(mutant)
        for test in sorted(waiting, key=self._bench.seconds.get):
            for group in in_groups(each for each in waiting[test] if each not in self.killers):
                self._try_together(group, test)

    def insist(self, mutant, tests):
        """For a survivor that was not expected, which another mutant may have hidden."""
        self._try_likeliest(mutant, tests, _LAST_TRIES_SECONDS)

    def _try_likeliest(self, mutant, tests, cap):
        """Tries what killed its neighbours, then the quickest. Gives the tests that are left."""
        lines, seconds = self._bench.lines, self._bench.seconds
        left = [t for t in tests if not lines[t].get(self._file, set()).isdisjoint(mutant.lines)]
        near, further = self._kills[mutant.lines], self._kills[mutant.function]
        left.sort(key=lambda test: seconds[test] / (1 + 50 * near[test] + 10 * further[test]))
        end = time.process_time() + cap
        while left and time.process_time() < end:
            if self.try_alone(mutant, left.pop(0)):
                return []
        return left

    def _try_together(self, mutants, test):
        if len(mutants) == 1:
            self.try_alone(mutants[0], test)
            return
        with installed(mutants, self._functions) as ran:
            has_failed = self._bench.fails(test)
        hidden = [each for each in mutants if each.lines.start not in ran]
        if has_failed:
            half = len(mutants) // 2
            self._try_together(mutants[:half], test)
            self._try_together(mutants[half:], test)
        elif 0 < len(hidden) < len(mutants):  # Another mutant has led the test past them.
            self._try_together(hidden, test)

    def note(self, mutant, test):
        self.killers[mutant] = test
        self._kills[mutant.lines][test] += 1
        self._kills[mutant.function][test] += 1
