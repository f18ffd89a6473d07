"""Finds the trace that a start or a guard belongs to."""

import sys


def current() -> str | None:
    """Return the `traceparent` of OpenTelemetry's current span, if the application has one."""
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return None  # An application that traces has imported it.
    span = trace.get_current_span().get_span_context()
    if not span.is_valid:
        return None
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
