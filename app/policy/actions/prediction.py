"""Plays an action's events in memory, to find what follows from them before anyone confirms."""

from collections.abc import Iterable

from app.policy.events import CompensationCreated, Entry, Event
from app.policy.model.context import GlobalState, context_of
from app.policy.model.run import Run
from app.policy.reducer.apply import apply
from app.policy.rules import transitions


def with_events(run: Run, entries: Iterable[Entry], global_state: GlobalState) -> Run:
    now = global_state.now
    for name, data in entries:
        run = apply(run, Event(0, name, data, "", None, now, now))
    return run


def undone_at_once(
    run: Run, entries: Iterable[Entry], global_state: GlobalState
) -> list[CompensationCreated]:
    """Return the releases, or else the first withdrawal, that these events would make due.

    No template is evaluated here, so a step whose condition is undecided counts as still to come.
    """
    if not (global_state.plan(run.version).has_releases or run.rolls_back):
        return []
    run = with_events(run, entries, global_state)
    for planned in [*run.planned_steps]:
        for step in (*run.items(planned), planned):
            while not run.steps[step.name].ending and (
                data := transitions.next_step_event(context_of(run, step.name, global_state))
            ):
                run = with_events(run, [(step.name, data)], global_state)
    due = transitions.due_after_steps(run, run.steps, global_state)
    return [data for _, data in due if isinstance(data, CompensationCreated)]
