"""What a job's guard is told about lists, delays, turns and a rejection that closes the run."""

from tests.support.definitions import adapter, document
from tests.support.guards import Delivery, external, guarded

TURN = {"one_at_a_time": "{{ input.amount }}"}


def test_a_job_waits_for_its_delay_and_is_not_missed_meanwhile(bench):
    bench.define(document({"book": external()}, {"book": {"adapter": "book", "delay": "3d"}}))
    assert (Delivery(bench).verdict, Delivery(bench).answer["wait"]) == ("wait", 3 * 86400)
    bench.work(3 * 86400)
    assert not bench.step("r/book")["dead"]
    assert Delivery(bench).verdict == "send"


def test_a_job_waits_for_its_turn(bench):
    bench.define(guarded(TURN))
    first = Delivery(bench, run="first")
    assert (first.verdict, Delivery(bench).verdict) == ("send", "wait")
    first.report("succeeded", reference="b-1")
    assert Delivery(bench).verdict == "send"


def test_a_job_is_told_of_the_rejection_that_closed_its_run(bench):
    bench.define(guarded({"on_rejected": "close"}))
    assert Delivery(bench).report("rejected", reason="Declined")["verdict"] == "rejected"
    assert (Delivery(bench).answer["rejection"], bench.run()["state"]) == ("Declined", "closed")


def test_a_job_can_start_a_run_by_guarding_one_of_its_items(bench):
    steps = {"book": {"adapter": "book", "for_each": "{{ input.seats }}"}}
    bench.define(document({"book": external()}, steps))
    job = Delivery(bench, workflow="w", input={"seats": ["1A", "1B"]}, step="book.2")
    assert job.answer["call"]["input"] == "1B"


def test_an_initiators_report_cannot_start_a_rollback(bench):
    steps = {"pay": {"adapter": "pay", "withdraw": {"adapter": "pay"}}, "book": {"adapter": "book"}}
    adapters = {"pay": adapter("pay"), "book": external()}
    bench.define(document(adapters, steps, {"on_rejected": "withdraw"}))
    assert Delivery(bench, who="initiator").reply.status == 403
