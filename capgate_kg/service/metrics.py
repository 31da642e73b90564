"""Prometheus metrics. No label holds anything that a caller chose."""

import os
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.multiprocess import MultiProcessCollector

from capgate_kg.gate.live import LiveGate
from capgate_kg.service.workers import METRICS_FOLDER

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 60)


class Metrics:
    def __init__(self, live: LiveGate) -> None:
        """With several workers, `registry` adds up the files that they all write."""
        self._live, self._noted = live, {"reloads": 0, "failures": 0}
        self.registry = own = CollectorRegistry()
        if METRICS_FOLDER in os.environ:
            MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]
            own = CollectorRegistry()
        ProcessCollector(registry=own)
        self._counts = {
            "reloads": Counter("capgate_policy_reloads", "Policies loaded.", registry=own),
            "failures": Counter(
                "capgate_policy_reload_failures", "Reloads that failed.", registry=own
            ),
        }
        self._stale = Gauge(
            "capgate_policy_stale",
            "1 while the sources do not load, and an older policy is in force.",
            multiprocess_mode="max",
            registry=own,
        )
        seconds = Histogram(
            "capgate_http_request_duration_seconds",
            "Time to answer a request.",
            ("route", "status"),
            buckets=_SECONDS,
            registry=own,
        )
        decisions = Counter(
            "capgate_decisions", "Verdicts given.", ("api", "verdict"), registry=own
        )
        self._seconds = cache(seconds.labels)
        self._decisions = cache(decisions.labels)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)

    def decided(self, api: str, verdict: str) -> None:
        self._decisions(api, verdict).inc()

    def note_reloads(self) -> None:
        status = self._live.status()
        self._stale.set(status["error"] is not None)
        for name, counter in self._counts.items():
            counter.inc(status[name] - self._noted[name])
            self._noted[name] = status[name]
