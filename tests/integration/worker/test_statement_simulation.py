"""Statements and bulk actions in the simulation. `make simulate` plays many more seeds."""

from collections import Counter
from contextlib import closing

from tests.simulation import tally
from tests.simulation.stage import Stage
from tests.simulation.statements.story import REQUIRED, StatementStory


def test_incomplete_statements_show_no_false_absence_and_complete_ones_settle_doubts():
    reached = Counter()
    with closing(Stage()) as stage:
        for seed in range(1006, 1606, 10):
            reached += StatementStory(stage, seed).play()
    assert tally.unreached(reached, REQUIRED) == []
