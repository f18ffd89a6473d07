"""What the destinations really hold. Counterfoil never reads this."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.demo import keyed

_SCHEMA = """
CREATE TABLE IF NOT EXISTS effects (
    number INTEGER PRIMARY KEY,
    reference TEXT GENERATED ALWAYS AS (kind || '-' || (1000 + number)),
    kind TEXT NOT NULL,
    "order" TEXT NOT NULL,
    detail TEXT NOT NULL,
    key TEXT,
    target TEXT,
    made_at REAL NOT NULL
)
"""
_EFFECTS = """
SELECT reference, kind, "order", detail, key, target, made_at,
    EXISTS (SELECT 1 FROM effects AS later WHERE later.target = effects.reference)
FROM effects
"""
_QUEUED_FOR = 3.0
_STATES = {  # Before and after the effect is undone.
    "hold": ("held", "released"),
    "charge": ("charged", "refunded"),
    "booking": ("booked", "cancelled"),
}


@dataclass(frozen=True)
class Effect:
    reference: str
    kind: str
    order: str
    detail: str
    key: str | None
    target: str | None
    made_at: float
    undone: bool

    @property
    def state(self) -> str:
        if self.kind == "message":
            return "queued" if time.time() < self.made_at + _QUEUED_FOR else "sent"
        return _STATES[self.kind][self.undone] if self.kind in _STATES else "done"


def create(database: Path) -> None:
    with transaction(database) as conn:
        conn.execute(_SCHEMA)
        conn.execute(keyed.SCHEMA)
        for column in ("reference", "key", "target"):
            conn.execute(f"CREATE INDEX IF NOT EXISTS by_{column} ON effects ({column})")


@contextmanager
def transaction(database: Path) -> Iterator[sqlite3.Connection]:
    # Reads take the write lock too, so a lookup never overtakes a write that has begun.
    with closing(sqlite3.connect(database, timeout=30)) as conn, conn:
        conn.execute("BEGIN IMMEDIATE")
        yield conn


def add(
    conn: sqlite3.Connection,
    kind: str,
    order: str,
    detail: str,
    key: str | None,
    target: str | None = None,
) -> str:
    """Record an effect, and return its reference."""
    number = conn.execute(
        'INSERT INTO effects (kind, "order", detail, key, target, made_at) VALUES (?,?,?,?,?,?)',
        (kind, order, detail, key, target, time.time()),
    ).lastrowid
    return find(conn, number=number)[0].reference


def find(conn: sqlite3.Connection, **columns: object) -> list[Effect]:
    """Return the effects that match the columns, oldest first."""
    matches = " AND ".join(f'"{name}" = :{name}' for name in columns) or "TRUE"
    rows = conn.execute(f"{_EFFECTS} WHERE {matches} ORDER BY number", columns)
    return [Effect(*row) for row in rows]
