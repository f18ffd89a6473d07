"""When later steps go on, and what a run must undo: rules 11 and 12 of docs/start/concepts.md."""

from app.policy.model.enums import Ending, ErrorCode, Outcome, RunState
from app.policy.model.step import OperatorDecisions
from app.policy.rules.compensation import owed_decisions, unreleased_references
from app.policy.rules.dependencies import forward_work_ended, is_fulfilled, waiting_for
from tests.unit.policy.builders import (
    UNDO,
    context,
    in_doubt,
    release,
    step,
    succeeded,
    table,
    tried,
    withdrawal,
)

PROCEED = {"decisions": OperatorDecisions(proceed=True)}
HOLD = succeeded("hold")
SKIPPED = step("ship", ending=Ending.SKIPPED)


@table(
    ("earlier", "goes_on"),
    {
        "verified_success": ([HOLD], True),
        "idempotent_retry": ([succeeded("hold", ending=Ending.IDEMPOTENT_RETRY)], True),
        "manual_receipt": ([succeeded("hold", ending=Ending.MANUAL_RECEIPT)], True),
        "duplicate_repaired": (
            [
                succeeded("hold", references=("ref-1", "ref-2"), ending=Ending.DUPLICATE_REPAIRED),
                withdrawal(succeeded, "hold"),
            ],
            True,
        ),
        "accepted_uncertainty": ([in_doubt("hold", ending=Ending.ACCEPTED_UNCERTAINTY)], False),
        "accepted_uncertainty, and the admin said so": (
            [in_doubt("hold", ending=Ending.ACCEPTED_UNCERTAINTY, **PROCEED)],
            True,
        ),
        "accepted_uncertainty, and the attempt succeeded": (
            [in_doubt("hold", references=("ref-1",), ending=Ending.ACCEPTED_UNCERTAINTY)],
            True,
        ),
        "waived": ([step("hold", ending=Ending.WAIVED)], False),
        "waived, and the admin said so": ([step("hold", ending=Ending.WAIVED, **PROCEED)], True),
        "counteracted": (
            [succeeded("hold", ending=Ending.COUNTERACTED), withdrawal(succeeded, "hold")],
            False,
        ),
        "verified_absence": (
            [tried(Outcome.NOT_SENT, "hold", ending=Ending.VERIFIED_ABSENCE)],
            False,
        ),
        "skipped": ([step("hold", ending=Ending.SKIPPED)], False),
        "unknown": ([in_doubt("hold")], False),
        "accepted": ([succeeded("hold", queued=("ref-1",))], False),
        "about to be withdrawn": ([HOLD, withdrawal(step, "hold")], False),
    },
)
def test_later_steps_go_on_after(earlier, goes_on):
    first, *compensations = earlier
    assert waiting_for(context(first, step(), *compensations)) == (None if goes_on else first)


def test_step_also_waits_for_what_it_needs_indirectly():
    assert waiting_for(context(in_doubt("first"), HOLD, step())).name == "first"


@table(
    ("last", "has_ended"),
    {
        "succeeded": (succeeded("ship"), True),
        "skipped": (SKIPPED, True),
        "not sent yet": (step("ship"), False),
        "rejected, and may be revised": (tried(Outcome.REJECTED, "ship"), False),
        "in doubt": (in_doubt("ship"), False),
        "perhaps a second effect": (in_doubt("ship", references=("ref-1",)), False),
        "queued": (succeeded("ship", queued=("ref-1",)), False),
    },
)
def test_forward_work_ends_only_with_no_doubt_open(last, has_ended):
    assert forward_work_ended(context(succeeded(), last).run) is has_ended


@table(
    ("steps", "plan", "owed"),
    {
        "stopped short": ([succeeded(), SKIPPED], {"withdraw": UNDO}, ["ref-1"]),
        "cannot be withdrawn": ([succeeded(), SKIPPED], {}, []),
        "finished": ([succeeded(), succeeded("ship")], {"withdraw": UNDO}, []),
        "still in doubt": ([succeeded(), in_doubt("ship")], {"withdraw": UNDO}, []),
        "withdrawn": ([succeeded(), SKIPPED, withdrawal(succeeded)], {"withdraw": UNDO}, []),
        "waived": (
            [succeeded(decisions=OperatorDecisions(excused=("ref-1",))), SKIPPED],
            {"withdraw": UNDO},
            [],
        ),
    },
)
def test_run_that_stopped_short_must_withdraw_or_waive_each_effect(steps, plan, owed):
    assert owed_decisions(context(*steps, plan=plan)) == owed


@table(
    ("steps", "unreleased"),
    {
        "nothing is held": ([step()], []),
        "held": ([succeeded()], ["ref-1"]),
        "release in doubt": ([succeeded(), release(in_doubt)], ["ref-1"]),
        "released": ([succeeded(), release(succeeded)], []),
        "one of two released": (
            [succeeded(references=("ref-1", "ref-2")), release(succeeded)],
            ["ref-2"],
        ),
    },
)
def test_hold_stays_until_its_release_has_a_receipt(steps, unreleased):
    assert unreleased_references(context(*steps, plan={"release": UNDO})) == unreleased


@table(
    ("steps", "expected"),
    {
        "every effect exists": ([HOLD, succeeded(), release(succeeded, "hold")], True),
        "stopped short": ([succeeded(), SKIPPED], False),
        "waived": ([step(ending=Ending.WAIVED, **PROCEED)], False),
        "withdrawn": ([succeeded(), withdrawal(succeeded)], False),
        "perhaps withdrawn": (
            [succeeded(), withdrawal(in_doubt, ending=Ending.ACCEPTED_UNCERTAINTY)],
            False,
        ),
        "a mail missed some recipients": ([succeeded(error=ErrorCode.PARTLY_REFUSED)], False),
    },
)
def test_closed_run_is_fulfilled_only_if_every_effect_exists_whole(steps, expected):
    assert is_fulfilled(context(*steps, run={"state": RunState.CLOSED}).run) is expected
