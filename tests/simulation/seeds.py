"""Plays many seeds in one process."""

import traceback
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import count as counting
from itertools import islice

from tests.simulation.flows.losses import FlowLoss
from tests.simulation.flows.story import FlowStory
from tests.simulation.outages.story import OutageStory
from tests.simulation.stage import Stage
from tests.simulation.statements.story import StatementStory
from tests.simulation.story import Story
from tests.simulation.truth import Broken

# An outage takes many times as long to play as another story.
_FIRST_OUTAGE, _OUTAGE_EVERY = 25, 50
_BY_LAST_DIGIT = {2: FlowStory, 4: FlowStory, 8: FlowLoss}


@dataclass(frozen=True)
class Failure:
    seed: int
    check: str
    detail: str

    def __str__(self):
        replay = f"python -m tests.simulation --seed {self.seed}"
        return f"Seed {self.seed} failed. Replay it with `{replay}`.\n{self.detail}"


def is_outage(seed):
    return seed % _OUTAGE_EVERY == _FIRST_OUTAGE


def kind_of(seed):
    if seed % 10 == 6:
        return StatementStory
    return OutageStory if is_outage(seed) else _BY_LAST_DIGIT.get(seed % 10, Story)


def flow_seeds(count):
    return [*islice((seed for seed in counting() if seed % 10 in _BY_LAST_DIGIT), count)]


def plain_seeds(count):
    return [*islice((seed for seed in counting() if kind_of(seed) is Story), count)]


def outage_seeds(count, first=0):
    start = first + (_FIRST_OUTAGE - first) % _OUTAGE_EVERY
    return range(start, start + count * _OUTAGE_EVERY, _OUTAGE_EVERY)


def play(seeds, trace=None, most_failures=5):
    """Play the seeds. Return what they covered, and the first few failures."""
    tally, failures = Counter(), []
    with closing(Stage()) as stage:
        for seed in seeds:
            try:
                tally.update(kind_of(seed)(stage, seed, trace).play())
                tally["seeds", "passed"] += 1
            except Broken as broken:
                failures.append(Failure(seed, broken.check, str(broken)))
            except Exception as error:
                failures.append(Failure(seed, type(error).__name__, traceback.format_exc()))
            if len(failures) == most_failures:
                break
    return tally, failures
