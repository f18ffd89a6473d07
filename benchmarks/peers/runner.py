"""What the runners share: the request that is every job's body, and obeying the benchmark.

    python -m benchmarks.peers.NAME submit|work SETTINGS

A submitter reads one JSON command a line, and answers each with one line.
"""

import functools
import http.client
import json
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from benchmarks.workload import OUTAGE_TIMEOUT, TIMEOUT, Order

ROLE = sys.argv[1]
_settings = json.loads(sys.argv[2])
STORE: str = _settings["store"]
PURPOSE: str = _settings["purpose"]
# Under faults a peer keeps each job's result, and works on many at once since some hang.
FAULTS = PURPOSE in ("faults", "outage")
# In an outage its pauses also double, so that its attempts outlast the outage.
OUTAGE = PURPOSE == "outage"
_TIMEOUT = OUTAGE_TIMEOUT if OUTAGE else TIMEOUT
_of_thread = threading.local()


class Refused(Exception):
    """The destination will never take this order."""


class Failed(Exception):
    """Anything else. This is what a job queue retries."""


def headers_for(order: Order) -> dict[str, str]:
    return {"Idempotency-Key": order["order"], "Content-Type": "application/json"}


def reference_in(status: int, body: bytes) -> str:
    if status == 422:
        raise Refused
    if status != 201:
        raise Failed(status)
    return str(json.loads(body)["id"])


def _port_for(order: Order) -> int:
    return int(_settings["second_port" if order["kind"] == "unreachable" else "port"])


@contextmanager
def _log_call(order: Order) -> Iterator[None]:
    """Record when a call began and ended, since the destination cannot see one that it refuses."""
    began_at = time.time()
    try:
        yield
    finally:
        with Path(_settings["call_log"]).open("a") as log:
            log.write(json.dumps([order["order"], began_at, time.time()]) + "\n")


_logged = _log_call if OUTAGE else nullcontext


def place(order: Order) -> str:
    """On a connection that the thread keeps open."""
    port, kept = _port_for(order), vars(_of_thread).setdefault("connections", {})
    conn = kept[port] = kept.get(port) or http.client.HTTPConnection("127.0.0.1", port, _TIMEOUT)
    path, body = f"/{order['kind']}", json.dumps(order).encode()
    try:
        with _logged(order):
            conn.request("POST", path, body, headers_for(order))
            reply = conn.getresponse()
            return reference_in(reply.status, reply.read())
    except (OSError, http.client.HTTPException) as error:
        conn.close()
        raise Failed(type(error).__name__) from None


@functools.cache
def _session(port: int) -> Any:
    import aiohttp

    timeout = aiohttp.ClientTimeout(_TIMEOUT)
    return aiohttp.ClientSession(f"http://127.0.0.1:{port}", timeout=timeout)


async def place_async(order: Order) -> str:
    import aiohttp

    path, body = f"/{order['kind']}", json.dumps(order).encode()
    session = _session(_port_for(order))
    try:
        with _logged(order):
            async with session.post(path, data=body, headers=headers_for(order)) as reply:
                return reference_in(reply.status, await reply.read())
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Failed(type(error).__name__) from None


def obey(
    submit: Callable[[list[Order], bool], list[Any]], succeeded: Callable[[Any], bool]
) -> None:
    """`submit` gives a handle for each order. `succeeded` waits for the peer's verdict on one."""
    handles: dict[str, Any] = {}
    print("null", flush=True)
    for line in sys.stdin:
        command = json.loads(line)
        orders = command["orders"]
        answer: Any
        if command["do"] == "submit":
            answer = time.time()
            made = submit(orders, command["retries"])
            handles.update(zip((order["order"] for order in orders), made, strict=True))
        else:
            answer = [succeeded(handles[order["order"]]) for order in orders]
        print(json.dumps(answer), flush=True)
