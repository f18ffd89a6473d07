"""A worker spaces its claims only in a stream of new runs, and never with a backlog."""

import pytest

from app.engine.worker.gathering import INTERVAL, Gathering


@pytest.mark.parametrize(
    ("arrivals", "left_a_backlog", "now", "until"),
    [
        ([], False, 0.1, None),
        ([-0.1], False, 0.1, None),  # The later steps of a lone run.
        ([-5, -0.1], False, 0.1, None),
        ([-0.5, 0.1], False, 0.1, 1),
        ([-0.5, 0.1], True, 0.1, None),
        ([0.5, 0.9], False, 1, None),
    ],
)
def test_claims_are_spaced(arrivals, left_a_backlog, now, until):
    """Times are in intervals, from the last claim."""
    gathering = Gathering()
    gathering.claimed(0.0, left_a_backlog)
    for at in arrivals:
        gathering.work_arrived(at * INTERVAL)
    assert gathering.until(now * INTERVAL) == (until and until * INTERVAL)
