import random

import pytest
from opentelemetry.trace import get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from app.cli.server.tracing import is_wanted, unsupported
from app.policy.model.trace_context import trace_id, traceparent_in
from tests.support.tracing import OTHER, PARENT, SPAN, TRACE

IDS = f"{TRACE}-{SPAN}"


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (PARENT, PARENT),
        (f" \t{PARENT} ", PARENT),
        (f"00-{IDS}-00", f"00-{IDS}-00"),
        (f"00-{IDS}-ff", f"00-{IDS}-03"),
        (f"cc-{IDS}-01", PARENT),
        (f"cc-{IDS}-ff-what-a-later-version-adds", PARENT),
    ],
)
def test_valid_value_is_read_as_version_00(given, read):
    assert traceparent_in(given) == read


@pytest.mark.parametrize(
    "given",
    [
        *(None, 1, [PARENT], "", PARENT.upper(), PARENT[:-1], f"{PARENT}\n", f"{PARENT}-more"),
        *(f"ff-{IDS}-01", f"cc-{IDS}-01.more", f"00-{IDS}-0\N{ARABIC-INDIC DIGIT ONE}"),
        *(f"00-{'0' * 32}-{SPAN}-01", f"00-{TRACE}-{'0' * 16}-01"),
        *(f"{PARENT},{OTHER}", f"cc-{IDS}-01-more, {OTHER}"),
    ],
)
def test_invalid_value_is_ignored(given):
    assert traceparent_in(given) is None


def test_damaged_values_are_read_as_opentelemetry_reads_them():
    chance, valid = random.Random(1), 0
    for _ in range(2000):
        letters = [*chance.choice([PARENT, f"01-{IDS}-00-x"])]
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(letters))
            letters[at : at + chance.choice([0, 1, 1, 1])] = chance.choice(["", *"00fa9-G "])
        given = "".join(letters)
        context = TraceContextTextMapPropagator().extract({"traceparent": given})
        theirs, ours = get_current_span(context).get_span_context(), traceparent_in(given)
        assert trace_id(ours) == (f"{theirs.trace_id:032x}" if theirs.is_valid else None), given
        if ours:
            valid += 1
            assert int(ours[-2:], 16) & 1 == theirs.trace_flags.sampled
    assert 100 < valid < 1900


ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector.invalid"}


@pytest.mark.parametrize(
    ("environment", "wanted"),
    [
        ({}, False),
        ({"OTEL_SERVICE_NAME": "shop", "OTEL_EXPORTER_OTLP_ENDPOINT": ""}, False),
        (ENDPOINT, True),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://collector.invalid/v1/traces"}, True),
        ({"OTEL_TRACES_EXPORTER": "otlp"}, True),
        ({**ENDPOINT, "OTEL_TRACES_EXPORTER": "none"}, False),
        ({**ENDPOINT, "OTEL_SDK_DISABLED": "TRUE"}, False),
    ],
)
def test_standard_variables_turn_spans_on_and_off(environment, wanted):
    assert is_wanted(environment) is wanted
    assert not wanted or unsupported(environment) is None


def test_another_protocol_or_exporter_is_named():
    grpc = {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    assert "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf" in unsupported(grpc)
    assert unsupported({**grpc, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf"}) is None
    assert "OTEL_TRACES_EXPORTER" in unsupported({"OTEL_TRACES_EXPORTER": "zipkin"})
