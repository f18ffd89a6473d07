"""Measures the chosen parts, and stores their figures. See docs/reference/performance.md."""

import argparse
import json
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import (
    machine,
    outage,
    processes,
    reconcile,
    scale,
    served,
    stores,
    trials,
    workflows,
)
from benchmarks.engines import ENGINES, Engine, started
from benchmarks.outage_destination import Outage
from benchmarks.report import RESULTS

SIZES = (0, 10_000, 100_000, 1_000_000)
_POLICIES = {"retried": True, "not retried": False}
Options = argparse.Namespace
# An engine's name, and what measures it once.
Trial = tuple[str, Callable[[], Any]]


def speed(engine: Engine, options: Options, _: int) -> dict[str, float]:
    measures = {"latency": trials.latency, "rate": partial(trials.rate, count=options.count)}
    found = {}
    for names in [[name] for name in measures] if engine.tuned_apart else [list(measures)]:
        with processes.destination() as to, started(engine, to, options.shelf, names[0]) as running:
            trials.warm_up(running, to)
            found |= {name: measures[name](running, to) for name in names}
    return found


def faults(engine: Engine, options: Options, seed: int) -> dict[str, dict[str, int]]:
    policies = _POLICIES if engine.peer else {"left to the contract": True}
    with processes.destination() as to, started(engine, to, options.shelf, "faults") as running:
        return trials.under_faults(running, to, options.troubled, seed, policies)


def slow(engine: Engine, options: Options, _: int) -> dict[str, float]:
    with processes.destination() as to, started(engine, to, options.shelf) as running:
        trials.warm_up(running, to, "slow")
        return {"rate": trials.rate(running, to, options.count, "slow")}


def singly(engine: Engine, options: Options, turn: int) -> dict[str, float]:
    if engine.peer:
        return speed(engine, options, turn)  # DBOS has no batches.
    assert engine.store
    store = stores.empty(engine.store)
    with store as url, processes.destination() as to, served.serving(url, to) as server:
        return server.one_by_one(to, options.count)


def large(engine: Engine, options: Options, steps: int) -> dict[str, Any]:
    assert engine.store
    shelf = options.shelf / "stores"
    store = stores.holding(steps, engine.store, shelf) if steps else stores.empty(engine.store)
    with store as url, processes.destination() as to, served.serving(url, to) as server:
        figures = scale.measure(server, to, url, steps, options.count, options.rounds)
    return {"steps": steps, **figures}


def in_outage(engine: Engine, options: Options, _: int) -> dict[str, Any]:
    return outage.measure(engine, options.shelf, options.outages)


def statement(engine: Engine, options: Options, _: int) -> dict[str, Any]:
    assert engine.store
    return reconcile.measure(engine.store, options.payouts)


def lists_and_waits(engine: Engine, options: Options, _: int) -> dict[str, Any]:
    assert engine.store
    shelf = options.shelf / "stores"
    return workflows.measure(engine.store, shelf, options.waiting, options.count, options.rounds)


PARTS = {
    "speed": speed,
    "singly": singly,
    "slow": slow,
    "scale": large,
    "faults": faults,
    "outage": in_outage,
    "reconcile": statement,
    "workflows": lists_and_waits,
}


def trials_of(part: str, options: Options) -> Iterator[Trial]:
    """The engines take turns within each round, so that a drift of the machine meets them all."""
    rounds = 1 if part in ("outage", "reconcile", "workflows") else options.rounds
    for turn in sorted(options.sizes) if part == "scale" else range(1, rounds + 1):
        for name in options.engines:
            engine = ENGINES[name]
            if (
                not engine.peer
                or part == "speed"
                or (part == "singly" and engine.peer == "dbos")
                or (part in ("faults", "outage") and engine.store)
            ):
                yield name, partial(PARTS[part], engine, options, turn)


def run(part: str, options: Options) -> bool:
    """One engine's failure loses no other's figures. Returns whether there was none."""
    began, figures, failed = time.monotonic(), dict[str, list[Any]](), set()
    sizes = {"count": options.count, "troubled": options.troubled, "rounds": options.rounds}
    conditions = {**machine.now(), **sizes}
    machine.stolen()
    for name, measure in trials_of(part, options):
        if name in failed:
            continue
        try:
            figures.setdefault(name, []).append(_rounded(measure()))
            print(f"{part}, {name}: {json.dumps(figures[name][-1])}", flush=True)
        except Exception:
            failed.add(name)
            print(f"{part}, {name} failed:\n{traceback.format_exc()}", file=sys.stderr)
    conditions["stolen"] = machine.stolen()
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    for name in figures.keys() - failed:
        results.setdefault(part, {})[name] = {**conditions, "figures": figures[name]}
    options.results.write_text(json.dumps(results, indent=1) + "\n")
    print(f"{part} took {time.monotonic() - began:.0f} s", flush=True)
    return not failed


def _rounded(figures: Any) -> Any:
    return json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 2))


def _options() -> Options:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add, shelf = parser.add_argument, processes.ROOT / "build" / "benchmarks"
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    add("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    add("--sizes", nargs="+", type=int, choices=SIZES, default=SIZES, help="steps in the store")
    add("--outages", nargs="+", type=Outage, choices=list(Outage), default=list(Outage))
    add("--rounds", type=int, default=3, help="for every part but outage and reconcile")
    add("--count", type=int, default=4000, help="orders in a timed trial")
    add("--troubled", type=int, default=300, help="orders in a trial under faults")
    add("--payouts", type=int, default=10_000, help="payouts that a statement settles")
    add("--waiting", type=int, default=1_000_000, help="waiting runs in the workflows part")
    add("--results", type=Path, default=RESULTS, help="the JSON file that takes the figures")
    add("--shelf", type=_absolute, default=shelf, help="keeps the large stores and the peers")
    return parser.parse_args()


def _absolute(path: str) -> Path:
    return Path(path).resolve()


def main() -> int:
    options = _options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are ended.
    passed = [run(part, options) for part in options.parts]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
