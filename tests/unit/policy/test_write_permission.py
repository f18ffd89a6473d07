"""Whether a write may begin: rules 8, 10 and 11 of docs/start/concepts.md."""

import pytest

from app.policy.model.context import RestoreGap
from app.policy.model.enums import (
    RunState,
)
from app.policy.model.reasons import Reason
from app.policy.model.step import (
    Approvals,
    OperatorDecisions,
    RuleMatch,
)
from app.policy.rules.write_permission import waits_long, write_blocker
from tests.unit.policy.builders import (
    NOW,
    context,
    in_doubt,
    release,
    step,
    succeeded,
    table,
    withdrawal,
)

RESTORE = RestoreGap(1, 900.0, 950.0, None, {}, {})
APPROVAL, DENIAL = RuleMatch("big", "rule-1", False), RuleMatch("never", "rule-2", True)


@table(
    ("situation", "blocker", "holds_compensation"),
    {
        "nothing": ({}, None, False),
        "stopped": ({"run": {"stopped": True}}, Reason.STOPPED, False),
        "deadline ahead": ({"run": {"deadline": NOW + 1}}, None, False),
        "deadline passed": ({"run": {"deadline": NOW - 1}}, Reason.OVERDUE, False),
        "initiator disabled": ({"disabled": {"shop"}}, Reason.INITIATOR_DISABLED, False),
        "someone else disabled": ({"disabled": {"till"}}, None, False),
        "adapter paused": ({"paused_adapters": {"pay"}}, Reason.ADAPTER_PAUSED, True),
        "workflow paused": ({"paused_workflows": {"w"}}, Reason.WORKFLOW_PAUSED, True),
        "others paused": ({"paused_adapters": {"w"}, "paused_workflows": {"pay"}}, None, False),
        "adapter deleted": ({"contracts": {}}, Reason.ADAPTER_DELETED, True),
        "store restored": ({"restore_gaps": (RESTORE,)}, Reason.RESTORED, True),
        "store copied": ({"is_copy": True}, Reason.STORE_COPIED, True),
        "run of the original store": ({"is_separate": True}, Reason.INHERITED, True),
    },
)
def test_what_blocks_a_write_and_a_compensation(situation, blocker, holds_compensation):
    assert write_blocker(context(**situation)) is blocker
    for compensation in (withdrawal(step), release(step)):
        ctx = context(succeeded(), compensation, of=compensation.name, **situation)
        assert write_blocker(ctx) is (blocker if holds_compensation else None)


@table(
    ("ctx", "blocker"),
    {
        "unconfirmed": (context(run={"state": RunState.PROPOSED}), Reason.UNCONFIRMED),
        "never confirmed": (context(run={"state": RunState.EXPIRED}), Reason.STOPPED),
        "step stopped": (context(step(decisions=OperatorDecisions(stopped=True))), Reason.STOPPED),
        "earlier step in doubt": (context(in_doubt("hold"), step()), Reason.NEEDS),
        "earlier step succeeded": (context(succeeded("hold"), step()), None),
        "no input": (context(step(input=None)), Reason.NO_INPUT),
    },
)
def test_step_waits_for_its_confirmation_its_needs_and_its_input(ctx, blocker):
    assert write_blocker(ctx) is blocker


def evaluated(*matches, granted=()):
    return Approvals(("rules-1", "input-1"), matches, granted)


@table(
    ("approvals", "blocker"),
    {
        "not evaluated": (Approvals(), Reason.UNSCREENED),
        "evaluated under older rules": (Approvals(("rules-0", "input-1")), Reason.UNSCREENED),
        "evaluated for another input": (Approvals(("rules-1", "input-0")), Reason.UNSCREENED),
        "no rule applies": (evaluated(), None),
        "needs approval": (evaluated(APPROVAL), Reason.NEEDS_APPROVAL),
        "approved": (evaluated(APPROVAL, granted=(("rule-1", "input-1"),)), None),
        "another input approved": (
            evaluated(APPROVAL, granted=(("rule-1", "input-0"),)),
            Reason.APPROVAL_STALE,
        ),
        "older rule approved": (
            evaluated(APPROVAL, granted=(("rule-0", "input-1"),)),
            Reason.APPROVAL_STALE,
        ),
        "approved and denied": (
            evaluated(APPROVAL, DENIAL, granted=(("rule-1", "input-1"),)),
            Reason.DENIED,
        ),
        "approved, but the rule fails": (
            evaluated(RuleMatch("big", "rule-1", False, "error"), granted=(("rule-1", "input-1"),)),
            Reason.RULE_FAILED,
        ),
    },
)
def test_approval_covers_one_input_under_one_version_of_its_rule(approvals, blocker):
    assert write_blocker(context(step(approvals=approvals), rules={"pay": "rules-1"})) is blocker


@pytest.mark.parametrize(("seconds", "is_long"), [(86400, False), (86401, True)])
def test_only_a_wait_of_over_a_day_is_long(seconds, is_long):
    assert waits_long(context(windows={"pay": NOW + seconds})) is is_long
