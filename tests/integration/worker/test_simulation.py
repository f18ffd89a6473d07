"""A few hundred seeds of the simulation. `make simulate` plays many more."""

import pytest

from tests.simulation import tally
from tests.simulation.seeds import play

SEEDS_A_TEST = 300


@pytest.mark.parametrize("first", [0, SEEDS_A_TEST])
def test_rules_of_evidence_hold_in_every_state_action_and_ending(first):
    reached, failures = play(range(first, first + SEEDS_A_TEST))
    assert not failures, "\n".join(map(str, failures))
    assert tally.unreached(reached) == [], "\n".join(tally.lines(reached))


def test_seed_plays_the_same_whatever_came_before_it():
    alone, after_others = [], []
    play([7], trace=alone.append)
    play([5, 6, 7], trace=after_others.append)
    assert len(alone) > 20
    assert after_others[-len(alone) :] == alone
