"""Keeps the runs that a worker last saved, so that its next commit need not load them."""

from collections.abc import Iterable, Mapping

from app.engine.core.journal import Snapshot

_MOST_STEPS = 20_000


class Snapshots:
    """Holds a bounded number of steps, and drops the oldest runs first."""

    def __init__(self) -> None:
        self._by_run: dict[int, Snapshot] = {}
        self._steps = 0

    def take(self, numbers: Iterable[int]) -> dict[int, Snapshot]:
        """Remove and return the snapshots of these runs. The caller checks that each is current."""
        found = {number: self._by_run.pop(number) for number in numbers if number in self._by_run}
        self._steps -= sum(len(snapshot.run.steps) for snapshot in found.values())
        return found

    def keep(self, committed: Mapping[int, Snapshot]) -> None:
        self.take(committed)
        self._by_run |= committed
        self._steps += sum(len(snapshot.run.steps) for snapshot in committed.values())
        while self._steps > _MOST_STEPS:
            self.take([next(iter(self._by_run))])

    def clear(self) -> None:
        self._by_run, self._steps = {}, 0
