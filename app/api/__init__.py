"""The HTTP API. A view parses, calls one function and dumps."""
