"""What retention removes, what it leaves, and that everything copes afterwards."""

import random

import pytest
from sqlalchemy.exc import IntegrityError

from app.engine.maintenance.retention import Purger
from app.engine.maintenance.verify import verify
from app.storage.maintenance import retention
from tests.support.calls import action, available
from tests.support.definitions import adapter, document, lookup, one_step
from tests.support.destination import created, hang_up, named_by_key, reply
from tests.support.guards import Delivery, guarded
from tests.support.keeping import DAY, kept, purge
from tests.support.keys import key_of

PRIVATE = "Quillfeather"


@pytest.fixture(autouse=True)
def _no_difference(bench):
    yield
    assert verify(bench.engine).differences == []


@pytest.fixture
def purged(bench, destination):
    """Gives the run `r`, rejected once, revised, verified and purged."""

    def make(step=None, **workflow):
        echo = reply(201, {"id": "x-1", "who": PRIVATE})
        destination.on("POST /book", reply(422, {"error": f"No, {PRIVATE}."}), echo)
        destination.on("POST /cancel", created("c-1"))
        workflow["outcome"] = "Book for {{ input.name }}"
        bench.define(kept(one_step(step, workflow, result="{{ reply.json }}")))
        bench.start("w", input={"name": PRIVATE, "amount": 1})
        bench.work()
        bench.act("revise", "r/book", input={"amount": 2})
        note = bench.api("POST", "/runs/r/steps/book/notes", {"text": f"Rang {PRIVATE}."})
        assert note.status == 201
        bench.work(30 * DAY)
        assert PRIVATE.encode() in bench.stored()
        purge(bench)

    return make


@pytest.mark.both_databases
def test_the_data_goes_and_the_evidence_stays(bench, purged, destination):
    purged()
    assert PRIVATE.encode() not in bench.stored()
    run, step = bench.run(), bench.step("r/book")
    assert (run["state"], run["input"], run["purged"]) == ("closed", None, True)
    assert (step["ending"], step["references"]) == ("verified_success", ["x-1"])
    assert "Retention removed" in step["timeline"][-1]["text"]
    assert [each["key"] for each in step["evidence"]["requests"]] == [
        key_of("r/book"),
        key_of("r/book", 2),
    ]
    for path in ("/runs", "/steps", "/steps?query=x-1", "/summary"):
        bench.get(path)
    for form in ("jsonl", "csv"):
        signed = {"Authorization": f"Bearer {bench.token('admin')}"}
        assert "x-1" in bench.client.get(f"/api/v1/export?format={form}", headers=signed).text
    assert bench.get("/audit?kind=purged")["items"][0]["text"].endswith("30 days. Runs: 1.")

    again = {"id": "r", "workflow": "w", "input": {"name": PRIVATE, "amount": 1}}
    assert bench.api("POST", "/runs", again).status == 200
    assert bench.api("POST", "/runs", {**again, "input": {}}).status == 409
    bench.work(60)
    assert len(destination.received) == 2
    assert PRIVATE.encode() not in bench.stored()
    for change in ("fact = fact WHERE kind = 'Purged'", "source = 'other' WHERE id = 1"):
        with pytest.raises(IntegrityError), bench.engine.store.write() as conn:
            conn.exec_driver_sql(f"UPDATE events SET {change}")


def test_it_is_off_by_default_and_spares_what_is_open_or_young(bench, destination):
    destination.on("POST /book", created(), hang_up, created("x-2"))
    bench.define(one_step())
    for run in ("old", "open", "young"):
        bench.work(20 * DAY)
        bench.start("w", run, {"n": 1})
    bench.work(29 * DAY)
    assert Purger(bench.engine).advance() is None
    assert not bench.run("old")["purged"]
    bench.define(kept(one_step()))
    purge(bench)
    assert [bench.run(run)["input"] for run in ("old", "open", "young")] == [None, *[{"n": 1}] * 2]


def test_a_recorded_request_stays_until_it_is_handled(bench):
    ask = {"effect": "a request", "record": {}}
    bench.define(kept(document({"ask": ask}, {"ask": {"adapter": "ask"}}))).start("w")
    for is_purged in (False, True):
        bench.work(31 * DAY)
        purge(bench)
        assert bench.run()["purged"] is is_purged
        bench.try_to("mark_handled", "r")


def test_a_withdrawal_that_needs_only_the_reference_is_sent(bench, purged, destination):
    purged()
    bench.act("withdraw", "r/book", reason="Asked.", reference="x-1")
    bench.work(31 * DAY)
    assert destination.got("POST /cancel")[0].json == {"booking": "x-1"}
    assert bench.step("r/book")["ending"] == "counteracted"
    purge(bench)
    assert bench.step("r/book.withdraw-1")["evidence"]["intent"]["input"] is None


