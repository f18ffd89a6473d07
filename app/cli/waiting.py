"""Watching work that a command has set going."""

import math
import time

from app.cli.client import Client
from app.cli.output import printing

TIMED_OUT = "The wait timed out. The work goes on."

_TO_START = 3.0  # A `serve` that was started along with the command has not reported yet.


class Wait:
    def __init__(self, client: Client, timeout: float, interval: float = 0.1) -> None:
        self._client, self._interval = client, interval
        self._ends_at = time.monotonic() + timeout
        self._warn_at = min(time.monotonic() + _TO_START, self._ends_at)

    def goes_on(self) -> bool:
        """Sleeps until the next look. False, at once, when the time is up."""
        if (now := time.monotonic()) >= self._warn_at:
            self._warn_at = math.inf
            if warning := self._client.no_worker():
                printing.line(f"{warning} Waiting all the same.", aside=True)
        if (left := self._ends_at - now) <= 0:
            return False
        time.sleep(min(self._interval, left))
        return True
