"""Times runs with long lists, and an ordinary workload beside many runs that wait."""

import gzip
import statistics
import time
from pathlib import Path
from typing import Any

from app.policy.model.enums import Category
from benchmarks import processes, scale, served, stores, trials
from benchmarks.processes import Destination, until
from benchmarks.served import Served
from benchmarks.specimens import WORKFLOW_DEFINITIONS, WaitingSpecimens

ITEMS = (100, 1000)
_OPEN = "&".join(f"category={name}" for name in Category if name is not Category.ACCEPTED_RISK)
_WORKLIST = f"/steps?sort=worklist&limit={scale.PAGE}&{_OPEN}"
Figures = dict[str, Any]


def measure(
    database: str,
    shelf: Path,
    waiting: int,
    count: int,
    rounds: int,
    items: tuple[int, ...] = ITEMS,
) -> Figures:
    with (
        stores.empty(database) as url,
        processes.destination() as to,
        served.serving(url, to, WORKFLOW_DEFINITIONS) as server,
    ):
        empty = _beside(0, server, to, count, rounds)
        lists = [_long_run(size, server, to, rounds) for size in items]
    with (
        stores.holding(waiting, database, shelf, WaitingSpecimens) as url,
        processes.destination() as to,
        served.serving(url, to, WORKFLOW_DEFINITIONS) as server,
    ):
        return {"lists": lists, "waiting": [empty, _beside(waiting, server, to, count, rounds)]}


def _long_run(items: int, server: Served, to: Destination, rounds: int) -> Figures:
    seconds = [_seconds_to_close(f"list-{items}-{n}", items, server, to) for n in range(rounds)]
    path = f"/runs/list-{items}-0"
    return {
        "items": items,
        "milliseconds_to_close": 1000 * statistics.median(seconds),
        "view_milliseconds": scale.milliseconds_for(server, path, rounds),
        "view_bytes": len(gzip.compress(server.request(f"/api/v1{path}"), compresslevel=6)),
    }


def _seconds_to_close(run: str, items: int, server: Served, to: Destination) -> float:
    """Poll the destination first, since it is cheaper to ask than the server that is timed."""
    lines = [{"order": f"{run}-{n}"} for n in range(items)]
    expected, began = to.committed() + items, time.monotonic()
    server.api("/runs", {"id": run, "workflow": "items", "input": {"lines": lines}})
    until(lambda: to.committed() >= expected, "the items", every=0.005)
    until(lambda: not server.api("/runs?state=open&limit=1")["total"], "the run", every=0.005)
    took = time.monotonic() - began
    if not server.api(f"/runs/{run}")["fulfilled"] or to.committed() != expected:
        raise RuntimeError(f"Run {run} did not make one effect for each item.")
    return took


def _beside(waiting: int, server: Served, to: Destination, count: int, rounds: int) -> Figures:
    trials.warm_up(server, to)
    figures = {
        "runs": waiting,
        "latency": trials.latency(server, to),
        "worklist": scale.milliseconds_for(server, _WORKLIST, rounds),
        "summary": scale.milliseconds_for(server, "/summary", rounds),
        "rate": [trials.rate(server, to, count) for _ in range(rounds)],
    }
    if (found := server.api("/steps?state=pending&limit=1")["total"]) != waiting:
        raise RuntimeError(f"{found} steps wait, and not {waiting}.")
    return figures
