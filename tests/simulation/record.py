"""Reads the committed events and rows back after every transaction."""

import json

from app.engine.worker.schedule import next_due
from app.policy.events import Event
from app.policy.model.frozen import replace
from app.policy.reducer import apply
from app.storage.runtime import codec
from app.storage.runtime.runs import StoredRun
from tests.simulation.truth import require

_RUNS = f"SELECT number, id, last_event, facts, {', '.join(codec.OF_RUN)} FROM runs"
_EVENTS = """SELECT id, step, kind, fact, source, caused_by, happened_at, learned_at
    FROM events WHERE run = ? AND id > ? ORDER BY id"""


class Record:
    def __init__(self, stage):
        self._stage, self._database = stage, stage.database
        self.runs, self.numbers, self.events = {}, {}, {}

    def catch_up(self):
        """Return each new event with its run before and after, and check the rows against them."""
        news = []
        for number, run_id, last_event, *own in self._database.execute(_RUNS).fetchall():
            known = self.events.setdefault(run_id, [])
            if last_event == len(known):
                continue
            self.numbers[run_id] = number
            for event in self._events(number, known):
                before = self.runs.get(run_id)
                self.runs[run_id] = self._folded(run_id, before, event)
                known.append(event)
                require(event.id == len(known), "events are numbered without gaps", event)
                require((event.caused_by or 0) < event.id, "a cause comes first", event)
                news.append((before, event, self.runs[run_id]))
            stored = self._stored(number, last_event, own)
            require(
                _without_leases(stored) == _without_leases(self.runs[run_id]),
                "rows are the fold of their events",
                run_id,
            )
        return news

    def step(self, name):
        run_id, _, step = name.partition("/")
        return self.runs[run_id].steps[step]

    def payload(self, run_id, digest):
        query = "SELECT value FROM payloads WHERE run = ? AND digest = ?"
        row = self._database.execute(query, (self.numbers[run_id], digest)).fetchone()
        return row and json.loads(row[0])

    def times(self):
        """Return when the next attempt and the next timer are due, according to the stored rows."""
        work_at, has_breaker = self._database.execute(
            """SELECT min(iif(lane IS NULL, NULL, max(next_at, coalesce(closed_until, 0)))),
                count(breaker)
                FROM steps LEFT JOIN adapters ON adapters.name = adapter"""
        ).fetchone()
        review_at = self.next_review()
        if has_breaker:  # A step's row does not say how long a circuit breaker holds it back.
            with self._stage.engine.read_only() as uow:
                work_at = next_due(uow, {})
        return work_at, review_at

    def next_review(self):
        times = "SELECT review_at AS at FROM steps UNION ALL SELECT due_at FROM turns"
        return self._database.execute(f"SELECT min(at) FROM ({times})").fetchone()[0]

    def _events(self, number, known):
        rows = self._database.execute(_EVENTS, (number, len(known)))
        for id_, step, kind, text, source, cause, *times in rows:
            earlier = (known[each - 1].data if each and known else None for each in (cause, 1))
            data = codec.load_event(kind, text, *earlier)
            yield Event(id_, step, data, source, cause, *times)

    def _folded(self, run_id, before, event):
        if before is not None:
            return apply.apply(before, event)
        with self._stage.engine.read_only() as uow:
            return apply.replay(run_id, [event], uow.global_state.plan(event.data.version))

    def _stored(self, number, last_event, own):
        query = "SELECT facts FROM steps WHERE run = ? ORDER BY position"
        steps = self._database.execute(query, (number,)).fetchall()
        return StoredRun(number, last_event, 0, own, steps).run()


def _without_leases(run):
    """Drop the leases' ends, since renewing a lease adds no event."""
    return replace(run, steps={n: replace(step, lease_until=None) for n, step in run.steps.items()})
