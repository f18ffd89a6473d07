"""Sends spans through the OpenTelemetry SDK. Only a process that exports them imports this."""

import logging
import math
import re
import threading
from importlib.metadata import version

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from app.engine.core.attempt_spans import Span
from app.policy.model.trace_context import HEADER
from app.policy.privacy.redaction import MASK
from app.wording import tracing as words

_FLUSH_SECONDS, _QUIET_SECONDS = 2.0, 300.0
_PLAIN_WORDS = re.compile("[A-Za-z ]{0,40}")
_PROPAGATOR = TraceContextTextMapPropagator()
log, _sdk_log = logging.getLogger("counterfoil"), logging.getLogger("opentelemetry")


class OtlpExporter:
    """The SDK reads its own variables: endpoint, headers, TLS, sampler, resource and batching."""

    def __init__(self) -> None:
        _sdk_log.handlers, _sdk_log.propagate = [_SdkWarnings()], False
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "counterfoil"}))
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("counterfoil", version("counterfoil"))

    def add(self, span: Span) -> None:
        try:
            parent = _PROPAGATOR.extract({HEADER: span.traceparent or ""}, Context())
            began_at = _nanoseconds(span.began_at)
            made = self._tracer.start_span(
                span.name, parent, SpanKind.CLIENT, span.attributes, start_time=began_at
            )
            if span.failure:
                made.set_attribute("error.type", span.failure)
                made.set_status(StatusCode.ERROR, span.failure)
            made.end(_nanoseconds(span.ended_at))
        except Exception:  # The attempt is committed, and its worker or its job must hear that.
            _sdk_log.error(words.SPAN_LOST)

    def close(self) -> None:
        # The SDK would wait up to 30 s for a collector that does not answer.
        flushing = threading.Thread(target=self._provider.shutdown, daemon=True)
        flushing.start()
        flushing.join(_FLUSH_SECONDS)


class _SdkWarnings(logging.Handler):
    """Passes each kind of warning on once in a while. A dead collector would flood the log."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        place = record.pathname, record.lineno
        if record.created - self._said_at.get(place, -math.inf) < _QUIET_SECONDS:
            return
        self._said_at[place] = record.created
        log.warning("%s", words.FROM_THE_SDK.format(message=_without_credentials(record)))


def _without_credentials(record: logging.LogRecord) -> str:
    """Return the SDK's message without the collector's URL or headers, which may hold a key."""
    if record.name == "opentelemetry.util.re":  # It quotes a header that it cannot parse.
        return words.BAD_HEADER
    if record.name.startswith("opentelemetry.exporter") and record.args:
        return str(record.msg) % tuple(map(_safe_part, record.args))
    return record.getMessage()


def _safe_part(part: object) -> object:
    """Keep a number or a few plain words. Name an error by the type of its first cause."""
    if isinstance(part, BaseException):
        return _safe_part(part.__context__) if part.__context__ else type(part).__name__
    return part if isinstance(part, int | float) or _PLAIN_WORDS.fullmatch(str(part)) else MASK


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000
