"""An application that uses the Python client, in a process of its own.

    python -m benchmarks.callers DESTINATION_PORT COUNT

It makes one request for each order, from eight threads, and prints its figures as JSON.
"""

import http.client
import json
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from random import Random

from counterfoil_client import Call, Counterfoil

from benchmarks import workload
from benchmarks.processes import Destination
from benchmarks.workload import Order

CALLERS = 8
_SAMPLES, _UNTIMED = 31, 100
destination, count = Destination(int(sys.argv[1])), int(sys.argv[2])
counterfoil, _of_thread = Counterfoil(), threading.local()


def start(order: Order) -> None:
    counterfoil.start("keyed", order["order"], order)


def guard(order: Order) -> float:
    """Place the order under a guard. Return the seconds that the guard added to the call."""
    began = time.perf_counter()
    with counterfoil.guard("guarded", order["order"], order) as call:
        own = place(call)
    return time.perf_counter() - began - own


def place(call: Call) -> float:
    began = time.perf_counter()
    if not hasattr(_of_thread, "conn"):
        _of_thread.conn = http.client.HTTPConnection("127.0.0.1", destination.port)
    body = json.dumps(call.input).encode()
    _of_thread.conn.request("POST", "/keyed", body, {"Idempotency-Key": call.key})
    call.succeeded(json.load(_of_thread.conn.getresponse())["id"])
    return time.perf_counter() - began


def rate(submit: Callable[[Order], object], label: str, count: int) -> float:
    """From the first request until the last one is answered and the last order is placed."""
    orders, before = workload.fault_free(label, count), destination.committed()
    began = time.time()
    with ThreadPoolExecutor(CALLERS) as callers:
        shares = [orders[first::CALLERS] for first in range(CALLERS)]
        list(callers.map(lambda share: [*map(submit, share)], shares))
    answered_at = time.time()
    return count / (max(answered_at, destination.time_of_commit(before + count)) - began)


def added_by_a_lone_guard(label: str, is_idle: bool) -> float:
    """In milliseconds. With `is_idle`, each follows a pause like those of `trials.latency`."""
    chance, samples = Random(0), []
    for order in workload.fault_free(label, min(count, _SAMPLES)):
        time.sleep(chance.uniform(0.03, 0.09) if is_idle else 0)
        samples.append(guard(order))
    return 1000 * statistics.median(samples)


figures = {}
for name, submit in {"rate": start, "guarded": guard}.items():
    rate(submit, f"untimed-{name}", min(count, _UNTIMED))
    figures[name] = rate(submit, name, count)
for name, is_idle in {"in_a_row": False, "latency": True}.items():
    figures[name] = added_by_a_lone_guard(name, is_idle)
print(json.dumps(figures))