@pytest.mark.parametrize("needs", [None, "{{ input.get('name') }}", "{{ result.who }}"])
def test_a_withdrawal_that_needs_what_is_gone_is_left_to_a_person(
    bench, purged, destination, needs
):
    purged({"withdraw": {"adapter": "cancel", **({"input": {"of": needs}} if needs else {})}})
    bench.act("withdraw", "r/book", reason="Asked.", reference="x-1")
    bench.work(60)
    step = bench.step(name := "r/book.withdraw-1")
    assert (step["dead"], destination.got("POST /cancel")) == (True, [])
    assert "retention has removed" in step["claim"]
    digest = action(step, "attach_receipt")["form"]["input_digest"]
    done = {"reference": "c-9", "target": "x-1", "resulting_state": "void", "input_digest": digest}
    bench.act("attach_receipt", name, **bench.receipt(name, **done))
    assert bench.run()["state"] == "closed"


def test_late_evidence_reopens_it_and_nothing_is_sent_without_the_input(bench, destination):
    destination.on("POST /book", reply(422, {"error": PRIVATE}))
    destination.on("GET /book", reply(200, {"data": []}))
    bench.define(kept(one_step(lookup=lookup()))).start("w", input={"amount": 1})
    late = bench.send(bench.claim())
    bench.wait(120)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", reference="x-1"))
    bench.wait(31 * DAY)
    purge(bench)
    assert bench.run()["purged"]

    bench.record(late)
    assert (bench.run()["state"], bench.step("r/book")["state"]) == ("open", "unknown")
    bench.work(600)
    step = bench.step("r/book")
    assert destination.got("GET /book")
    assert (action(step, "retry")["reason"], action(step, "revise")["reason"]) == ("purged",) * 2
    assert "waive" in available(step)
    bench.act("waive", "r/book", reason="Too late.", proceed=False)
    bench.wait(31 * DAY)
    purge(bench)
    assert len(destination.got("POST /book")) == 1
    assert PRIVATE.encode() not in bench.stored()


def test_no_byte_stays_in_the_files_when_runs_go_in_turns(bench, destination, monkeypatch):
    """Small rows share pages, and large ones have pages of their own."""
    monkeypatch.setattr(retention, "_RUNS_PER_SCAN", 40)
    chance = random.Random(1)
    destination.on("POST /book", named_by_key)
    bench.define(kept(document({"book": adapter("book")}, {"book": {"adapter": "book"}})))
    sizes = [chance.choice((1, 3, 10, 40, 600)) for _ in range(90)]
    runs = [
        {"id": f"r{n}", "workflow": "w", "input": {"x": PRIVATE * size}}
        for n, size in enumerate(sizes)
    ]
    assert bench.api("POST", "/run-batches", {"runs": runs}).status == 201
    bench.work(DAY)
    for run in chance.sample(runs, 30):
        bench.act("mark_handled", run["id"], revision=bench.run(run["id"])["revision"])
    for days, is_left in ((29, True), (1, False)):
        bench.wait(days * DAY)
        purge(bench)
        assert (PRIVATE.encode() in bench.stored()) is is_left


def test_a_run_with_sensitive_fields_can_still_be_read_and_withdrawn(bench, purged):
    purged(sensitive=["name"], input={"properties": {"name": {"type": "string"}}})
    assert (bench.run()["input"], bench.step("r/book")["result"]) == (None, None)
    bench.act(
        "withdraw", "r/book", reason="Asked.", reference=bench.step("r/book")["references"][0]
    )
    bench.work()
    assert bench.step("r/book.withdraw-1")["ending"] == "verified_success"
    assert bench.get("/steps?query=r")["total"] == 2


def test_a_guard_still_says_done(bench):
    bench.define(kept(guarded()))
    Delivery(bench).tell("succeeded", reference="x-1", result={"who": PRIVATE})
    bench.wait(31 * DAY)
    purge(bench)
    told = Delivery(bench).answer
    assert (told["verdict"], told["references"], told["result"]) == ("done", ["x-1"], None)
    assert PRIVATE.encode() not in bench.stored()


def test_an_output_is_no_longer_offered(bench, destination):
    destination.on("POST /book", reply(200, PRIVATE.encode()))
    http = {"method": "POST", "url": "{{ env('URL') }}/book"}
    make = {"effect": "a report", "mode": "compute", "http": http}
    bench.define(kept(document({"make": make}, {"make": {"adapter": "make"}}))).start("w")
    bench.work(31 * DAY)
    assert bench.step("r/make")["evidence"]["artifact"]
    purge(bench)
    assert bench.step("r/make")["evidence"]["artifact"] is None
    assert bench.api("GET", "/runs/r/steps/make/artifact").status == 404


def test_a_bulk_preview_keeps_no_fault_that_quotes_the_input(bench):
    rule = {"adapter": "book", "when": "{{ {'Ann': true}[input.name] }}", "then": "deny"}
    bench.define(one_step(policy={"known": rule})).start("w", input={"name": PRIVATE})
    assert PRIVATE in action(bench.step("r/book"), "retry")["why"]
    preview = bench.api("POST", "/bulk-actions?dead=true", {"id": "b", "action": "retry"})
    assert ("(known)" in preview.text, PRIVATE in preview.text) == (True, False)
