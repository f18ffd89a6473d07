"""The real engine, store, API and HTTP adapter in one process, on a clock that the test moves."""

import asyncio
import copy
import json
from functools import cache

from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.api.app import create_api
from app.definitions.load import from_text
from app.engine.commands.controls import publish
from app.engine.core.engine import Engine
from app.engine.maintenance.timers import run_timers
from app.engine.worker.commit import commit_batch
from app.engine.worker.leases import Report, WorkerIdentity
from app.engine.worker.schedule import next_due
from app.policy.model.attempt import may_send
from app.policy.model.enums import Role
from app.policy.model.frozen import replace
from app.policy.reducer import apply
from app.storage.accounts import accounts
from app.storage.queries import listings
from app.storage.runtime import queue, runs
from app.storage.store import Store
from tests.support.calls import Answer, Calls
from tests.support.databases import blank_file, contents

LEASE = 30.0
# Building these takes longer than most tests, and no test changes them.
_api, _definitions = cache(create_api), cache(from_text)


class Bench(Calls):
    def __init__(self, folder, database=None, **environment):
        self.folder, self.environment = folder, environment
        self.time = 1_900_000_000.0
        self.database = database or f"sqlite:///{blank_file(folder / 'counterfoil.db')}"
        self.engine = Engine(Store(self.database), self.now)
        self.worker_identity = WorkerIdentity("worker one", LEASE, environment)
        api = copy.copy(_api(None))
        api.config = copy.copy(api.config)
        api.extensions = {**api.extensions, "counterfoil": self.engine}
        self.client = api.test_client()
        self._tokens = {}

    def now(self):
        return self.time

    def define(self, definitions):
        publish(self.engine, _definitions(definitions))
        run_timers(self.engine)
        return self

    def token(self, who):
        if who not in self._tokens:
            name, _, role = who.partition(":")
            with self.engine.store.write() as conn:
                self._tokens[who] = accounts.create_token(conn, name, Role(role or name), self.time)
        return self._tokens[who]

    def api(self, method, path, body=None, who="admin", **headers):
        reply = self.client.open(
            f"/api/v1{path}",
            method=method,
            data=body if isinstance(body, bytes | None) else json.dumps(body),
            headers={"Authorization": f"Bearer {self.token(who)}", **headers},
        )
        return Answer(
            reply.status_code, json.loads(reply.text or "null"), reply.headers, reply.text
        )

    def claim(self):
        return commit_batch(self.engine, self.worker_identity, busy={}).claims

    def send(self, claims):
        async def sending():
            sender = Sender(self.folder)
            try:
                return [await self._send(claim, sender) for claim in claims]
            finally:
                await sender.close()

        return asyncio.run(sending())

    async def _send(self, claim, sender):
        lease = claim.lease
        gate = Gate(lambda: may_send(lease.attempt, lease.lease_until, self.time))
        return Report(lease, await sender.perform(claim.call, gate, self.now))

    def record(self, reports):
        commit_batch(self.engine, self.worker_identity, reports)

    def work(self, seconds=0.0):
        """Do all the work that is due now or falls due within `seconds`, and move the clock."""
        end = self.time + seconds
        for _ in range(2000):
            run_timers(self.engine)
            self.record(self.send(self.claim()))
            with self.engine.read_only() as uow:
                times = [at for at in (next_due(uow, {}), queue.next_review(uow.conn)) if at]
            if not times or min(times) > end:
                self.time = end
                return
            self.time = max(self.time, min(times))
        raise AssertionError("The engine never became idle.")

    def wait(self, seconds):
        """Let time pass with the scheduler running and no worker."""
        self.time += seconds
        run_timers(self.engine)

    def stored(self):
        """Return all that the store holds, as bytes. On SQLite that includes deleted data."""
        if self.engine.store.file is None:
            rows = (row for table in contents(self.engine.store).values() for row in table)
            return "\n".join(str(cell) for row in rows for cell in row).encode()
        files = (file for file in self.folder.glob("counterfoil.db*") if file.is_file())
        return b"".join(file.read_bytes() for file in files)

    def check_projections(self, most=50):
        with self.engine.read_only_unmasked() as uow:
            for number in listings.list_runs(uow.conn, listings.RunFilter(), 0, most)[0]:
                journal = uow.journal(number)
                events = runs.load_events(uow.conn, number)
                replayed = apply.replay(journal.run.id, events, journal.workflow.plan)
                assert _without_leases(replayed) == _without_leases(journal.run)


def _without_leases(run):
    """Drop the leases' ends, since renewing a lease adds no event."""
    return replace(run, steps={n: replace(step, lease_until=None) for n, step in run.steps.items()})
