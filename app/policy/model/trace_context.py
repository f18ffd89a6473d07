"""Reads the `traceparent` of W3C Trace Context, which names the caller's trace and span."""

import re

HEADER, VARIABLE = "traceparent", "TRACEPARENT"
# A comma in what a later version adds means that the header was sent twice.
_FORM = re.compile(r"([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})(-[^,]*)?")
_SAMPLED, _RANDOM = 1, 2


def traceparent_in(given: object) -> str | None:
    """Return the value in version 00 and with only the known flags, or None if it is invalid."""
    if not (isinstance(given, str) and (found := _FORM.fullmatch(given.strip(" \t")))):
        return None
    version, trace, span, flags, rest = found.groups()
    if version == "ff" or (version == "00" and rest) or not (int(trace, 16) and int(span, 16)):
        return None
    known = _SAMPLED | _RANDOM if version == "00" else _SAMPLED
    return f"00-{trace}-{span}-{int(flags, 16) & known:02x}"


def trace_id(traceparent: str | None) -> str | None:
    """Return the trace's id, from a value that `traceparent_in` gave."""
    return traceparent and traceparent.split("-")[1]
