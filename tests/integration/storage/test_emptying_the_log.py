"""A removed reply leaves SQLite's write-ahead log, and a long reader does not stall each commit."""

import sqlite3
from contextlib import closing

from tests.support.ledger_bank import PAYMENT, Bank, payouts


def test_the_log_is_tried_once_while_a_reader_holds_it_and_emptied_later(
    bench, destination, monkeypatch
):
    Bank(destination).extra = {"padding": "x" * 600, "password": "newly-issued"}
    bench.define(payouts(reference="{{ reply.json.identifier }}"))
    for run in "abc":
        bench.start("w", run, PAYMENT)
    bench.work(60)
    store, tries = bench.engine.store, []
    empty_log = store.empty_log
    monkeypatch.setattr(store, "empty_log", lambda: tries.append(empty_log()) or tries[-1])
    with closing(sqlite3.connect(store.file)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM runs")
        for run in "abc":
            step = f"{run}/book"
            bench.act("attach_receipt", step, **bench.receipt(step, reference=f"t-{run}"))
    assert (tries, b"newly-issued" in bench.stored()) == ([False], True)
    bench.wait(4)
    bench.engine.log_emptier.run_if_due()
    assert (tries, b"newly-issued" in bench.stored()) == ([False, True], False)
