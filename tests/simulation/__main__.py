"""Run the simulation: --seeds N [--first S] [--jobs J], or --seed S to replay one seed."""

import argparse
import logging
import math
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation import tally as tallies
from tests.simulation.seeds import outage_seeds, play

_MOST_IN_A_BATCH = 1000


def main():
    logging.disable(logging.WARNING)  # Thousands of leases expire here, and each logs a warning.
    parser = argparse.ArgumentParser(prog="python -m tests.simulation")
    parser.add_argument("--seeds", type=int, default=500, help="how many seeds to play")
    parser.add_argument("--first", type=int, default=0, help="the first of them")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many processes")
    parser.add_argument("--seed", type=int, help="replay this seed and print its every move")
    parser.add_argument("--outages", action="store_true", help="play only seeds with outages")
    given = parser.parse_args()
    if given.seeds < 1 or given.jobs < 1:
        parser.error("--seeds and --jobs must be at least 1")
    if given.seed is not None:
        return _replay(given.seed)
    if given.outages:
        return _play_many(outage_seeds(given.seeds, given.first), given.jobs, tallies.OF_OUTAGES)
    return _play_many(range(given.first, given.first + given.seeds), given.jobs, tallies.REQUIRED)


def _replay(seed):
    _, failures = play([seed], trace=print)
    print(*failures or [f"Seed {seed} passed."])
    return bool(failures)


def _play_many(seeds, jobs, required):
    began, tally, failures = time.monotonic(), Counter(), []
    size = min(_MOST_IN_A_BATCH, math.ceil(len(seeds) / jobs))
    batches = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    with ProcessPoolExecutor(jobs) as pool:
        for reached, failed in pool.map(play, batches):
            tally.update(reached)
            failures += failed
            print(*failed, f"{tally['seeds', 'passed']:,} so far", sep="\n", flush=True)
    print(*tallies.lines(tally), sep="\n")
    passed, seconds = tally["seeds", "passed"], time.monotonic() - began
    print(f"{passed:,} of {len(seeds):,} seeds passed in {seconds:.0f} s.")
    if unreached := [] if failures else tallies.unreached(tally, required):
        print(f"Never reached: {', '.join(unreached)}.")
    return bool(failures or unreached)


if __name__ == "__main__":
    sys.exit(main())
