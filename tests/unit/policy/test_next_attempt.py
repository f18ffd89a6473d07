"""Which attempt comes next, and when: rules 4, 5, 8 to 10 and 13 of docs/start/concepts.md."""

import pytest

from app.policy.model.breaker import CLOSED
from app.policy.model.contract import Lookup, Retry
from app.policy.model.enums import (
    ActionName,
    Kind,
    Outcome,
)
from app.policy.model.step import (
    Queries,
    RequestedAction,
)
from app.policy.rules.next_attempt import attempt_for, backoff, due_attempt, next_attempt
from tests.unit.policy.builders import (
    ENDED_AT,
    NOW,
    SENT_AT,
    TIMEOUT,
    attempt,
    context,
    in_doubt,
    step,
    succeeded,
    table,
    tried,
    withdrawal,
)

KEYED = {"holds_for": 600.0}
QUERYABLE = {"lookup": Lookup(absent_after=60.0, attempts=3)}
BOTH = {"holds_for": 600.0, "lookup": Lookup(attempts=1)}
PAUSED = {"paused_adapters": {"pay"}}
STOPPED = {"run": {"stopped": True}}
QUEUED = succeeded(queued=("ref-1",))


def asked(action):
    return RequestedAction(action, "op-1", NOW, 1)


def looked_up(count, at):
    return in_doubt(queries=Queries(count=count, began_at=at, ended_at=at))


def retryable(**writes):
    return tried(Outcome.NOT_SENT, writes=writes)


@table(
    ("ctx", "kind"),
    {
        "new": (context(), Kind.WRITE),
        "in flight": (context(step(in_flight=attempt())), None),
        "succeeded": (context(succeeded()), None),
        "rejected": (context(tried(Outcome.REJECTED)), None),
        "four of five attempts used": (context(retryable(attempts_used=4)), Kind.WRITE),
        "five of five attempts used": (context(retryable(attempts_used=5)), None),
        "paused": (context(**PAUSED), None),
        "doubt, opaque": (context(in_doubt()), None),
        "doubt, keyed": (context(in_doubt(), contract=KEYED), Kind.WRITE),
        "doubt, key has run out": (context(in_doubt(), contract=KEYED, now=9e9), None),
        "doubt, the wait outlasts the key": (
            context(in_doubt(), contract=KEYED, windows={"pay": 9e9}),
            None,
        ),
        "doubt, queryable": (context(in_doubt(), contract=QUERYABLE), Kind.LOOKUP),
        "the lookup comes first": (context(in_doubt(), contract=BOTH), Kind.LOOKUP),
        "the lookup comes first, though a repeat is due sooner": (
            context(in_doubt(outcome=Outcome.RATE_LIMITED), contract=BOTH),
            Kind.LOOKUP,
        ),
        "the repeat comes second": (context(looked_up(1, NOW), contract=BOTH), Kind.WRITE),
        "lookups used up": (context(looked_up(3, NOW), contract=QUERYABLE), None),
        "lookups left to a person": (
            context(in_doubt(), contract={"lookup": Lookup(60.0, 0)}),
            None,
        ),
        "a pause holds no lookup": (context(in_doubt(), contract=QUERYABLE, **PAUSED), Kind.LOOKUP),
        "a stop holds no lookup": (context(in_doubt(), contract=QUERYABLE, **STOPPED), Kind.LOOKUP),
        "a stop holds a repeat": (context(in_doubt(), contract=KEYED, **STOPPED), None),
        "a copy sends no lookup": (context(in_doubt(), contract=QUERYABLE, is_copy=True), None),
        "queued": (context(QUEUED, contract={"poll_every": 30.0}), Kind.POLL),
        "unsafe retry asked for": (
            context(in_doubt(requested_action=asked(ActionName.RETRY))),
            None,
        ),
        "duplicate risk authorized": (
            context(in_doubt(requested_action=asked(ActionName.RISK_DUPLICATE))),
            Kind.WRITE,
        ),
        "duplicate risk, then paused": (
            context(in_doubt(requested_action=asked(ActionName.RISK_DUPLICATE)), **PAUSED),
            None,
        ),
    },
)
def test_kind_of_the_next_attempt(ctx, kind):
    upcoming = next_attempt(ctx)
    assert (upcoming and upcoming.kind) is kind


WAIT = {"writes": {"wait_until": 1500.0}}


@table(
    ("pay", "contract", "state"),
    {
        "write": (tried(Outcome.RATE_LIMITED, **WAIT), {}, {}),
        "repeat": (in_doubt(**WAIT), KEYED, {}),
        "lookup": (in_doubt(**WAIT), QUERYABLE, {}),
        "poll": (succeeded(queued=("ref-1",), **WAIT), {"poll_every": 30.0}, {}),
        "manual retry": (
            tried(Outcome.RATE_LIMITED, requested_action=asked(ActionName.RETRY), **WAIT),
            {},
            {},
        ),
        "manual check": (in_doubt(requested_action=asked(ActionName.CHECK), **WAIT), QUERYABLE, {}),
        "another step's rate limit": (step(), {}, {"windows": {"pay": 1500.0}}),
    },
)
def test_named_time_is_kept(pay, contract, state):
    assert due_attempt(context(pay, contract=contract, now=1499.0, **state)) is None
    assert due_attempt(context(pay, contract=contract, now=1500.0, **state)) is not None
    if not state:
        assert next_attempt(context(pay, contract=contract)).at == 1500


def test_last_lookup_is_kept_until_an_empty_answer_counts():
    ctx = context(looked_up(2, ENDED_AT + 5), contract=QUERYABLE)
    assert next_attempt(ctx).at == ENDED_AT + 60


def test_worker_never_makes_the_write_of_a_guarded_job():
    assert due_attempt(context(contract={"job_within": 60.0})) is None


@pytest.mark.parametrize(
    ("failures", "least"), [(1, 2), (2, 4), (3, 8), (5, 32), (6, 60), (9999, 60)]
)
def test_backoff_doubles_up_to_its_limit(failures, least):
    ctx = context(contract={"retry": Retry(backoff=2.0, max_backoff=60.0)})
    assert least <= backoff(ctx, failures) < 2 * least
    assert backoff(ctx, failures) <= 60


@table(
    ("ctx", "repeats", "send_by"),
    {
        "first write": (context(), None, None),
        "deadline": (context(run={"deadline": 1200.0}), None, 1200),
        "repeat": (context(in_doubt(), contract=KEYED), 1, SENT_AT + 600 - TIMEOUT),
        "repeat, earlier deadline": (
            context(in_doubt(), contract=KEYED, run={"deadline": 1200.0}),
            1,
            1200,
        ),
        "duplicate risk": (
            context(in_doubt(requested_action=asked(ActionName.RISK_DUPLICATE))),
            None,
            None,
        ),
        "withdrawal": (
            context(succeeded(), withdrawal(step), of="pay.withdraw-1", run={"deadline": 1.0}),
            None,
            None,
        ),
    },
)
def test_write_carries_the_time_after_which_it_must_not_leave(ctx, repeats, send_by):
    begun = attempt_for(ctx, next_attempt(ctx), "binding", "account", "request", CLOSED)
    assert (begun.repeats, begun.send_by) == (repeats, send_by)
