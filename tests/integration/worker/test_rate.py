"""No window of a rate's length holds more calls than the rate allows, over all workers."""

import pytest

from app.definitions.load import DefinitionsError, from_text
from tests.support.bench import LEASE
from tests.support.definitions import lookup, one_step
from tests.support.destination import named_by_key, reply

pytestmark = pytest.mark.both_databases


def most_within(times, seconds):
    times = sorted(times)
    return max(sum(first <= at < first + seconds for at in times) for first in times)


def test_two_workers_keep_to_it_by_the_destinations_own_clock(stack, destination):
    destination.on("POST /book", named_by_key)
    stack.define(one_step(rate="5/s")).serve()
    stack.spawn("worker")
    for run in stack.start_many("w", 40):
        stack.settled(f"{run}/book")
    assert len(destination.received) == 40
    assert most_within([each.at for each in destination.received], 1.0) == 5


def test_lookups_count_and_waiting_uses_up_no_attempts(bench, destination):
    times = []
    destination.on("POST /book", lambda request: times.append(bench.time))
    destination.on(
        "GET /book", lambda request: times.append(bench.time) or reply(200, {"data": [{"id": "x"}]})
    )
    bench.define(one_step(rate="3/m", lookup=lookup(), retry={"attempts": 1})).start_many("w", 6)
    bench.work(200)
    assert (len(times), most_within(times, 60)) == (12, 3)
    assert bench.count("state=resolved") == 6


def test_a_call_that_is_never_reported_counts_for_as_long_as_it_could_be_sent(bench, destination):
    bench.define(one_step(rate="2/s")).start_many("w", 4)
    assert len(bench.claim()) == 2
    bench.wait(LEASE + 10)
    assert bench.claim() == []
    bench.wait(1)
    assert len(bench.claim()) == 2


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("5/s", (5, 1)),
        ("300 / m", (300, 60)),
        ("1000/H", (1000, 3600)),
        ("10/2s", (10, 2)),
        ("60/min", (60, 60)),
        ("5 per second", (5, 1)),
        ("2000/day", (2000, 86400)),
    ],
)
def test_spellings(written, read):
    rate = from_text(one_step(rate=written)).contracts["book"].rate
    assert (rate.calls, rate.seconds) == read


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "written", [5, "5", "0/s", "-1/s", "1.5/s", "5/0s", "5/month", "fast", "200000/h"]
)
def test_a_rate_that_cannot_be_read_is_refused_with_its_line(written):
    text = one_step(rate=written)
    line = 1 + text[: text.index('"rate"')].count("\n")
    with pytest.raises(DefinitionsError, match=rf"{line}\b.*rate.*such as 5/s"):
        from_text(text)
