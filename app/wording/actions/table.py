"""Finds an action's sentences. Importing this fails if an action lacks some."""

from app.policy.actions.availability import Action
from app.policy.actions.spec import ActionSpec, BulkScope, FieldKind
from app.policy.actions.table import SPECS
from app.policy.model.context import GlobalState, StepContext
from app.policy.model.enums import ActionName, Friction
from app.policy.model.run import Run
from app.wording.actions.compensation import WITHDRAW
from app.wording.actions.receipts import ATTACH_RECEIPT, RETRACT
from app.wording.actions.recovery import ADOPT, APPROVE, CHECK, RETRY, REVISE, WAIT
from app.wording.actions.risk import ACCEPT_UNCERTAINTY, RISK_DUPLICATE, WAIVE
from app.wording.actions.run import CONFIRM, MARK_HANDLED, STOP
from app.wording.actions.spec import (
    ActionWording,
    Labels,
)
from app.wording.phrases import series
from app.wording.placeholders import fill


def labels(ctx: StepContext, action: Action) -> Labels:
    wording = WORDING[action.name]
    other = wording.other_labels(ctx, action) if wording.other_labels else None
    return other or (fill(wording.label, ctx), wording.button)


def will(ctx: StepContext, name: ActionName) -> list[str]:
    describe = WORDING[name].will_on_step
    assert describe is not None
    return describe(ctx)


def run_will(run: Run, global_state: GlobalState, name: ActionName) -> list[str]:
    describe = WORDING[name].will_on_run
    assert describe is not None
    return describe(run, global_state)


def who_may_take(name: ActionName, role: str) -> str:
    who = "the run's initiator" if SPECS[name].initiator_only else f"the role {role}"
    return f"It is for {who}."


WORDING = {
    ActionName.CHECK: CHECK,
    ActionName.RETRY: RETRY,
    ActionName.WAIT: WAIT,
    ActionName.REVISE: REVISE,
    ActionName.APPROVE: APPROVE,
    ActionName.ADOPT: ADOPT,
    ActionName.ATTACH_RECEIPT: ATTACH_RECEIPT,
    ActionName.RETRACT: RETRACT,
    ActionName.WITHDRAW: WITHDRAW,
    ActionName.RISK_DUPLICATE: RISK_DUPLICATE,
    ActionName.ACCEPT_UNCERTAINTY: ACCEPT_UNCERTAINTY,
    ActionName.WAIVE: WAIVE,
    ActionName.CONFIRM: CONFIRM,
    ActionName.STOP: STOP,
    ActionName.MARK_HANDLED: MARK_HANDLED,
}


def check_wording(spec: ActionSpec, wording: ActionWording | None) -> None:
    """Raise unless the wording has exactly the sentences that the spec calls for."""
    if wording is None:
        raise TypeError(f"Action {spec.name} has no entry in WORDING.")
    with_options = (each for each in spec.fields if each.kind in (FieldKind.CHOICE, FieldKind.FLAG))
    fits = {
        "will_on_step": bool(wording.will_on_step) == bool(spec.on_step),
        "will_on_run": bool(wording.will_on_run) == bool(spec.on_run),
        "fields": {*wording.fields} == {each.name for each in spec.fields}
        and all(wording.fields[each.name].options for each in with_options),
        "review": bool(wording.review) == (spec.friction is Friction.REVIEW),
        "bulk_headline": bool(wording.bulk_headline) == (spec.bulk is not BulkScope.NOT_ALLOWED),
    }
    if wrong := [name for name, fit in fits.items() if not fit]:
        raise TypeError(f"The wording of {spec.name} does not fit its spec in {series(wrong)}.")


for _spec in SPECS.values():
    check_wording(_spec, WORDING.get(_spec.name))
