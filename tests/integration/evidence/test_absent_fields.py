"""A field that is null or missing is a mismatch, and hides no match beside it."""

import pytest

from tests.support.definitions import lookup, one_step
from tests.support.destination import hang_up, reply

EITHER = "reply.json.error.code == 'x' or reply.json.message | lower == 'no' or not reply.json.ok"


@pytest.mark.parametrize(
    ("test", "body", "state"),
    [
        ("'declined' in reply.json.error", {"error": None}, "resolved"),
        ("reply.json.errors | length > 0", {"errors": None}, "resolved"),
        ("reply.json.errors > 0", {"errors": "many"}, "unknown"),
        (EITHER, {"message": None, "ok": True}, "resolved"),
        (EITHER, {"message": None, "ok": False}, "rejected"),
        (EITHER, {"ok": False}, "rejected"),
    ],
)
def test_reply(bench, destination, test, body, state):
    destination.on("POST /book", reply(200, {"id": "x-1", **body}))
    bench.define(one_step(rejected=f"{{{{ {test} }}}}")).start("w")
    bench.work()
    assert bench.step("r/book")["state"] == state


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"response_metadata": {"next_cursor": "abc"}}, {}),
        ({"links": {"next": "/book?page=2"}}, {}),
        ({"nextRecordsUrl": "/book/2"}, {}),
        ({"incomplete_results": True}, {}),
        ({}, {"X_Next_Page": "2"}),
        ({}, {"X_Proxy_Cache": "HIT"}),
    ],
)
def test_a_sign_of_more_to_read_shows_no_absence(bench, destination, body, headers):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": [], **body}, **headers))
    bench.define(one_step(lookup=lookup(attempts=2))).start("w")
    bench.work(600)
    assert (bench.step("r/book")["state"], len(destination.got("POST /book"))) == ("unknown", 1)
