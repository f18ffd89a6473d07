"""Which reference other steps get, what is reported as in doubt, and what a quarantine covers."""

from types import SimpleNamespace

import pytest

from app.policy.model.enums import Direction, Kind
from app.policy.model.run import Run
from app.policy.model.step import Doubt, Evidence, Step
from app.policy.rules import references
from app.policy.rules.doubt import is_reported_in_doubt
from app.policy.rules.quarantine import quarantined_steps

DOUBT = Evidence(doubts=(Doubt(1, (1,), 0.0, "key", "binding", "account"),))
PAID_TWICE = Step("pay", "pay", evidence=Evidence(references=("a", "b"), result="of-a"))


def run_of(*steps):
    return Run("r", "w", "v", "input", "shop", False, 0.0, {step.name: step for step in steps})


def withdrawal(target, **more):
    return Step("pay.withdraw-1", "refund", Direction.WITHDRAWAL, "pay", target, **more)


@pytest.mark.parametrize(
    ("withdrawn", "reference", "result"), [("", "a", "of-a"), ("b", "a", "of-a"), ("a", "b", None)]
)
def test_later_steps_get_the_kept_reference_and_only_its_result(withdrawn, reference, result):
    run = run_of(PAID_TWICE, *map(withdrawal, withdrawn))
    assert references.reference_for_other_steps(run, PAID_TWICE) == reference
    assert references.result_for(PAID_TWICE, reference) == result


@pytest.mark.parametrize(("target", "result"), [("a", "of-a"), ("b", None)])
def test_withdrawal_of_a_duplicate_does_not_get_the_first_result(target, result):
    step = withdrawal(target)
    assert references.compensated_effect(run_of(PAID_TWICE, step), step) == (target, result)


@pytest.mark.parametrize(
    ("fields", "to_initiator", "to_job"),
    [
        ({}, False, False),
        ({"evidence": DOUBT}, True, True),
        ({"in_flight": SimpleNamespace(kind=Kind.WRITE)}, False, True),
        ({"in_flight": SimpleNamespace(kind=Kind.POLL)}, False, False),
    ],
)
def test_write_in_flight_is_in_doubt_only_for_a_job(fields, to_initiator, to_job):
    run = run_of(Step("pay", "pay", **fields))
    assert is_reported_in_doubt(run) is to_initiator
    assert is_reported_in_doubt(run, guarded_step="pay") is to_job


def test_withdrawal_in_doubt_is_reported_only_to_its_job():
    step = withdrawal("b", evidence=DOUBT)
    run = run_of(PAID_TWICE, step)
    assert not is_reported_in_doubt(run)
    assert is_reported_in_doubt(run, guarded_step=step.name)


def test_quarantine_covers_an_ended_step_only_if_its_report_is_waiting():
    endings = {"hold": "verified_success", "pay": "verified_absence", "deliver": None}
    assert quarantined_steps(endings, None) == ["deliver"]
    assert quarantined_steps(endings, "pay") == ["pay", "deliver"]
