"""Parses durations such as `1h30m`, for the definitions file, the API and the command line."""

import re

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m|h|d) ?")
_LONGEST = 3650 * 86400


def seconds(text: object) -> float:
    if not isinstance(text, str) or not re.fullmatch(f"(?:{_SPAN.pattern})+", text):
        raise ValueError("Write a number and a unit (ms, s, m, h or d), such as 30s or 1h30m.")
    total = sum(float(number) * _UNITS[unit] for number, unit in _SPAN.findall(text))
    if total > _LONGEST:
        raise ValueError("The longest duration is 3650d.")
    return total
