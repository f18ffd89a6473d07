"""Reads the time until which a destination asks us to wait (evidence rule 9)."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_SECONDS = r"[0-9]{1,10}(?:\.[0-9]{1,9})?"
_LIST_OF_SECONDS = re.compile(rf"{_SECONDS}(?:\s*,\s*{_SECONDS})*")
_NUMBER = re.compile(r"-?[0-9]{1,19}(\.[0-9]{1,30})?")
_YEAR_9000 = 221_845_392_000.0
_EPOCH_TIMES_FROM = 1e9


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """Return the time that Retry-After names, if it lies ahead. Of several, the latest counts."""
    text = headers.get("Retry-After", "").strip()
    if _LIST_OF_SECONDS.fullmatch(text):
        return _if_ahead(now + max(map(float, text.split(","))), now)
    named = http_date(text)
    if named is None:
        return None
    # By the destination's clock or by ours, whichever makes the longer wait.
    theirs = http_date(headers.get("Date", ""))
    return _if_ahead(named + max(0.0, now - (now if theirs is None else theirs)), now)


def named_time(text: str, now: float) -> float | None:
    """Return the time that a text names, if it can be read and lies ahead."""
    moment = time_in(text, now)
    return None if moment is None else _if_ahead(moment, now)


def time_in(text: str, now: float) -> float | None:
    """Read seconds to wait, a time since 1970 in seconds or a finer unit, or a date."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        number = float(text)
        while number > _YEAR_9000:  # Milliseconds, microseconds or nanoseconds.
            number /= 1000
        return number if number >= _EPOCH_TIMES_FROM else now + number
    try:
        return _timestamp(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        return http_date(text)


def http_date(text: str) -> float | None:
    try:
        return _timestamp(parsedate_to_datetime(text[:64])) if text else None
    except (ValueError, OverflowError):
        return None


def _timestamp(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _if_ahead(moment: float, now: float) -> float | None:
    return min(moment, _YEAR_9000) if math.isfinite(moment) and moment > now else None
