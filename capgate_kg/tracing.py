"""Decisions as OpenTelemetry spans."""

from collections.abc import Callable
from functools import partial
from typing import Any

from capgate_kg.errors import MissingExtra
from capgate_kg.gate.listeners import LISTENERS
from capgate_kg.version import VERSION

try:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
except ImportError:
    raise MissingExtra("otel") from None


def trace_decisions(provider: trace.TracerProvider | None = None) -> Callable[[], None]:
    """Give each decision of every gate in this process a span, below the current one.

    With no provider, the global one is used. Call what this returns to stop.
    """
    tracer = trace.get_tracer("capgate_kg", VERSION, provider)

    def record(summary: dict[str, Any], began: int, ended: int) -> None:
        known = {f"capgate.{key}": value for key, value in summary.items() if value is not None}
        span = tracer.start_span(f"capgate {summary['api']}", attributes=known, start_time=began)
        span.end(ended)

    LISTENERS.append(record)
    return partial(LISTENERS.remove, record)


def export_decisions() -> None:
    """Send the spans by OTLP over HTTP, as the standard OTEL_ variables say."""
    resource = Resource.create({"service.name": "capgate-kg"})
    provider = TracerProvider(resource=resource.merge(OTELResourceDetector().detect()))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    trace_decisions()
