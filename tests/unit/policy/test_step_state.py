"""The state or ending that evidence supports: "States" in docs/start/concepts.md."""

from app.policy.model.enums import Ending, Outcome, RunState, State
from app.policy.model.step import OperatorDecisions
from app.policy.rules.step_state import Gap, gaps, shown_state, supported_state
from tests.unit.policy.builders import (
    NOW,
    UNDO,
    attempt,
    context,
    in_doubt,
    release,
    step,
    succeeded,
    table,
    tried,
    withdrawal,
)

PAUSED = {"paused_adapters": {"pay"}}
STOPPED = {"run": {"stopped": True}}
WAIVED = {"decisions": OperatorDecisions(waived=True)}
TWO = succeeded(references=("ref-1", "ref-2"), ending=None)


@table(
    ("ctx", "expected"),
    {
        "waits for an earlier step": (context(step("hold"), step()), State.PENDING),
        "waits for a confirmation": (context(run={"state": RunState.PROPOSED}), State.PENDING),
        "due": (context(), State.READY),
        "in flight": (context(step(in_flight=attempt())), State.RUNNING),
        "queued": (context(succeeded(queued=("ref-1",))), State.ACCEPTED),
        "refused": (context(tried(Outcome.REJECTED)), State.REJECTED),
        "not sent": (context(tried(Outcome.NOT_SENT)), State.RETRYABLE),
        "told to wait": (context(tried(Outcome.RATE_LIMITED)), State.RATE_LIMITED),
        "paused": (context(**PAUSED), State.POLICY_BLOCKED),
        "two references": (context(TWO), State.DUPLICATED),
        "withdrawal not sent": (
            context(succeeded(), withdrawal(step)),
            State.COMPENSATION_INCOMPLETE,
        ),
        "release in doubt": (
            context(succeeded(), release(in_doubt)),
            State.COMPENSATION_INCOMPLETE,
        ),
        "one reference": (context(succeeded()), Ending.VERIFIED_SUCCESS),
        "a stop undoes nothing": (context(succeeded(), **STOPPED), Ending.VERIFIED_SUCCESS),
        "released": (context(succeeded(), release(succeeded)), Ending.VERIFIED_SUCCESS),
        "withdrawn": (context(succeeded(), withdrawal(succeeded)), Ending.COUNTERACTED),
        "one of two withdrawn": (
            context(TWO, withdrawal(succeeded), plan={"withdraw": UNDO}),
            Ending.DUPLICATE_REPAIRED,
        ),
        "closed without knowing": (
            context(in_doubt(doubt={"closed": True})),
            Ending.ACCEPTED_UNCERTAINTY,
        ),
        "duplicate risk succeeded": (
            context(in_doubt(references=("ref-1",), doubt={"risked": True})),
            Ending.ACCEPTED_UNCERTAINTY,
        ),
        "waived": (context(tried(Outcome.REJECTED, **WAIVED)), Ending.WAIVED),
        "withdrawal waived": (
            context(succeeded(), withdrawal(step, ending=Ending.WAIVED)),
            Ending.WAIVED,
        ),
        "stopped after an attempt": (
            context(tried(Outcome.NOT_SENT), **STOPPED),
            Ending.VERIFIED_ABSENCE,
        ),
        "stopped before any attempt": (context(**STOPPED), Ending.SKIPPED),
        "stopped while in flight": (context(step(in_flight=attempt()), **STOPPED), State.RUNNING),
    },
)
def test_state_that_the_evidence_supports(ctx, expected):
    assert supported_state(ctx) is expected


@table(
    "ctx",
    {
        "nothing": context(in_doubt()),
        "a later rejection": context(in_doubt(outcome=Outcome.REJECTED)),
        "a later rate limit": context(in_doubt(outcome=Outcome.RATE_LIMITED)),
        "a later refused connection": context(in_doubt(outcome=Outcome.NOT_SENT)),
        "a repeat in flight": context(in_doubt(in_flight=attempt(repeats=1))),
        "a pause": context(in_doubt(), **PAUSED),
        "a stop": context(in_doubt(), **STOPPED),
        "a deadline": context(in_doubt(), run={"deadline": NOW - 1}),
        "a waiver": context(in_doubt(**WAIVED)),
        "a deleted adapter": context(in_doubt(), contracts={}),
        "a risk that made no effect": context(in_doubt(doubt={"risked": True})),
        "another write's effect": context(in_doubt(references=("ref-1",))),
    },
)
def test_doubt_stays_unknown_despite(ctx):
    assert supported_state(ctx) is State.UNKNOWN
    assert shown_state(ctx.step) is State.UNKNOWN


@table(
    ("ctx", "expected"),
    {
        "succeeded": (context(succeeded()), []),
        "rejected": (context(tried(Outcome.REJECTED, state=State.REJECTED)), []),
        "in doubt": (context(in_doubt()), [Gap.EFFECT]),
        "perhaps a second effect": (context(in_doubt(references=("ref-1",))), [Gap.FURTHER_EFFECT]),
        "queued": (context(succeeded(queued=("ref-1",))), [Gap.BUSINESS_RESULT]),
        "duplicated": (context(TWO), [Gap.DUPLICATE_DECISION]),
        "being withdrawn": (context(succeeded(), withdrawal(step)), [Gap.LINK_RECEIPT]),
    },
)
def test_evidence_that_is_required_and_absent(ctx, expected):
    assert gaps(ctx) == expected
