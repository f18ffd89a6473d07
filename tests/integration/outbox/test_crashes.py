"""Applications and relays are killed at random, against a real server and its worker."""

import os
import sys
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import pytest
from counterfoil_client import Counterfoil, outbox

from tests.integration.outbox.shop import definitions, started
from tests.support.destination import Destination, created
from tests.support.stack import Stack, until

SEED = os.environ.get("OUTBOX_SEED", "1")


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with (
        closing(Destination()) as destination,
        closing(Stack(tmp_path_factory.mktemp("served"), URL=destination.url)) as stack,
    ):
        destination.on("POST /book", created())
        stack.define(definitions()).serve()
        yield stack, destination


@pytest.mark.both_databases
def test_each_committed_start_runs_once_and_no_other(served, shop, database_kind):
    (stack, destination), seed = served, f"{database_kind}.{SEED}"
    token = stack.token("initiator")
    crashes = stack.spawn(
        shop.url,
        seed,
        command=(sys.executable, Path(__file__).with_name("crashes.py")),
        PYTHONPATH=shop.PYTHONPATH,
        COUNTERFOIL_URL=stack.url,
        COUNTERFOIL_TOKEN=token,
    )
    status = crashes.wait()
    stack.kill(crashes)
    assert status == 0, stack.log()
    with closing(Counterfoil(stack.url, token)) as counterfoil:
        outbox.drain(shop.url, counterfoil)

    committed = {run_id for (run_id,) in shop.sql("SELECT id FROM orders")}
    runs = [run_id for run_id in started(stack) if seed in run_id]
    assert shop.run_ids() == []
    assert sorted(runs) == sorted(committed)

    def calls():
        return Counter(call.json["n"] for call in destination.received if seed in call.json["n"])

    until(lambda: len(calls()) >= len(committed), "every run's call")
    assert calls() == Counter(run_id.partition("-")[2] for run_id in committed)

    by_application = defaultdict(list)
    for _, application, number in (run_id.split("-") for run_id in runs):
        by_application[application].append(int(number))
    assert [each for each in by_application.values() if each != sorted(each)] == []

    # Some transactions were rolled back, and some were killed between their insert and its commit.
    begun = [line.split() for line in (stack.folder / f"begun-{seed}").read_text().splitlines()]
    lost = Counter(intent for run_id, intent in begun if run_id not in committed)
    print(len(committed), "committed;", lost, stack.log().splitlines()[-1])
    assert {*lost} == {"commit", "rollback"}
