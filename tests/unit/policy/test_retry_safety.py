"""When a repeat is safe and absence counts: rules 3 to 5 and 7 of docs/start/concepts.md."""

from app.policy.model.contract import Lookup
from app.policy.model.enums import Ending, Outcome
from app.policy.model.reasons import Reason
from app.policy.model.step import Approvals, OperatorDecisions, PossiblySent
from app.policy.rules.retry_safety import absent_from, duplicate_risk_blocker, retry_blocker
from tests.unit.policy.builders import (
    ENDED_AT,
    SENT_AT,
    TIMEOUT,
    attempt,
    context,
    in_doubt,
    step,
    succeeded,
    table,
    tried,
)

KEYED = {"holds_for": 600.0}
LAST_REPEAT = SENT_AT + 600 - TIMEOUT
QUERYABLE = {"lookup": Lookup(absent_after=60.0)}
OTHER_SECRET = Approvals(other_account="other")
PAUSED = {"paused_adapters": {"pay"}}


def restored(version="v1", **fields):
    return in_doubt(doubt={"possibly_sent": PossiblySent(1, 900.0, 1000.0, version, **fields)})


def keyed(pay=None, **more):
    return context(pay or in_doubt(), contract=KEYED, **more)


@table(
    ("ctx", "blocker"),
    {
        "nothing was sent": (context(tried(Outcome.NOT_SENT)), None),
        "rate limited": (context(tried(Outcome.RATE_LIMITED)), None),
        "the effect exists": (keyed(succeeded()), Reason.EFFECT_EXISTS),
        "ended": (context(step(ending=Ending.SKIPPED)), Reason.ENDED),
        "waived": (context(step(decisions=OperatorDecisions(waived=True))), Reason.ENDED),
        "a write is in flight": (keyed(in_doubt(in_flight=attempt())), Reason.IN_FLIGHT),
        "no key": (context(in_doubt()), Reason.NO_KEY),
        "a lookup is no key": (context(in_doubt(), contract=QUERYABLE), Reason.NO_KEY),
        "a later refusal clears no doubt": (
            context(in_doubt(outcome=Outcome.NOT_SENT)),
            Reason.NO_KEY,
        ),
        "live key": (keyed(), None),
        "it would end just in time": (keyed(now=LAST_REPEAT - 1), None),
        "it would begin in time and end late": (keyed(now=LAST_REPEAT + 1), Reason.KEY_EXPIRED),
        "other bytes": (keyed(in_doubt(writes={"changed": True})), Reason.REQUEST_CHANGED),
        "doubt under another key": (keyed(in_doubt(doubt={"key": "old"})), Reason.OTHER_REQUEST),
        "doubt at another address": (
            keyed(in_doubt(doubt={"binding": "old"})),
            Reason.OTHER_REQUEST,
        ),
        "doubt in another account": (
            keyed(in_doubt(doubt={"account": "old"})),
            Reason.OTHER_REQUEST,
        ),
        "changed secret": (keyed(in_doubt(approvals=OTHER_SECRET)), Reason.SECRET_CHANGED),
        "an edit adds a key": (context(in_doubt(), edited=KEYED), Reason.NO_KEY),
        "an edit removes the key": (keyed(edited={}), Reason.NO_KEY),
        "an edit shortens the key": (keyed(edited={"holds_for": 60.0}), Reason.KEY_EXPIRED),
        "an edit lengthens the key": (
            keyed(edited={"holds_for": 9e9}, now=LAST_REPEAT + 1),
            Reason.KEY_EXPIRED,
        ),
        "restored": (keyed(restored()), None),
        "restored, perhaps revised": (keyed(restored(other_key=True)), Reason.MAY_HAVE_OTHER_KEY),
        "restored, adapter edited": (keyed(restored("v0")), Reason.CHANGED_SINCE_BACKUP),
        "restored across an upgrade": (keyed(restored(old_key="r/pay-v1")), Reason.EITHER_KEY),
        "safe, but paused": (keyed(**PAUSED), Reason.ADAPTER_PAUSED),
    },
)
def test_retry_is_allowed_only_without_doubt_or_under_a_live_key(ctx, blocker):
    assert retry_blocker(ctx) is blocker


@table(
    ("ctx", "blocker"),
    {
        "in doubt with no key": (context(in_doubt()), None),
        "the key has run out": (keyed(now=9e9), None),
        "no doubt": (context(tried(Outcome.NOT_SENT)), Reason.NO_DOUBT),
        "an effect is known": (context(in_doubt(references=("ref-1",))), Reason.EFFECT_EXISTS),
        "changed secret": (context(in_doubt(approvals=OTHER_SECRET)), Reason.SECRET_CHANGED),
        "paused": (context(in_doubt(), **PAUSED), Reason.ADAPTER_PAUSED),
        "stopped": (context(in_doubt(), run={"stopped": True}), Reason.STOPPED),
    },
)
def test_duplicate_risk_attempt_needs_no_key_but_obeys_the_other_rules(ctx, blocker):
    assert duplicate_risk_blocker(ctx) is blocker


@table(
    ("pay", "contract", "edited", "expected"),
    {
        "no lookup": (in_doubt(), KEYED, None, None),
        "no absent_after": (in_doubt(), {"lookup": Lookup()}, None, None),
        "from the end of sending": (in_doubt(), QUERYABLE, None, ENDED_AT + 60),
        "a worker that never reported": (
            in_doubt(doubt={"may_send_until": 2000.0}),
            QUERYABLE,
            None,
            2060,
        ),
        "other bytes": (in_doubt(writes={"changed": True}), QUERYABLE, None, None),
        "restored, perhaps revised": (restored(other_key=True), QUERYABLE, None, None),
        "an edit adds the lookup": (in_doubt(), {}, QUERYABLE, None),
        "an edit removes the lookup": (in_doubt(), QUERYABLE, {}, None),
        "an edit shortens the wait": (
            in_doubt(),
            QUERYABLE,
            {"lookup": Lookup(1.0)},
            ENDED_AT + 60,
        ),
        "an edit lengthens the wait": (
            in_doubt(),
            QUERYABLE,
            {"lookup": Lookup(90.0)},
            ENDED_AT + 90,
        ),
    },
)
def test_empty_answer_counts_only_after_absent_after(pay, contract, edited, expected):
    assert absent_from(context(pay, contract=contract, edited=edited)) == expected
