"""Huey on SQLite, with a write-ahead log and an fsync for each commit."""

import logging

from huey import CancelExecution, SqliteHuey
from huey.exceptions import TaskException

from benchmarks.peers import runner
from benchmarks.workload import ATTEMPTS

_WHEN_TIMED = {"rate": (1, 0.01), "latency": (1, 0.001)}
THREADS, POLL = (32, 0.05) if runner.FAULTS else _WHEN_TIMED[runner.PURPOSE]
BACKOFF = 2 if runner.OUTAGE else 1

logging.disable()
queue = SqliteHuey(
    filename=runner.STORE.removeprefix("sqlite:///"),
    fsync=True,
    timeout=60,
    results=runner.FAULTS,
    store_intermediate_errors=False,
)


def place(order):
    try:
        return runner.place(order)
    except runner.Refused:
        raise CancelExecution(retry=False) from None


once = queue.task(name="once")(place)
retried = queue.task(name="retried", retries=ATTEMPTS - 1, retry_delay=1, retry_backoff=BACKOFF)(
    place
)


def succeeded(result):
    try:
        return bool(result.get(blocking=True))
    except TaskException:
        return False


if runner.ROLE == "work":
    queue.create_consumer(workers=THREADS, initial_delay=POLL, max_delay=POLL, periodic=False).run()
else:
    runner.obey(lambda orders, retries: [*map(retried if retries else once, orders)], succeeded)
