"""What a command's exit shows: the tables under `command` in docs/reference/adapters.md."""

import pytest

from app.policy.classify.command import ExitCodes, classify_write_exit, why_exit_is_no_answer
from app.policy.model.enums import (
    Outcome,
)
from tests.unit.policy.builders import (
    table,
)

DECLARED = ExitCodes(succeeded=(0, 3), rejected=(65,), retryable=(75,), rate_limited=(76,))


@table(
    ("status", "outcome"),
    {
        "zero": (0, Outcome.SUCCEEDED),
        "another success": (3, Outcome.SUCCEEDED),
        "rejected": (65, Outcome.REJECTED),
        "retryable": (75, Outcome.NOT_SENT),
        "rate limited": (76, Outcome.RATE_LIMITED),
        "undeclared": (2, Outcome.UNCLEAR),
        "signal": (-9, Outcome.UNCLEAR),
    },
)
def test_exit_of_a_write(status, outcome):
    assert classify_write_exit(status, DECLARED).outcome is outcome


@pytest.mark.parametrize("meaning", ["rejected", "retryable", "rate_limited"])
def test_codes_that_a_crash_gives_never_show_that_nothing_was_done(meaning):
    codes = tuple(range(1, 256))
    declared = ExitCodes(**{meaning: codes})
    unclear = [
        code for code in codes if classify_write_exit(code, declared).outcome is Outcome.UNCLEAR
    ]
    assert unclear == [1, *range(129, 193)]


@table(
    ("status", "is_web_page", "instead"),
    {
        "success": (0, False, None),
        "HTML page": (0, True, Outcome.UNCLEAR),
        "rejected": (65, False, Outcome.UNCLEAR),
        "retryable": (75, False, Outcome.UNCLEAR),
        "rate limited": (76, False, Outcome.RATE_LIMITED),
        "signal": (-9, False, Outcome.UNCLEAR),
    },
)
def test_only_a_success_answers_a_lookup(status, is_web_page, instead):
    found = why_exit_is_no_answer(status, DECLARED, is_web_page)
    assert (found and found.outcome) is instead
