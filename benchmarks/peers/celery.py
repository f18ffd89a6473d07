"""Celery on Redis, acknowledging a task after it has run."""

from celery import Celery

from benchmarks.peers import runner
from benchmarks.workload import ATTEMPTS

app = Celery(broker=runner.STORE, backend=runner.STORE if runner.FAULTS else None)
app.conf.update(
    task_acks_late=True,
    task_ignore_result=not runner.FAULTS,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=4 if runner.FAULTS else 64,
)


@app.task(name="once")
def once(order):
    return runner.place(order)


@app.task(
    name="retried",
    autoretry_for=[runner.Failed],
    max_retries=ATTEMPTS - 1,
    default_retry_delay=1,
    retry_backoff=runner.OUTAGE,
    retry_jitter=False,  # Jitter only shortens the pauses, so the attempts could end too soon.
)
def retried(order):
    return runner.place(order)


def submit(orders, retries):
    task = retried if retries else once
    with app.producer_or_acquire() as producer:
        return [task.apply_async([order], producer=producer) for order in orders]


def succeeded(result):
    result.get(propagate=False)
    return result.successful()


if runner.ROLE == "work":
    pool = ["--pool=prefork", "--concurrency=24"] if runner.FAULTS else ["--pool=solo", "-c1"]
    alone = [f"--without-{part}" for part in ("gossip", "mingle", "heartbeat")]
    app.worker_main(["--quiet", "worker", "--loglevel=critical", *pool, *alone])
else:
    runner.obey(submit, succeeded)
