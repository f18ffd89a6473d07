"""Bounds the bytes and the time that a worker spends on one part of a commit."""

import time

# Parsed JSON can take 25 times the size of its text.
MOST_BYTES = 2**20
# An input of this size is claimed even after the bytes are spent, so large ones cannot hold it up.
SMALL_INPUT = 8 * 2**10
# No lease is renewed during a commit, and on SQLite nobody else can write.
_MOST_SECONDS, _SHARE_OF_LEASE = 2.0, 0.1


class Budget:
    """Nothing is refused until something has been spent, so every commit makes progress."""

    def __init__(self, lease_seconds: float) -> None:
        self._ends_at = time.monotonic() + min(_MOST_SECONDS, lease_seconds * _SHARE_OF_LEASE)
        self._bytes = 0
        self.is_out_of_time = self.is_spent = False

    def spend(self, size: int) -> None:
        self._bytes += size
        self.is_out_of_time = time.monotonic() >= self._ends_at
        self.is_spent = self.is_out_of_time or self._bytes >= MOST_BYTES
