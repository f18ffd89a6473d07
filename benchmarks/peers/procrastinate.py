"""Procrastinate on PostgreSQL: asynchronous jobs, deferred in one batch."""

import asyncio
import logging
import time

from procrastinate import App, PsycopgConnector, RetryStrategy
from procrastinate.jobs import Status

from benchmarks.peers import runner
from benchmarks.workload import ATTEMPTS

logging.disable()
app = App(connector=PsycopgConnector(conninfo=runner.STORE, min_size=4, max_size=8))
pause = {"exponential_wait": 2} if runner.OUTAGE else {"wait": 1}
# Its `max_attempts` leaves the first one out.
policy = RetryStrategy(max_attempts=ATTEMPTS - 1, retry_exceptions=[runner.Failed], **pause)
once = app.task(name="once")(runner.place_async)
retried = app.task(name="retried", retry=policy)(runner.place_async)
wait_for = asyncio.new_event_loop().run_until_complete


def submit(orders, retries):
    task = retried if retries else once
    return wait_for(task.batch_defer_async(*({"order": order} for order in orders)))


def succeeded(job):
    while (status := wait_for(app.job_manager.get_job_status_async(job))) in OPEN:
        time.sleep(0.1)
    return status is Status.SUCCEEDED


async def connect():
    await app.open_async()


OPEN = (Status.TODO, Status.DOING)
wait_for(connect())
if runner.ROLE == "work":
    wait_for(app.run_worker_async(concurrency=32, fetch_job_polling_interval=0.1))
else:
    wait_for(app.schema_manager.apply_schema_async())
    runner.obey(submit, succeeded)
