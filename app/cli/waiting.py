"""Waits for the work that a command has started."""

import math
import time

from app.cli.client import Client
from app.cli.output import printing

TIMED_OUT = "The wait timed out. The work goes on."

_STARTUP_TIME = 3.0  # Seconds that a `serve` started at the same time gets for its first heartbeat.


class Wait:
    def __init__(self, client: Client, timeout: float, interval: float = 0.1) -> None:
        self._client, self._interval = client, interval
        self._ends_at = time.monotonic() + timeout
        self._warn_at = min(time.monotonic() + _STARTUP_TIME, self._ends_at)

    def goes_on(self) -> bool:
        """Sleep until the next poll and return True, or return False at once if the time is up."""
        if (now := time.monotonic()) >= self._warn_at:
            self._warn_at = math.inf
            if warning := self._client.no_worker():
                printing.line(f"{warning} Waiting anyway.", aside=True)
        if (left := self._ends_at - now) <= 0:
            return False
        time.sleep(min(self._interval, left))
        return True
