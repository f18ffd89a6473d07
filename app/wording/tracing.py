"""Log lines about the export of spans."""

NOT_INSTALLED = (
    "No spans are exported: an OTEL_ variable asks for them, but the extra `otlp` is not "
    "installed. Install counterfoil[otlp], or set OTEL_TRACES_EXPORTER=none."
)
OTHER_EXPORTER = "No spans are exported: OTEL_TRACES_EXPORTER must be otlp or none."
OTHER_PROTOCOL = (
    "No spans are exported: {variable} must be http/protobuf. Collectors usually take that on "
    "port 4318."
)
BAD_SETTING = "No spans are exported: OpenTelemetry refused a setting. {error}"
BAD_HEADER = "A header for the collector was left out. Write each as name=value, URL-encoded."
FROM_THE_SDK = "OpenTelemetry: {message}"
SPAN_LOST = "A span could not be made."
