"""Groups the requests that arrive together, so that one thread can serve them all at once."""

import threading
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

_LARGEST_GROUP = 64
_LINGER, _MOST_LINGERS = 0.002, 5


class AboutOneRun(Protocol):
    @property
    def run_id(self) -> str: ...


R = TypeVar("R", bound=AboutOneRun)


class RequestGroups(Generic[R]):
    """Serves one group at a time. Requests that arrive meanwhile form the next group.

    The first of a group serves it, in its own thread. So a lone caller waits for nothing.
    """

    def __init__(self) -> None:
        self._lock = threading.Condition(threading.Lock())
        self._waiting: dict[threading.Lock, R] = {}  # By the lock that wakes each one's thread.
        self._is_busy = False
        self._expected = 0  # How many requests were present when the last group ended.

    def join(self, request: R, serve: Callable[[Sequence[R]], None]) -> None:
        """Return once `serve` has been called with a group that holds the request."""
        wakeup = threading.Lock()
        with self._lock:
            self._waiting[wakeup] = request
            if self._is_busy:
                wakeup.acquire()
            self._is_busy = True
            if len(self._waiting) == self._expected:
                self._lock.notify()
        wakeup.acquire()
        if wakeup not in self._waiting:
            return
        with self._lock:
            self._linger()
            group = self._take_group()
        try:
            serve([*group.values()])
        finally:
            with self._lock:
                self._is_busy = bool(self._waiting)
                self._expected = min(len(group) + len(self._waiting), _LARGEST_GROUP)
                for each in (*group, *[*self._waiting][:1]):
                    each.release()

    def _linger(self) -> None:
        """Wait briefly for the callers of the last group, for as long as they keep coming back.

        Otherwise busy callers would settle into several small groups, each with its own commit.
        """
        for _ in range(_MOST_LINGERS):
            if (present := len(self._waiting)) >= self._expected:
                return
            self._lock.wait(_LINGER)
            if len(self._waiting) == present:
                return

    def _take_group(self) -> dict[threading.Lock, R]:
        """Take the first request about each run, so that none depends on another's commit."""
        first: dict[str, threading.Lock] = {}
        for wakeup, request in self._waiting.items():
            if len(first) < _LARGEST_GROUP:
                first.setdefault(request.run_id, wakeup)
        return {wakeup: self._waiting.pop(wakeup) for wakeup in first.values()}
