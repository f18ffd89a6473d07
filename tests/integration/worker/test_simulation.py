"""A few hundred seeds of the simulation. `make simulate` plays many more."""

import pytest

from tests.simulation import tally
from tests.simulation.seeds import flow_seeds, outage_seeds, plain_seeds, play


def test_rules_of_evidence_hold_in_every_state_action_and_ending():
    reached, failures = play(plain_seeds(400))
    assert not failures, "\n".join(map(str, failures))
    assert tally.unreached(reached, tally.OF_PLAIN_RUNS) == [], "\n".join(tally.lines(reached))


def test_lists_conditions_waits_turns_and_rollbacks_keep_the_rules_also_across_a_restore():
    reached, failures = play(flow_seeds(300))
    assert not failures, "\n".join(map(str, failures))
    assert tally.unreached(reached, tally.OF_FLOWS) == [], "\n".join(tally.lines(reached))


def test_work_that_can_finish_does_finish_after_every_kind_of_outage():
    reached, failures = play(outage_seeds(40, first=600))
    assert not failures, "\n".join(map(str, failures))
    assert tally.unreached(reached, tally.OF_OUTAGES) == [], "\n".join(tally.lines(reached))


@pytest.mark.parametrize("seed", [9, *flow_seeds(3), *outage_seeds(1)])
def test_seed_plays_the_same_whatever_came_before_it(seed):
    alone, after_others = [], []
    play([seed], trace=alone.append)
    play([5, 12, *outage_seeds(1, first=100), seed], trace=after_others.append)
    assert len(alone) > 20
    assert after_others[-len(alone) :] == alone
