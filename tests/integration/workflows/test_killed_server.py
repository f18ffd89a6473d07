"""Workflows in real processes: a killed server, and two workers that share the turns."""

import json
import sys
import threading
import time
from collections import Counter, defaultdict
from contextlib import closing

import pytest

from tests.support.bank import Bank
from tests.support.calls import epoch
from tests.support.definitions import KEYED, adapter, lookup, one_step
from tests.support.destination import after, named_by_key
from tests.support.flows import REFUSED, RESERVE, lines, states
from tests.support.keeping import NAMES, Ledger, run
from tests.support.stack import Stack, until

DELAY, ITEMS = 6, 12
SHOP = json.dumps(
    {
        "adapters": {
            "book": adapter("book", **KEYED, concurrency=3, timeout="60s", breaker=False),
            "unhold": adapter("unhold", lookup=lookup("unhold"), timeout="60s"),
            **{name: adapter(name) for name in ("hold", "pay", "notify", "deliver")},
        },
        "workflows": {
            "delay": {"steps": {"notify": {"adapter": "notify", "delay": f"{DELAY}s"}}},
            "fan-out": {
                "steps": {
                    "book": {"for_each": "{{ input.lines }}", "adapter": "book"},
                    "deliver": {"adapter": "deliver", "input": "{{ steps.book.references }}"},
                }
            },
            "rollback": {
                "on_rejected": "withdraw",
                "steps": {"reserve": RESERVE, "pay": {"adapter": "pay"}},
            },
        },
    }
)
# A worker that applies a bulk action two steps at a time, and hangs before its second commit.
HANGING_WORKER = """
import pathlib, time
from app.cli.main import counterfoil
from app.engine.commands import bulk

submit, batches = bulk._submit, []

def submit_and_hang(*arguments):
    batches.append(submit(*arguments))
    if len(batches) == 2:
        pathlib.Path("hanging").touch()
        time.sleep(600)

bulk.AT_ONCE, bulk._submit = 2, submit_and_hang
counterfoil()
"""


class HeldReplies(Ledger):
    """Makes each effect at once. Until `killed`, it answers only so many calls to some paths."""

    def __init__(self, destination, **answered):
        super().__init__(destination, *NAMES, keyed=["book"])
        self.killed, self.held, self._left = threading.Event(), [], answered
        self._lock = threading.Lock()

    def _write(self, request):
        name = request.path[1:]
        with self._lock:
            answer = super()._write(request)
            if name not in self._left:
                return answer
            self._left[name] -= 1
            if self._left[name] >= 0:
                return answer
            self.held.append(name)
        self.killed.wait(60)
        return answer


def closed(stack, count):
    until(lambda: stack.get("/runs?state=closed")["total"] == count, "the runs to close")


@pytest.mark.both_databases
def test_a_kill_during_a_delay_a_fan_out_and_a_rollback_loses_and_doubles_nothing(
    stack, destination, database
):
    ledger = HeldReplies(destination, book=4, unhold=1)
    destination.on("POST /pay", REFUSED)
    stack.define(SHOP).serve("--lease", "5s")
    stack.start("fan-out", "many", lines(ITEMS))
    stack.start("rollback", "declined", lines(3))
    until(lambda: Counter(ledger.held) == {"book": 3, "unhold": 1}, "the calls to hang")
    started_at = epoch(stack.start("delay", "later")["started_at"])
    stack.kill(stack.server)
    assert not destination.got("POST /notify")
    ledger.killed.set()

    stack.serve()
    closed(stack, 3)
    assert set(ledger.counts.values()) == {1}
    made = Counter(key.partition(".")[0] for key in ledger.effects)
    assert made == {"later": 1, "many": ITEMS + 1, "declined": 6}
    [notified] = destination.got("POST /notify")
    assert notified.at >= started_at + DELAY - 0.01
    endings = Counter(states(stack, "many")[f"book.{n}"] for n in range(1, ITEMS + 1))
    assert endings == {"verified_success": ITEMS - 3, "idempotent_retry": 3}
    [delivered] = destination.got("POST /deliver")
    assert len(set(delivered.json)) == ITEMS
    given_back = [each.json["sku"] for each in destination.got("POST /unhold")]
    assert given_back == ["sku-3", "sku-2", "sku-1"]
    assert [stack.run(each)["fulfilled"] for each in ("later", "many")] == [True, True]
    assert stack.count("dead=true") == 0
    run(database or f"sqlite:///{stack.database}", "verify")


