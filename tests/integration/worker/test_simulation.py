"""A few hundred seeds of the simulation. `make simulate` plays many more."""

import pytest

from tests.simulation import tally
from tests.simulation.seeds import outage_seeds, play

SEEDS_A_TEST = 300


@pytest.mark.parametrize("first", [0, SEEDS_A_TEST])
def test_rules_of_evidence_hold_in_every_state_action_and_ending(first):
    reached, failures = play(range(first, first + SEEDS_A_TEST))
    assert not failures, "\n".join(map(str, failures))
    assert tally.unreached(reached) == [], "\n".join(tally.lines(reached))


def test_work_that_can_finish_does_finish_after_every_kind_of_outage():
    reached, failures = play(outage_seeds(40, first=2 * SEEDS_A_TEST))
    assert not failures, "\n".join(map(str, failures))
    assert tally.unreached(reached, tally.OF_OUTAGES) == [], "\n".join(tally.lines(reached))


@pytest.mark.parametrize("seed", [7, *outage_seeds(1)])
def test_seed_plays_the_same_whatever_came_before_it(seed):
    alone, after_others = [], []
    play([seed], trace=alone.append)
    play([5, *outage_seeds(1, first=100), seed], trace=after_others.append)
    assert len(alone) > 20
    assert after_others[-len(alone) :] == alone
