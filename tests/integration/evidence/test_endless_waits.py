"""What never ends must not fill the store: each wait is an event, and nothing removes those."""

from itertools import pairwise

import pytest

from app.policy.rules import next_attempt
from tests.support.definitions import one_step, progress
from tests.support.destination import created, reply

DAY = 86400


@pytest.mark.parametrize(
    ("route", "answer", "contract"),
    [
        ("GET /book/q-1", reply(200, {"status": "queued"}), {"progress": progress(every="6h")}),
        ("POST /book", reply(429, Retry_After=DAY // 4), {}),
    ],
)
def test_asking_slows_to_once_a_day(bench, destination, monkeypatch, route, answer, contract):
    monkeypatch.setattr(next_attempt, "_SLOWS_AFTER", 2)
    times = []
    destination.on("POST /book", created("q-1"))
    destination.on(route, lambda _: times.append(bench.time) or answer)
    bench.define(one_step(**contract)).start("w")
    bench.work(5.5 * DAY)
    gaps = [(later - earlier) / DAY for earlier, later in pairwise(times)]
    assert gaps == [0.25, 0.5, 0.5, 1, 1, 1, 1][: len(gaps)]
    assert len(gaps) >= 6
