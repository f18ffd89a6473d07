"""What an HTTP reply shows: rule 2 of docs/start/concepts.md."""

from app.policy.classify import http
from app.policy.model.enums import Outcome
from tests.unit.policy.builders import table

# What a contract's test made of the reply.
WORDS = http.Test(matched=True, any_status=True)  # reply.json.error == 'declined'
STATUS = http.Test(matched=True, any_body=True)  # reply.status == 503
BROAD = http.Test(matched=True, any_body=True, any_status=True)  # reply.status != 200
NO_MATCH, FAILED = http.Test(), http.Test(error="The body is not JSON.")


@table(
    ("status", "tests", "outcome"),
    {
        "2xx by default": (201, {}, Outcome.SUCCEEDED),
        "429 by default": (429, {}, Outcome.RATE_LIMITED),
        "undeclared 4xx": (400, {}, Outcome.UNCLEAR),
        "undeclared 5xx": (503, {}, Outcome.UNCLEAR),
        "undeclared redirect": (302, {}, Outcome.UNCLEAR),
        "2xx that fails the declared test": (200, {"succeeded": NO_MATCH}, Outcome.UNCLEAR),
        "declared rejection": (422, {"rejected": STATUS}, Outcome.REJECTED),
        "broad rejection of a 4xx": (400, {"rejected": BROAD}, Outcome.REJECTED),
        "rejection in a 200": (200, {"rejected": WORDS}, Outcome.REJECTED),
        "declared retryable": (409, {"retryable": STATUS}, Outcome.NOT_SENT),
        "declared rate limit": (403, {"rate_limited": WORDS}, Outcome.RATE_LIMITED),
        "429 outranks rejected": (429, {"rejected": BROAD}, Outcome.RATE_LIMITED),
        "429 that is declared no limit": (429, {"rate_limited": NO_MATCH}, Outcome.UNCLEAR),
        "success and rejection": (200, {"succeeded": STATUS, "rejected": WORDS}, Outcome.UNCLEAR),
        "two refusals": (409, {"rejected": BROAD, "retryable": STATUS}, Outcome.UNCLEAR),
        "failed test on a 200": (200, {"rejected": FAILED}, Outcome.UNCLEAR),
        "failed test on a 422": (422, {"succeeded": FAILED, "rejected": STATUS}, Outcome.UNCLEAR),
        "failed test on a 429": (429, {"rejected": FAILED}, Outcome.RATE_LIMITED),
        "failed test on a 503": (503, {"rejected": FAILED, "retryable": STATUS}, Outcome.NOT_SENT),
        "500 rejected by words": (500, {"rejected": WORDS}, Outcome.REJECTED),
        "500 rejected by status": (500, {"rejected": STATUS}, Outcome.UNCLEAR),
        "502 retryable by status": (502, {"retryable": STATUS}, Outcome.UNCLEAR),
        "503 retryable by status": (503, {"retryable": STATUS}, Outcome.NOT_SENT),
        "503 rate limited by status": (503, {"rate_limited": STATUS}, Outcome.RATE_LIMITED),
        "503 rejected by status": (503, {"rejected": STATUS}, Outcome.UNCLEAR),
        "303 claimed as a success": (303, {"succeeded": STATUS}, Outcome.SUCCEEDED),
        "302 rejected by words": (302, {"rejected": WORDS}, Outcome.UNCLEAR),
        "307 rejected by status": (307, {"rejected": STATUS}, Outcome.REJECTED),
        "308 rejected broadly": (308, {"rejected": BROAD}, Outcome.UNCLEAR),
        "409 claimed as a success": (409, {"succeeded": STATUS}, Outcome.SUCCEEDED),
        "502 claimed broadly": (502, {"succeeded": BROAD}, Outcome.UNCLEAR),
    },
)
def test_reply_to_a_write(status, tests, outcome):
    assert http.classify_reply(status, http.Tests(**tests), True).outcome is outcome


def test_success_counts_only_if_the_whole_request_was_sent():
    assert http.classify_reply(201, http.Tests(), False).outcome is Outcome.UNCLEAR


def test_no_reply_shows_no_effect_only_before_the_first_byte():
    assert http.outcome_without_reply(may_have_sent=False) is Outcome.NOT_SENT
    assert http.outcome_without_reply(may_have_sent=True) is Outcome.UNCLEAR


@table(
    ("status", "succeeded", "is_web_page", "instead"),
    {
        "2xx by default": (200, None, False, None),
        "404 by default": (404, None, False, Outcome.UNCLEAR),
        "404 under a broad test": (404, BROAD, False, None),
        "401 under a broad test": (401, BROAD, False, Outcome.UNCLEAR),
        "400 that is named": (400, STATUS, False, None),
        "500 that is named": (500, STATUS, False, Outcome.UNCLEAR),
        "500 by words": (500, WORDS, False, None),
        "429, whatever the test": (429, WORDS, False, Outcome.RATE_LIMITED),
        "unreadable": (200, FAILED, False, Outcome.UNCLEAR),
        "HTML page": (200, None, True, Outcome.UNCLEAR),
        "HTML page as a 404": (404, STATUS, True, Outcome.UNCLEAR),
        "HTML page by words": (200, WORDS, True, None),
    },
)
def test_which_replies_answer_a_lookup(status, succeeded, is_web_page, instead):
    found = http.why_no_answer(status, http.Tests(succeeded), True, is_web_page)
    assert (found and found.outcome) is instead


@table(
    ("done", "rejected", "outcome"),
    {
        "still queued": (NO_MATCH, NO_MATCH, Outcome.ANSWERED),
        "done": (WORDS, NO_MATCH, Outcome.SUCCEEDED),
        "refused": (NO_MATCH, WORDS, Outcome.REJECTED),
        "both": (WORDS, WORDS, Outcome.UNCLEAR),
        "a test fails": (WORDS, FAILED, Outcome.UNCLEAR),
    },
)
def test_answer_to_a_poll(done, rejected, outcome):
    assert http.classify_result(http.Tests(done, rejected)).outcome is outcome


@table(
    ("value", "reference"),
    {
        "zero": (0, "0"),
        "512 characters": ("x" * 512, "x" * 512),
        "513 characters": ("x" * 513, None),
        "blank": (" ", None),
        "null": (None, None),
        "true": (True, None),
        "fraction": (1.5, None),
    },
)
def test_reference_is_an_integer_or_short_text(value, reference):
    assert http.as_reference(value) == reference
