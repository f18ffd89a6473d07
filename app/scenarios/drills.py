"""Drills: the steps that solve a scenario.

People read them, and the colleague and tests run them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from app.engine.commands import bulk, controls
from app.engine.commands.signals import send_signal
from app.engine.commands.submit import Command, submit, visible_run
from app.engine.errors import Invalid
from app.engine.statements import preview
from app.policy.access import Actor
from app.policy.actions.availability import may_take, run_actions, step_actions
from app.policy.model.enums import ActionName
from app.policy.rules.workflows.signals import SignalVerdict
from app.policy.statements.model import Layout
from app.scenarios import statement
from app.scenarios.stage import COLLEAGUE, OPENING, RUN, Stage
from app.storage.runtime import bulks, operations
from app.storage.runtime.operations import Operation
from app.wording.actions.table import WORDING


@dataclass(frozen=True)
class Act:
    hint: str
    action: ActionName
    run: str
    step: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Advance:
    hint: str
    seconds: float | None = None  # None advances to whatever is due next.


@dataclass(frozen=True)
class Resume:
    hint: str
    workflow: str


@dataclass(frozen=True)
class TryNow:
    hint: str
    adapter: str


@dataclass(frozen=True)
class Signal:
    """A signal for the scenario's run. Another system sends it, so the colleague stands in."""

    hint: str
    name: str


@dataclass(frozen=True)
class Reconcile:
    """Reconciling with the supplier's statement, which the toolbar then offers."""

    hint: str


Cue = Act | Advance | Resume | TryNow | Signal | Reconcile


def take(stage: Stage, actor: Actor, act: Act, revision: int | None = None) -> Operation:
    """Submit the action as the API would, by default against the current revision."""
    fields = dict(act.fields)
    with stage.engine.read_only() as uow:
        run = visible_run(uow, actor, act.run, act.step).run
        # Use a counter and not a random id, so that a scenario is the same every time.
        ids = (f"{actor.name}-{number}" for number in count(1))
        operation_id = next(each for each in ids if not operations.find(uow.conn, each))
    subject = run.steps[act.step] if act.step else run
    if act.action is ActionName.ATTACH_RECEIPT:
        fields |= {"input_digest": subject.input, "observed_at": stage.time}
    seen_revision = subject.revision if revision is None else revision
    return submit(
        stage.engine,
        actor,
        Command(operation_id, seen_revision, act.action, act.run, act.step, fields),
    )


def advance(stage: Stage, seconds: float | None) -> None:
    if seconds is None:
        seconds = max((stage.next_due() or stage.time) - stage.time, 0.0)
    stage.work(seconds)


def colleague_acts(stage: Stage, drill: Sequence[Cue]) -> str:
    """Take the drill's first cue that another operator can take, and describe what was done.

    If the drill only waits, the colleague stops the run instead.
    """
    only_waits = all(isinstance(cue, Advance) for cue in drill)
    for cue in [Act("", ActionName.STOP, RUN)] if only_waits else drill:
        if done := _follow(stage, cue):
            stage.work()
            return f"{COLLEAGUE.name} {done}."
    return f"{COLLEAGUE.name} found nothing to do."


def _follow(stage: Stage, cue: Cue) -> str | None:
    if isinstance(cue, Resume):
        with stage.engine.read_only() as uow:
            if cue.workflow not in uow.global_state.paused_workflows:
                return None
        controls.resume(stage.engine, "workflow", cue.workflow, COLLEAGUE.name)
        return f"resumed the workflow {cue.workflow}"
    if isinstance(cue, TryNow):
        with stage.engine.read_only() as uow:
            if uow.traffic.breaker(cue.adapter).outage is None:
                return None
        controls.request_trial(stage.engine, cue.adapter, COLLEAGUE.name)
        return f"asked for a trial of {cue.adapter}"
    if isinstance(cue, Signal):
        verdict = send_signal(stage.engine, COLLEAGUE, RUN, cue.name, f"{cue.name}-1", {})
        return f"sent the signal {cue.name} to run {RUN}" if verdict is SignalVerdict.NEW else None
    if isinstance(cue, Reconcile):
        return _reconcile(stage)
    if isinstance(cue, Advance) or not _is_available(stage, cue):
        return None
    try:
        take(stage, COLLEAGUE, cue)
    except Invalid:
        return None  # The visitor has left the drill's path, and its fields no longer fit.
    where = f"step {cue.step} of run {cue.run}" if cue.step else f"run {cue.run}"
    return f"{WORDING[cue.action].past}, on {where}"


def _reconcile(stage: Stage) -> str | None:
    with stage.engine.store.read() as conn:
        ids = (f"{COLLEAGUE.name}-statement-{number}" for number in count(1))
        bulk_id = next(each for each in ids if not bulks.find(conn, each))
    asked = preview.Request(
        bulk_id, statement.ADAPTER, statement.NAME, Layout(), OPENING, stage.time
    )
    preview.preview(stage.engine, COLLEAGUE, asked, statement.as_csv(stage).encode())
    with stage.engine.store.read() as conn:
        if not bulk.stored(conn, bulk_id)[0].matched:
            return None
    bulk.confirm(stage.engine, COLLEAGUE, bulk_id, None)
    return f"reconciled {statement.ADAPTER} with the supplier's statement"


def _is_available(stage: Stage, act: Act) -> bool:
    with stage.engine.read_only() as uow:
        journal = visible_run(uow, COLLEAGUE, act.run, act.step)
        run = journal.run
        offered = (
            step_actions(journal.context(act.step))
            if act.step
            else run_actions(run, uow.global_state)
        )
    return offered[act.action].available and may_take(COLLEAGUE, run, act.action)
