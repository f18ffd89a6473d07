"""Rule 5: absence needs authority."""

import pytest

from tests.support.calls import action, epoch
from tests.support.definitions import KEYED, lookup, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases

EMPTY = reply(200, {"data": []})


def found(*references, **more):
    return reply(200, {"data": [{"id": each} for each in references], **more})


def in_doubt(bench, destination, *answers, **contract):
    destination.on("POST /book", hang_up, created("x-2"))
    destination.on("GET /book", *answers)
    bench.define(one_step(**{"lookup": lookup(), **contract})).start("w")
    bench.work()


def test_lookup_finds_the_effect_of_a_lost_reply(bench, destination):
    in_doubt(bench, destination, EMPTY, found(41))
    step = bench.step("r/book")
    assert (step["category"], action(step, "check")["primary"]) == ("query_available", True)
    bench.work(10)
    step = bench.step("r/book")
    assert (step["ending"], step["references"]) == ("verified_success", ["41"])
    assert destination.got("GET /book")[0].query == {"key": [key_of("r/book")]}
    assert len(destination.got("POST /book")) == 1


def test_empty_answer_counts_only_once_absent_after_has_passed(bench, destination):
    in_doubt(bench, destination, EMPTY)
    bench.work(59.9)
    assert bench.step("r/book")["state"] == "unknown"
    assert len(destination.got("GET /book")) > 2
    bench.work(0.2)
    step = bench.step("r/book")
    assert (step["ending"], step["references"]) == ("verified_success", ["x-2"])
    assert step["evidence"]["receipts"][0]["type"] == "lookup_absence"


def test_lookup_that_began_too_early_proves_nothing_however_late_it_ends(bench, destination):
    in_doubt(bench, destination, EMPTY)
    bench.time += 59
    claims = bench.claim()
    bench.time += 5
    bench.record(bench.send(claims))
    assert bench.step("r/book")["state"] == "unknown"


def test_write_that_never_reported_could_send_until_its_lease_plus_its_timeout(bench, destination):
    destination.on("GET /book", EMPTY)
    destination.on("POST /book", created())
    bench.define(one_step(lookup=lookup())).start("w")
    bench.claim()
    bench.work(30 + 10 + 59.9)
    assert bench.step("r/book")["state"] == "unknown"
    bench.work(0.2)
    assert bench.step("r/book")["ending"] == "verified_success"


@pytest.mark.parametrize(
    "answer",
    [
        hang_up,
        reply(500, {"data": []}),
        reply(404, {"data": []}),
        reply(302, {"data": []}, Location="/"),
        reply(200, b"<html>Down for maintenance</html>"),
        reply(200, b""),
        reply(200, b'{"data": [{"id": 1}], "data": []}'),
        *[reply(200, body) for body in ({}, [], None, {"error": "busy"})],
        *[reply(200, {"data": data}) for data in (None, "", {}, 0, [{}], [{"id": None}])],
    ],
)
def test_malformed_answer_is_no_evidence(bench, destination, answer):
    in_doubt(bench, destination, answer, lookup=lookup(attempts=3))
    bench.work(3600)
    step = bench.step("r/book")
    assert (step["state"], step["category"], step["dead"]) == ("unknown", "query_available", True)
    assert (len(destination.got("POST /book")), len(destination.got("GET /book"))) == (1, 3)


def test_field_named_items_is_not_the_method(bench, destination):
    query = lookup(references="{{ reply.json.items }}", attempts=2)
    in_doubt(bench, destination, reply(200, {}), reply(200, {"items": ["x-1"]}), lookup=query)
    bench.work(3600)
    assert bench.step("r/book")["references"] == ["x-1"]


def test_declared_404_is_absence(bench, destination):
    query = lookup(
        succeeded="{{ reply.status in [200, 404] }}",
        references="{{ [] if reply.status == 404 else [reply.json.id] }}",
    )
    in_doubt(bench, destination, reply(404), lookup=query)
    bench.work(61)
    assert bench.step("r/book")["references"] == ["x-2"]


def test_without_absent_after_a_lookup_never_clears(bench, destination):
    in_doubt(bench, destination, EMPTY, lookup=lookup(absent_after=None, attempts=4))
    bench.work(86400)
    step = bench.step("r/book")
    assert (step["state"], step["category"]) == ("unknown", "no_evidence_path")
    assert len(destination.got("GET /book")) == 4


def test_one_lookup_is_kept_for_after_absent_after(bench, destination):
    in_doubt(bench, destination, EMPTY, lookup=lookup(absent_after="2h", attempts=3))
    began = bench.time
    bench.work(3600)
    assert len(destination.got("GET /book")) == 2
    assert epoch(bench.step("r/book")["next_at"]) == began + 7200


def test_zero_attempts_leaves_lookups_to_a_person(bench, destination):
    in_doubt(bench, destination, found("x-1"), lookup=lookup(attempts=0))
    bench.work(3600)
    assert destination.got("GET /book") == []
    bench.act("check", "r/book")
    bench.work()
    assert bench.step("r/book")["references"] == ["x-1"]


def test_where_there_is_a_lookup_it_comes_before_a_repeat(bench, destination):
    in_doubt(bench, destination, found("x-1"), **KEYED)
    bench.work(60)
    assert [each.method for each in destination.received] == ["POST", "GET"]


def test_two_references_are_a_duplicate(bench, destination):
    in_doubt(bench, destination, found("x-1", "x-9"))
    bench.work(5)
    step = bench.step("r/book")
    assert (step["state"], step["category"]) == ("duplicated", "compensation_incomplete")
    assert bench.run()["state"] == "open"


PAGED = {
    "complete": "{{ not reply.json.more }}",
    "next_page": "{{ {'after': reply.json.cursor} }}",
    "attempts": 1,
}


def test_lookup_reads_every_page(bench, destination):
    pages = [found(more=True, cursor="a b"), found("x-1", more=True, cursor="c"), found(more=False)]
    in_doubt(bench, destination, *pages, lookup=lookup(**PAGED))
    bench.work(61)
    assert bench.step("r/book")["references"] == ["x-1"]
    asked = [each.query for each in destination.got("GET /book")]
    assert [each.get("after") for each in asked] == [None, ["a b"], ["c"]]
    assert all(each["key"] == [key_of("r/book")] for each in asked)


@pytest.mark.parametrize(
    ("changes", "pages"),
    [
        ({"next_page": None}, [found(more=True)]),
        ({}, [found(more=True, cursor="a"), reply(500)]),
        ({}, [found(more=True, cursor="always the same")]),
        ({}, [found(more=True)]),
        ({}, [found()]),
        ({"complete": True}, [found(cursor="a"), hang_up]),
    ],
)
def test_partial_list_never_clears(bench, destination, changes, pages):
    in_doubt(bench, destination, *pages, lookup=lookup(**{**PAGED, **changes}))
    bench.work(3600)
    assert bench.step("r/book")["state"] == "unknown"
    assert len(destination.got("POST /book")) == 1


def test_lookup_keeps_the_destinations_named_time(bench, destination):
    in_doubt(bench, destination, reply(429, Retry_After=45), found("x-1"))
    bench.work(40)
    assert len(destination.got("GET /book")) == 1
    assert bench.try_to("check", "r/book").json["code"] == "action_unavailable"
    bench.work(10)
    assert bench.step("r/book")["ending"] == "verified_success"
