"""Formats times, durations and lists for use in a sentence."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def moment(at: float, now: float) -> str:
    """Format a time. It is rounded up, so that "not before" never names too early a time."""
    then, today = (datetime.fromtimestamp(each, UTC) for each in (math.ceil(at), now))
    clock = f"{then:%H:%M:%S} UTC" if then.second else f"{then:%H:%M} UTC"
    return clock if then.date() == today.date() else f"{clock} on {then.day} {then:%B %Y}"


def span(seconds: float) -> str:
    for unit, size in _UNITS:
        if seconds >= size and seconds % size == 0 and (unit != "day" or seconds > size):
            return count(int(seconds // size), unit)
    return count(seconds, "second")


def count(number: float, noun: str) -> str:
    return f"{number:,.12g} {noun}{'' if number == 1 else 's'}"


def series(items: Iterable[str]) -> str:
    *first, last = list(items) or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


@lru_cache(maxsize=1024)
def definite(effect: str) -> str:
    """Turn "a card charge" into "the card charge"."""
    return "the " + re.sub(r"^(an?|the) ", "", effect, flags=re.IGNORECASE)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?", "…")) else f"{text}."


def field_name(path: Iterable[str | int]) -> str:
    return f"“{'.'.join(map(str, path))}”"
