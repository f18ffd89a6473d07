"""One Celery task, before and after its call is guarded."""

import os
from typing import Any

import requests
from celery import Celery, Task
from counterfoil_client import Call, Counterfoil, NotRecorded, Unreachable, WaitUntil

Order = dict[str, Any]

app = Celery("orders", broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
app.conf.task_acks_late = True
counterfoil = Counterfoil()
# With Redis, a task that waits for over an hour is delivered again. So a long wait goes in parts.
LONGEST_COUNTDOWN = 1800


def post(order: Order, key: str) -> requests.Response:
    url = f"{os.environ['DESTINATION']}/{order['kind']}"
    return requests.post(url, json=order, headers={"Idempotency-Key": key}, timeout=1)


@app.task(
    name="unguarded",
    autoretry_for=(requests.RequestException,),
    max_retries=5,
    retry_backoff=True,
    retry_jitter=False,
)
def unguarded(order: Order) -> str:
    reply = post(order, order["order"])
    if reply.status_code == 422:
        raise ValueError(reply.json()["error"])
    reply.raise_for_status()
    return str(reply.json()["id"])


# Celery counts every wait as a retry, so it gets no limit. The adapter's `retry` limits the calls
# and spaces them out, and the guard then raises an error that is not retried.
@app.task(
    name="guarded",
    bind=True,
    autoretry_for=(requests.RequestException, Unreachable, NotRecorded),
    max_retries=None,
    default_retry_delay=1,
)
def guarded(task: Task, order: Order) -> str:
    def place(call: Call) -> None:
        reply = post(call.input, call.key)
        if reply.status_code == 422:
            call.rejected(reply.json()["error"])
        if reply.status_code == 429:
            call.rate_limited(reply.headers.get("Retry-After"))
        reply.raise_for_status()  # Any exception is a doubt.
        call.succeeded(reply.json()["id"])

    try:
        return counterfoil.guard(order["kind"], order["order"], order).run(place).reference
    except WaitUntil as wait:
        raise task.retry(countdown=min(wait.seconds, LONGEST_COUNTDOWN)) from wait
