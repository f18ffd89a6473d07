"""The sentences of confirm, stop and mark_handled."""

from app.policy.model.context import GlobalState, context_of
from app.policy.model.run import Run
from app.wording import step_lists
from app.wording.actions.spec import (
    OPTIONAL_REASON,
    ActionWording,
)


def _confirming(run: Run, global_state: GlobalState) -> list[str]:
    return step_lists.confirming([context_of(run, s.name, global_state) for s in run.forward])


CONFIRM = ActionWording(
    label="Confirm this request",
    button="Confirm and start",
    other_labels=None,
    past="confirmed the run",
    will_on_step=None,
    will_on_run=_confirming,
    fields=OPTIONAL_REASON,
    review=(),
    bulk_headline=None,
)


def _stopping(run: Run, global_state: GlobalState) -> list[str]:
    return step_lists.stopping([context_of(run, s.name, global_state) for s in run.forward])


STOP = ActionWording(
    label="Stop remaining work",
    button="Stop remaining work",
    other_labels=None,
    past="stopped the remaining work",
    will_on_step=lambda ctx: _stopping(ctx.run, ctx.global_state),
    will_on_run=_stopping,
    fields=OPTIONAL_REASON,
    review=(),
    bulk_headline="{runs} can be stopped, found through {steps}. A stop cannot be reversed.",
)

MARK_HANDLED = ActionWording(
    label="Mark as handled",
    button="Mark as handled",
    other_labels=None,
    past="marked the run as handled",
    will_on_step=None,
    will_on_run=lambda *_: [
        "Says that the team has dealt with this run. It changes no step and proves no effect."
    ],
    fields=OPTIONAL_REASON,
    review=(),
    bulk_headline=None,
)
