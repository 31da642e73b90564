"""Prometheus metrics. No label holds anything that a caller chose."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from capgate_kg.gate.live import LiveGate

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 60)


class Metrics:
    def __init__(self, live: LiveGate) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(_Reloads(live))
        seconds = Histogram(
            "capgate_http_request_duration_seconds",
            "Time to answer a request.",
            ("route", "status"),
            buckets=_SECONDS,
            registry=self.registry,
        )
        decisions = Counter(
            "capgate_decisions", "Verdicts given.", ("api", "verdict"), registry=self.registry
        )
        self._seconds = cache(seconds.labels)
        self._decisions = cache(decisions.labels)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)

    def decided(self, api: str, verdict: str) -> None:
        self._decisions(api, verdict).inc()


class _Reloads(Collector):
    def __init__(self, live: LiveGate) -> None:
        self._live = live

    def collect(self) -> Iterator[Metric]:
        status = self._live.status()
        yield CounterMetricFamily("capgate_policy_reloads", "Policies loaded.", status["reloads"])
        yield CounterMetricFamily(
            "capgate_policy_reload_failures", "Reloads that failed.", status["failures"]
        )
        yield GaugeMetricFamily(
            "capgate_policy_stale",
            "1 while the sources do not load, and an older policy is in force.",
            status["error"] is not None,
        )
