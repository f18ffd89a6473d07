"""Each visitor's private copies of scenarios: bounded in number, and removed when left idle."""

import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from app.scenarios.practice import Derivation, Prediction, Trial
from app.scenarios.scenario import Scenario, Surprise
from app.scenarios.stage import Stage
from app.storage import locations
from app.storage.store import Store

MOST, MOST_EACH = 40, 8
IDLE_FOR = 4 * 3600.0
MOST_BYTES = 32 * 1024 * 1024


@dataclass(eq=False)
class Copy:
    id: str
    visitor: str
    scenario: Scenario
    stage: Stage
    folder: Path
    used_at: float
    surprise: Surprise | None
    # What practice mode last found for each prediction, so that Back and reload show it again.
    verdicts: dict[tuple[str, Prediction], Derivation | Trial] = field(default_factory=dict)
    # Held during a whole request: a stage has one clock, and must not be removed while in use.
    lock: threading.Lock = field(default_factory=threading.Lock)
    is_removed: bool = False

    @property
    def is_full(self) -> bool:
        return sum(file.stat().st_size for file in self.folder.iterdir()) > MOST_BYTES


class Copies:
    def __init__(self, folder: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._folder, self._clock = folder, clock
        self._copies: dict[str, Copy] = {}
        self._lock = threading.Lock()
        # Migrate one blank store and copy it, since Alembic is slow and keeps global state.
        self.blank = folder / "blank.db"
        with closing(Store(self.blank)) as store, store.write() as conn:
            locations.forget(conn)  # Each copy then keeps the identity, and so shows the same keys.

    def open(self, scenario: Scenario, visitor: str) -> Copy:
        name = secrets.token_hex(6)
        folder = self._folder / name
        folder.mkdir()
        try:
            stage = Stage(shutil.copyfile(self.blank, folder / "scenario.db"))
            scenario.script(stage)
        except BaseException:
            shutil.rmtree(folder)
            raise
        copy = Copy(name, visitor, scenario, stage, folder, self._clock(), scenario.surprise)
        with self._lock:
            self._copies[name] = copy
        self.sweep()
        return copy

    @contextmanager
    def using(self, name: str) -> Iterator[Copy | None]:
        copy = self._copies.get(name)
        if copy is None:
            yield None
            return
        with copy.lock:
            yield None if copy.is_removed else copy

    def touch(self, copy: Copy) -> None:
        copy.used_at = self._clock()

    def discard(self, name: str, visitor: str) -> None:
        with self._lock:
            is_own = name in self._copies and self._copies[name].visitor == visitor
            copy = self._copies.pop(name) if is_own else None
        if copy:
            _remove(copy)

    def sweep(self) -> None:
        """Remove idle copies, and the least recently used ones beyond the limits.

        A visitor who opens many copies loses their own first.
        """
        with self._lock:
            kept: list[Copy] = []
            for copy in sorted(self._copies.values(), key=lambda each: -each.used_at):
                has_room = sum(other.visitor == copy.visitor for other in kept) < MOST_EACH
                if has_room and len(kept) < MOST and self._clock() - copy.used_at < IDLE_FOR:
                    kept.append(copy)
            surplus = [copy for copy in self._copies.values() if copy not in kept]
            self._copies = {copy.id: copy for copy in kept}
        for copy in surplus:
            _remove(copy)


def _remove(copy: Copy) -> None:
    with copy.lock:
        copy.is_removed = True
        copy.stage.engine.store.close()
        shutil.rmtree(copy.folder, ignore_errors=True)
