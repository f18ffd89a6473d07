"""Reads an adapter's `rate`, such as `5/s`, `300 per minute` or `10/2s`."""

import re
from typing import Any

from marshmallow import ValidationError, fields

from app.policy.model.contract import Rate

_MOST_CALLS = 100_000
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_RATE = re.compile(
    r"([1-9][0-9]{0,5}) *(?:/|per) *([1-9][0-9]{0,3})? *"
    r"(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)"
)


class CallRate(fields.Field[Rate]):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Rate:
        found = _RATE.fullmatch(value.strip().lower()) if isinstance(value, str) else None
        if found is None or int(found[1]) > _MOST_CALLS:
            raise ValidationError(
                f"Write from 1 to {_MOST_CALLS:,} calls and a unit of time (s, m, h or d), "
                "such as 5/s or 300/m."
            )
        return Rate(int(found[1]), int(found[2] or 1) * _SECONDS[found[3][0]])
