"""What a mail server's reply shows: the tables under `smtp` in docs/reference/adapters.md."""

import pytest

from app.policy.classify.smtp import Stage, classify_final_reply, classify_refusal, sending_blocker
from app.policy.model.enums import (
    ErrorCode,
    Outcome,
)
from tests.unit.policy.builders import (
    table,
)


@pytest.mark.parametrize("stage", Stage)
@pytest.mark.parametrize("code", [421, 450, 452, 530])
def test_4xx_or_a_demand_to_sign_in_is_retryable_at_any_point(stage, code):
    assert classify_refusal(stage, code)[0] is Outcome.NOT_SENT


@table(
    ("stage", "code", "outcome"),
    {
        "greeting refused": (Stage.GREETING, 554, Outcome.NOT_SENT),
        "TLS refused": (Stage.TLS, 502, Outcome.NOT_SENT),
        "sign-in refused": (Stage.SIGN_IN, 535, Outcome.NOT_SENT),
        "sender refused": (Stage.SENDER, 550, Outcome.REJECTED),
        "recipient refused": (Stage.RECIPIENTS, 550, Outcome.REJECTED),
        "too many recipients": (Stage.RECIPIENTS, 552, Outcome.NOT_SENT),
        "DATA refused": (Stage.DATA, 554, Outcome.REJECTED),
        "nonsense before the message": (Stage.DATA, 999, Outcome.NOT_SENT),
    },
)
def test_refusal_before_the_message_is_sent(stage, code, outcome):
    assert classify_refusal(stage, code)[0] is outcome


@table(
    ("code", "outcome"),
    {
        "taken": (250, Outcome.SUCCEEDED),
        "deferred": (451, Outcome.NOT_SENT),
        "too large": (552, Outcome.REJECTED),
        "out of turn": (354, Outcome.UNCLEAR),
        "nonsense": (999, Outcome.UNCLEAR),
    },
)
def test_reply_to_the_final_dot(code, outcome):
    assert classify_final_reply(code, some_refused=False)[0] is outcome


def test_mail_that_reached_some_recipients_is_a_success_that_says_so():
    assert classify_final_reply(250, True) == (Outcome.SUCCEEDED, ErrorCode.PARTLY_REFUSED)
    assert classify_final_reply(250, False) == (Outcome.SUCCEEDED, None)


@table(
    ("accepted", "refusals", "by_default", "with_hold"),
    {
        "all accepted": (2, [], None, None),
        "one deferred": (1, [450], None, Outcome.NOT_SENT),
        "one refused": (1, [550], None, Outcome.REJECTED),
        "all deferred": (0, [450, 452], Outcome.NOT_SENT, Outcome.NOT_SENT),
        "all refused": (0, [550, 553], Outcome.REJECTED, Outcome.REJECTED),
        "one deferred and one refused": (0, [450, 550], Outcome.NOT_SENT, Outcome.REJECTED),
    },
)
def test_whether_mail_is_sent_when_recipients_are_refused(
    accepted, refusals, by_default, with_hold
):
    for all_or_none, expected in ((False, by_default), (True, with_hold)):
        blocker = sending_blocker(accepted, refusals, all_or_none)
        assert (blocker and blocker[0]) is expected
