"""What later events still show once a receipt that they may have relied on is retracted."""

import pytest

from app.policy.events import (
    AttemptReported,
    AttemptStarted,
    CallbackReceived,
    Event,
    InputRevised,
    ManualReceipt,
    ReceiptKind,
)
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import Kind, Outcome
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.reducer.apply import apply
from app.policy.reducer.retraction import retraction_of


def call(lease, *found, kind=Kind.WRITE, key="v1", request="same"):
    attempt = Attempt(lease, kind, key, lease * 100.0, 10.0, "binding", request=request)
    outcome = Outcome.UNCLEAR if kind is Kind.WRITE else Outcome.ANSWERED
    seen = Observation(outcome, attempt.began_at + 1, references=found)
    return [AttemptStarted(attempt, attempt.began_at + 30), AttemptReported(attempt, seen)]


def receipt(reference=None, at=150.0, **more):
    kind = ReceiptKind.EFFECT if reference else ReceiptKind.ABSENCE
    return ManualReceipt(kind, reference, "input", "source", at, "why", None, "book", "1", **more)


def without_first_receipt(*history):
    run = Run("r", "w", "1", "input", "ann", False, 0.0, {"book": Step("book", "book")})
    events = [Event(n, "book", data, "ann", None, 0.0, 0.0) for n, data in enumerate(history, 2)]
    for event in events:
        run = apply(run, event)
    step = run.steps["book"]
    return retraction_of(run, step, events, step.receipts[0], "Wrong.")


@pytest.mark.parametrize(("request_", "is_open"), [("same", False), ("rendered otherwise", True)])
def test_later_absence_says_nothing_of_a_request_that_rendered_otherwise(request_, is_open):
    later = (*call(2, request=request_), receipt(at=250.0))
    retracted = without_first_receipt(*call(1), receipt(), *later)
    assert (retracted.evidence.in_doubt, retracted.changed) == (is_open, is_open)


def test_effects_found_under_a_new_key_do_not_explain_a_write_under_the_old_one():
    revised = (InputRevised("other", ("amount",)), *call(2, key="v2"))
    found = call(3, "x-2", "x-3", kind=Kind.LOOKUP, key="v2")
    evidence = without_first_receipt(*call(1), receipt(), *revised, *found).evidence
    assert (evidence.references, evidence.in_doubt) == (("x-2", "x-3"), True)


def test_effect_made_by_hand_does_not_explain_the_doubt_that_returns():
    evidence = without_first_receipt(*call(1), receipt(), receipt("by-hand")).evidence
    assert (evidence.references, evidence.in_doubt) == (("by-hand",), True)


@pytest.mark.parametrize("writes", [1, 2])
def test_refusal_of_the_retracted_reference_settles_only_a_sole_write(writes):
    sent = [data for lease in range(writes) for data in call(lease + 1)]
    refusal = CallbackReceived("m", "v1", "x-1", rejected=True, queues=True, binds=True)
    retracted = without_first_receipt(*sent, receipt("x-1", queued=True), refusal)
    assert retracted.evidence.in_doubt == (writes > 1)
