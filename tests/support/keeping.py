"""Helpers for backup, restore and retention tests, and a destination that keeps a ledger."""

import json
from collections import Counter

from click.testing import CliRunner

from app.cli.main import counterfoil
from app.engine.core.engine import Engine
from app.engine.maintenance.restore import back_up, lift, restore
from app.engine.maintenance.retention import Purger
from app.storage.store import Store
from tests.support.destination import created, reply

HOUR, DAY = 3600, 86400
NAMES = ("hold", "unhold", "pay", "refund", "deliver", "notify", "book", "cancel")
FIXED = {"revisable": []}


def kept(definitions, after="30d"):
    return json.dumps({**json.loads(definitions), "retention": {"after": after}})


def purge(bench):
    purger = Purger(bench.engine)
    while purger.advance() < bench.time + 1:
        pass


def run(database, *arguments, code=0):
    given = [*map(str, arguments), "--database", database]
    done = CliRunner().invoke(counterfoil, given, catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done.output


def url(file):
    return f"sqlite:///{file}"


class Ledger:
    """Records an effect for every write, except a repeat to one of the `keyed` adapters."""

    def __init__(self, destination, *adapters, keyed=()):
        self.effects, self._keyed = [], keyed
        for name in adapters:
            destination.on(f"POST /{name}", self._write)
            destination.on(f"GET /{name}", self._look_up)

    @property
    def counts(self):
        return Counter(self.effects)

    def _under(self, key):
        return [f"e-{number}" for number, each in enumerate(self.effects) if each == key]

    def _write(self, request):
        key = request.headers["Idempotency-Key"]
        if not (request.path[1:] in self._keyed and key in self.effects):
            self.effects.append(key)
        return created(self._under(key)[-1])

    def _look_up(self, request):
        return reply(200, {"data": [{"id": each} for each in self._under(request.query["key"][0])]})


class Keeper:
    def __init__(self, bench, empty_database):
        self.bench, self.empty_database, self.file = bench, empty_database, bench.folder / "backup"

    def back_up(self):
        self.bench.token("admin")
        back_up(self.bench.database, self.file, "keeper", self.bench.now)

    def restore(self, target=None):
        """Restore the backup, and switch the bench to the restored store."""
        bench, target = self.bench, target or self.empty_database()
        done = restore(self.file, target, "keeper", keep_access=True, clock=bench.now)
        bench.engine.store.close()
        bench.database, bench.engine = target, Engine(Store(target), bench.now)
        bench.client.application.extensions["counterfoil"] = bench.engine
        return done

    def resume(self):
        lift(self.bench.engine, "keeper")
        self.bench.wait(0.001)