@pytest.mark.both_databases
def test_a_kill_while_a_statement_is_applied_loses_and_doubles_nothing(
    bench, destination, monkeypatch
):
    bench.time = time.time() - 3600
    fates = {f"p{n}": "lost" if n % 2 else "lost_reply" for n in range(8)}
    bank = Bank(bench, destination).define().pay(first="paid", **fates, last="paid")
    monkeypatch.setattr("app.engine.commands.bulk.AT_ONCE", 1)
    monkeypatch.setattr("app.engine.commands.bulk.SECONDS_A_CALL", 0)
    bank.preview(id="may")
    assert bench.api("POST", "/bulk-actions/may/advance", {}).json["accepted"] == 1

    with closing(Stack(bench.folder, bench.database, URL=destination.url)) as stack:
        stack.define(one_step(breaker=False))
        worker = stack.spawn("worker", command=(sys.executable, "-c", HANGING_WORKER))
        until((bench.folder / "hanging").exists, "the second batch")
        stack.kill(worker)
        bench.time = time.time()
        assert bench.get("/statements/may")["accepted"] == 3
        stack.spawn("worker")
        until(lambda: bench.get("/statements/may")["state"] == "finished", "the bulk action")

    bench.time = time.time()
    view = bench.get("/statements/may")
    assert (view["accepted"], view["stale"], view["refused"]) == (8, 0, 0)
    assert len(destination.received) == 10
    for order, fate in fates.items():
        if fate == "lost":
            bench.act("retry", f"{order}/book")
        else:
            assert bench.step(f"{order}/book")["references"] == [bank.row(order)[0]]
    bench.work(60)
    assert sorted(row[2] for row in bank.rows) == ["first", "last", *fates]
    assert bench.count("state=resolved") == 10


@pytest.mark.postgresql_only
def test_two_workers_never_let_runs_with_one_value_overlap(stack, destination):
    steps = {name: {"adapter": name} for name in ("hold", "pay")}
    workflow = {"one_at_a_time": "{{ input.customer }}", "steps": steps}
    adapters = {name: adapter(name, concurrency=1) for name in steps}
    calls, lock, most_at_once, in_flight = defaultdict(list), threading.Lock(), Counter(), Counter()

    def answer(request):
        customer = request.json["customer"]
        with lock:
            calls[customer].append((request.json["number"], request.path))
            in_flight.update([customer, request.path])
            most_at_once.update(in_flight - most_at_once)
        answered = after(0.05, named_by_key)(request)
        with lock:
            in_flight.subtract([customer, request.path])
        return answered

    for name in steps:
        destination.on(f"POST /{name}", answer)
    stack.define(json.dumps({"adapters": adapters, "workflows": {"w": workflow}})).serve()
    stack.spawn("worker")
    until(lambda: len(stack.workers()) == 2, "two workers")
    for number in range(10):
        for customer in "abcd":
            stack.start("w", f"{customer}-{number}", {"customer": customer, "number": number})
    closed(stack, 40)
    in_order = [(number, f"/{name}") for number in range(10) for name in steps]
    assert calls == dict.fromkeys("abcd", in_order)
    assert [most_at_once[customer] for customer in "abcd"] == [1] * 4
    # A worker makes one call to an adapter at a time, so two at once show that both took part.
    assert max(most_at_once["/hold"], most_at_once["/pay"]) == 2
