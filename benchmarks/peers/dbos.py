"""DBOS: a workflow of one step, run by the process that starts it, which is its fastest way."""

import sqlite3
from contextlib import closing

from dbos import DBOS

from benchmarks.peers import runner
from benchmarks.workload import ATTEMPTS

ON_SQLITE = runner.STORE.startswith("sqlite")


@DBOS.step()
def once(order):
    return runner.place(order)


@DBOS.step(
    retries_allowed=True,
    max_attempts=ATTEMPTS,
    should_retry=lambda error: isinstance(error, runner.Failed),
)
def retried(order):
    return runner.place(order)


@DBOS.workflow()
def ordering(order, retries):
    return retried(order) if retries else once(order)


def submit(orders, retries):
    return [DBOS.start_workflow(ordering, order, retries) for order in orders]


def succeeded(handle):
    try:
        return bool(handle.get_result())
    except Exception:
        return False


if ON_SQLITE:
    with closing(sqlite3.connect(runner.STORE.removeprefix("sqlite:///"))) as conn:
        conn.execute("PRAGMA journal_mode=WAL")
DBOS(
    config={
        "name": "benchmark",
        "system_database_url": runner.STORE,
        "max_executor_threads": 64 if runner.FAULTS else 1 if ON_SQLITE else 2,
        "log_level": "CRITICAL",
        "enable_otlp": False,
    }
)
DBOS.launch()
runner.obey(submit, succeeded)
