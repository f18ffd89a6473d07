"""Empties SQLite's write-ahead log after a removal, since the log still holds what was removed."""

import threading
from collections.abc import Callable
from contextlib import suppress

from app.storage.store import Store, StoreUnavailable

# Writers wait while the log is emptied. These pauses keep that to about 5% of the time.
_PAUSE_PER_SECOND = 20
_LONGEST_PAUSE = 4.0


class LogEmptier:
    def __init__(self, store: Store, timer: Callable[[], float]) -> None:
        self._store, self._timer = store, timer
        self._is_wanted, self._not_before = False, 0.0
        self._running = threading.Lock()

    def request(self) -> None:
        """Empty the log now, or leave it to a later `run_if_due` if the last try was recent."""
        self._is_wanted = True
        self.run_if_due()

    def run_if_due(self) -> None:
        began = self._timer()
        is_due = self._is_wanted and began >= self._not_before
        if not (is_due and self._running.acquire(blocking=False)):
            return
        try:
            self._is_wanted = is_empty = False  # A request that comes meanwhile must not be lost.
            with suppress(StoreUnavailable):
                is_empty = self._store.empty_log()
            now, pause = self._timer(), _LONGEST_PAUSE
            if is_empty:
                pause = min(pause, (now - began) * _PAUSE_PER_SECOND)
            else:
                self._is_wanted = True
            self._not_before = now + pause
        finally:
            self._running.release()
