"""Callbacks that arrive while the worker that sent the write has yet to report."""

import pytest

from app.engine.maintenance.verify import verify
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created
from tests.support.guards import CALLBACK, SECRET, signed
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases


@pytest.mark.parametrize("does_report", [True, False])
def test_a_reversal_reopens_the_run_at_once(bench, destination, monkeypatch, does_report):
    def tell(kind):
        content, headers = signed({"type": kind, "key": key_of("r/book"), "id": "e-0"})
        bench.client.post("/api/v1/callbacks/book", data=content, headers=headers)

    def seen():
        run = bench.run()
        return run["state"], run["fulfilled"], bench.step("r/book")["error"]

    monkeypatch.setenv("HOOK", SECRET)
    destination.on("POST /book", created("e-0"))
    callback = {**CALLBACK, "reversed": "{{ body.type == 'returned' }}"}
    bench.define(one_step(callback=callback, **KEYED)).start("w", input={"amount": 1})
    reports = bench.send(bench.claim())
    tell("made")
    assert seen() == ("closed", True, None)
    tell("returned")
    assert seen() == ("open", False, "reversed")
    bench.record(reports if does_report else [])
    bench.work(3600)
    assert (seen(), len(destination.received)) == (("open", False, "reversed"), 1)
    assert verify(bench.engine).differences == []
