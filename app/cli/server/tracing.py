"""Turns on the export of spans, if the standard OTEL_ variables ask for it."""

import logging
import os
from collections.abc import Mapping

from app.wording import tracing as words

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
_PROTOCOLS = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
log = logging.getLogger("counterfoil")


def begin(warns: bool = True) -> None:
    """Start this process's exporter. Work goes on without one if that cannot be done.

    Call it after any fork, since the exporter has a thread.
    """
    if not is_wanted(os.environ):
        return
    why_not = unsupported(os.environ) or _start_exporter()
    if why_not and warns:
        log.warning("%s", why_not)


def is_wanted(environment: Mapping[str, str]) -> bool:
    if _setting(environment, "OTEL_SDK_DISABLED") == "true":
        return False
    if exporters := _setting(environment, "OTEL_TRACES_EXPORTER"):
        return exporters != "none"
    return any(_setting(environment, name) for name in _ENDPOINTS)


def unsupported(environment: Mapping[str, str]) -> str | None:
    """Return why the wanted exporter or protocol cannot be used, or None."""
    exporters = _setting(environment, "OTEL_TRACES_EXPORTER") or "otlp"
    if "otlp" not in map(str.strip, exporters.split(",")):
        return words.OTHER_EXPORTER
    variable = next((name for name in _PROTOCOLS if _setting(environment, name)), None)
    if variable and _setting(environment, variable) != "http/protobuf":
        return words.OTHER_PROTOCOL.format(variable=variable)
    return None


def _start_exporter() -> str | None:
    from app.engine.core import attempt_spans

    try:
        from app.cli.server.otlp import OtlpExporter

        attempt_spans.exporter = OtlpExporter()
    except ImportError:
        return words.NOT_INSTALLED
    except Exception as error:
        return words.BAD_SETTING.format(error=error)
    return None


def _setting(environment: Mapping[str, str], name: str) -> str:
    return environment.get(name, "").strip().lower()
