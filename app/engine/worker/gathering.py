"""Spaces a worker's claims while new runs arrive in a steady stream.

A claim costs much the same for one step as for twenty. A worker that claimed each small arrival
would spend most of its time on that, and would keep taking the store from the web server.
"""

import math

INTERVAL = 0.03  # The most that this delays a step, in seconds.


class Gathering:
    def __init__(self) -> None:
        self._arrived_at = self._arrived_before = self._claimed_at = -math.inf

    def work_arrived(self, now: float) -> None:
        self._arrived_before, self._arrived_at = self._arrived_at, now

    def claimed(self, now: float, left_a_backlog: bool) -> None:
        """Note a claim. A backlog is never delayed, since its slots would stand idle."""
        self._claimed_at = -math.inf if left_a_backlog else now

    def until(self, now: float) -> float | None:
        """Return the time before which not to claim, if there is one."""
        is_stream = now - self._arrived_before < INTERVAL * 2
        until = self._claimed_at + INTERVAL
        return until if is_stream and now < until else None
