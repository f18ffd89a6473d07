"""A collector on a loopback socket that decodes OTLP's protobuf, and some traceparents."""

from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.destination import Destination, reply

TRACE, SPAN = "1f" * 16, "2e" * 8
PARENT = f"00-{TRACE}-{SPAN}-01"
OTHER_TRACE, OTHER_SPAN = "3d" * 16, "4c" * 8
OTHER = f"00-{OTHER_TRACE}-{OTHER_SPAN}-01"
EXPORT = "POST /v1/traces"


@dataclass
class Span:
    name: str
    trace: str
    parent: str
    seconds: float
    is_error: bool
    about: dict
    resource: dict


class Collector(Destination):
    def __init__(self):
        super().__init__()
        self.on(EXPORT, reply(200))

    def spans(self):
        return [
            Span(
                span.name,
                span.trace_id.hex(),
                span.parent_span_id.hex(),
                (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9,
                span.status.code == span.status.STATUS_CODE_ERROR,
                _attributes(span),
                _attributes(group.resource),
            )
            for request in self.got(EXPORT)
            for group in ExportTraceServiceRequest.FromString(request.body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]


def _attributes(owner):
    return {
        each.key.removeprefix("counterfoil."): getattr(each.value, each.value.WhichOneof("value"))
        for each in owner.attributes
    }


def start(bench, traceparent=PARENT, run="r", workflow="w", given=None):
    body = {"id": run, "workflow": workflow, "input": given or {"amount": 1}}
    return bench.api("POST", "/runs", body, traceparent=traceparent)


def ask(bench, guard, **headers):
    body = {"run": "r", "workflow": "w", "input": {"amount": 1}}
    return bench.api("PUT", f"/guards/{guard}", body, **headers).json


def report(bench, guard, outcome, **fields):
    body = {"run": "r", "outcome": outcome, **fields}
    answer = bench.api("PUT", f"/guards/{guard}/report", body)
    assert answer.status == 200, answer.text
