"""An application's database, and the workflows that it starts."""

import json
import sqlite3
from pathlib import Path

import psycopg
from counterfoil_client import outbox

from tests.support.definitions import adapter

ROOT = Path(__file__).parents[3]


def definitions(own_id="own-{{ input.n }}", also=("own", "other")):
    """`order` has a schema, and `own` makes its own ids."""
    fields = {
        "order": {"input": {"properties": {"item": {"type": "string"}}}},
        "own": {"id": own_id} if own_id else {},
    }
    steps = {"book": {"adapter": "book"}}
    workflows = {name: {**fields.get(name, {}), "steps": steps} for name in ("order", *also)}
    return json.dumps({"adapters": {"book": adapter("book")}, "workflows": workflows})


def started(calls):
    """Return the id of every run, oldest first."""
    ids = []
    while items := calls.get(f"/runs?limit=100&offset={len(ids)}")["items"]:
        ids += [run["id"] for run in items]
    return ids[::-1]


def connect(url):
    if url.startswith("sqlite"):
        return sqlite3.connect(url.removeprefix("sqlite:///"), timeout=30)
    return psycopg.connect(url)


class Shop:
    PYTHONPATH = f"{ROOT}:{ROOT / 'client'}"

    def __init__(self, url):
        self.url, self._connections = url, []
        self.is_sqlite = url.startswith("sqlite")
        self.conn = self.connect()
        if not self.is_sqlite:
            self.conn.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        self.conn.execute("CREATE TABLE orders (id TEXT PRIMARY KEY, item TEXT)")
        outbox.create_table(self.conn)
        self.conn.commit()

    def connect(self):
        self._connections.append(connect(self.url))
        return self._connections[-1]

    def commit(self, *start, **options):
        outbox.enqueue(self.conn, *start, **options)
        self.conn.commit()

    def sql(self, statement):
        cursor = self.conn.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        self.conn.commit()
        return rows

    def run_ids(self):
        """Return the run id of each row in the outbox."""
        rows = self.sql("SELECT run_id FROM counterfoil_outbox ORDER BY number")
        return [run_id for (run_id,) in rows]

    def close(self):
        for conn in self._connections:
            conn.close()
