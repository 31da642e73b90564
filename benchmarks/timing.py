"""Timing one thing at a time, and printing what was found."""

import statistics
from collections.abc import Callable
from time import perf_counter_ns
from typing import NamedTuple


class Times(NamedTuple):
    """In microseconds."""

    p50: float
    p99: float

    def __str__(self):
        return (
            f"{self.p50:.3g} ({self.p99:.3g})"
            if self.p99 < 999
            else f"{self.p50:.0f} ({self.p99:.0f})"
        )


class Contender(NamedTuple):
    prepare: Callable  # From a call to a function that decides it.
    allows: Callable  # From that function's result to allow or not.

    def time(self, calls):
        prepare, allows = self
        times, answers = [], []
        for call in calls:
            decide = prepare(call)
            start = perf_counter_ns()
            allowed = allows(decide())
            times.append((perf_counter_ns() - start) / 1000)
            answers.append(allowed)
        return times, answers


def time_each(function, inputs):
    """The microseconds that each call took, the clock's own cost included, and the results."""
    times, results = [], []
    for each in inputs:
        start = perf_counter_ns()
        result = function(each)
        times.append((perf_counter_ns() - start) / 1000)
        results.append(result)
    return times, results


def summary(times):
    return Times(
        statistics.median(times), statistics.quantiles(times, n=100, method="inclusive")[98]
    )


def take_turns(contenders, rounds):
    """The times of several contenders on the same rounds of inputs. Their results must agree.

    Taking turns shares out any drift in the machine's speed.
    """
    times = {name: [] for name in contenders}
    for inputs in rounds:
        answers = {}
        for name, contender in contenders.items():
            taken, answers[name] = contender.time(inputs)
            times[name] += taken
        for each, *results in zip(inputs, *answers.values(), strict=True):
            if len(set(results)) > 1:
                raise SystemExit(
                    f"no agreement on {each}: {dict(zip(answers, results, strict=True))}"
                )
    return {name: summary(taken) for name, taken in times.items()}


def print_table(title, header, rows):
    """As Markdown, ready for docs/performance.md."""
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
