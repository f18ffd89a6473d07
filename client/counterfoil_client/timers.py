"""Calls a function at a set time, unless it is cancelled first, as nearly every one is.

One thread waits for them all. A thread for each would add a tenth to the time of a guard.
"""

import os
import threading
import time
from collections.abc import Callable

Action = Callable[[], None]
_TRY_AGAIN_IN = 0.1


class _Timers:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._changed = threading.Condition()
        self._due: dict[Action, float] = {}
        self._wakes_at: float | None = None  # None while there is no thread.

    def call_at(self, at: float, action: Action) -> None:
        """Call `action` in a new thread once `time.monotonic` reaches `at`."""
        with self._changed:
            if self._wakes_at is None:
                threading.Thread(target=self._wait, name="counterfoil-timers", daemon=True).start()
            self._due[action] = at
            if self._wakes_at is None or at < self._wakes_at:
                self._wakes_at = at
                self._changed.notify()

    def cancel(self, action: Action) -> None:
        with self._changed:
            self._due.pop(action, None)

    def _wait(self) -> None:
        with self._changed:
            while self._wakes_at is not None:
                if (left := self._wakes_at - time.monotonic()) > 0:
                    self._changed.wait(left)
                    continue
                for action in [each for each, at in self._due.items() if at <= self._wakes_at]:
                    try:
                        threading.Thread(target=action, daemon=True).start()
                        del self._due[action]
                    except RuntimeError:  # The process has no room for a thread just now.
                        self._due[action] = time.monotonic() + _TRY_AGAIN_IN
                self._wakes_at = min(self._due.values(), default=None)


timers = _Timers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=timers.forget)  # The child has no thread, and no block.
