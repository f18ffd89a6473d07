"""Counterfoil alone, on a store that already holds many steps."""

import operator
import statistics
import time
from collections.abc import Callable
from typing import Any

from app.policy.model.enums import Category
from benchmarks import stores, trials
from benchmarks.processes import Destination
from benchmarks.served import Served
from benchmarks.specimens import DEAD_SHARE

PAGE = 50
_OPEN = "&".join(f"category={name}" for name in Category if name is not Category.ACCEPTED_RISK)
_WORKLIST = f"/steps?sort=worklist&limit={PAGE}"
_QUICK, _MOST_SAMPLES = 0.3, 15
_VACUUMS = 12


def reads(get: Callable[[str], Any], steps: int) -> dict[str, str]:
    """What the console's pages ask for, by the name that each has in the results."""
    dead, middle = steps // DEAD_SHARE, steps // 20 * 10
    # Odd numbers have ids in sequence, and every fifth is a dead letter.
    run, dead_run = f"order-{middle + 1:07}", f"order-{middle + DEAD_SHARE:07}"
    [reference] = get(f"/runs/{run}/steps/place")["references"]
    searches = {
        "search by reference": (reference, 1),
        "search by run id": (run, 1),
        "search that finds nothing": ("ef_" + "0" * 24, 0),
    }
    lists = {
        "worklist": (f"{_WORKLIST}&{_OPEN}", dead),
        "worklist, last page": (f"{_WORKLIST}&{_OPEN}&offset={dead - PAGE}", dead),
        "summary": ("/summary", dead),
        "all steps": (f"/steps?limit={PAGE}", steps),
        "all steps, last page": (f"/steps?limit={PAGE}&offset={steps - PAGE}", steps),
        "activity": ("/runs?limit=25", steps),
        **{name: (f"{_WORKLIST}&query={text}", n) for name, (text, n) in searches.items()},
    }
    for name, (path, total) in lists.items():
        if (found := get(path)["total"]) != total:
            raise RuntimeError(f"The {name} counts {found} and not {total}.")
    paths = {name: path for name, (path, _) in lists.items()}
    return {"step page": f"/runs/{dead_run}/steps/place", **paths}


def milliseconds_for(server: Served, path: str, rounds: int) -> float:
    """A quick answer is asked for more often, since noise is more of it."""
    samples: list[float] = []
    while len(samples) < rounds or (sum(samples) < _QUICK and len(samples) < _MOST_SAMPLES):
        began = time.perf_counter()
        server.request(f"/api/v1{path}")
        samples.append(time.perf_counter() - began)
    return 1000 * statistics.median(samples)


def measure(
    server: Served, destination: Destination, url: str, steps: int, count: int, rounds: int
) -> dict[str, Any]:
    paths = reads(server.api, steps) if steps else {}
    taken = {name: milliseconds_for(server, path, rounds) for name, path in paths.items()}
    trials.warm_up(server, destination)
    has_server, added, rates = url.startswith(stores.POSTGRESQL), count * rounds, []
    size, spent = stores.size_of(url), stores.spent_by_server(url) if has_server else None
    for _ in range(rounds):
        rates.append(trials.rate(server, destination, count))
        time.sleep(0.3)  # For the last receipts to be stored.
    figures = {
        "rate": rates,
        "milliseconds": taken,
        "megabytes": server.peak_megabytes(),
        "bytes": (stores.size_of(url) - size) / added,
    }
    if spent:
        seconds, logged = map(operator.sub, stores.spent_by_server(url), spent)
        figures["server"] = {"microseconds": 1e6 * seconds / added, "log": logged / added}
    if has_server and not steps:
        figures["lasting"] = lasting_bytes(server, destination, url, count)
    return figures


def lasting_bytes(server: Served, destination: Destination, url: str, count: int) -> float:
    """A step's share of PostgreSQL's growth, once the room of old rows is being used again."""
    sizes = []
    for _ in range(_VACUUMS):
        stores.vacuum(url)
        trials.rate(server, destination, count)
        time.sleep(0.3)
        sizes.append(stores.size_of(url))
    # The earlier rounds also fill the room that was there before.
    later = sizes[len(sizes) // 2 - 1 :]
    return (later[-1] - later[0]) / (count * (len(later) - 1))
