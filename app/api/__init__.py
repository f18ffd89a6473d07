"""The HTTP API. Each view parses a request, calls one function and serializes the result."""
