"""The store and the clock of one seed. Seeds reuse the files and the compiled definitions."""

import sqlite3
import tempfile
from pathlib import Path

from app.engine.commands.controls import publish
from app.engine.core.engine import Engine
from app.policy.model.enums import Role
from app.storage.accounts import accounts
from app.storage.store import Store
from tests.simulation.editions import EDITIONS, definitions_of

START = 1_900_000_000.0
SALT = "the same for every seed"
INITIATORS = ("first-initiator", "second-initiator")
# Every commit waits for the disk, so a folder in memory makes a seed several times cheaper.
_IN_MEMORY = Path("/dev/shm")


class Stage:
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(dir=_IN_MEMORY if _IN_MEMORY.is_dir() else None)
        file = Path(self._folder.name, "counterfoil.db")
        self.now = START
        self.engine = Engine(Store(file), lambda: self.now)
        # The checks have their own connection, so that they see only what has been committed.
        self.database = sqlite3.connect(file, isolation_level=None)
        self.database.execute("UPDATE store SET salt = ?, identity = ?", [SALT, SALT])
        publish(self.engine, definitions_of(EDITIONS[0]))
        with self.engine.transaction() as uow:
            for name in INITIATORS:
                accounts.create_token(uow.conn, name, Role.INITIATOR, START)
        self._empty = sqlite3.connect(":memory:")
        self.database.backup(self._empty)

    def reset(self):
        self.now = START
        self._empty.backup(self.database)
        self.engine.snapshots.clear()

    def close(self):
        self.database.close()
        self._empty.close()
        self.engine.store.close()
        self._folder.cleanup()
