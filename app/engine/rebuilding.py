"""What a run's rows must hold, from its events alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from app.policy import facts, fold, trail
from app.policy.case import World
from app.policy.facts import Event, Fact
from app.policy.run import Run
from app.policy.trail import Trail


@dataclass
class Rebuilt:
    run: Run
    trails: dict[str, Trail]
    changed_at: dict[str, float]
    references: set[tuple[str, str]] = field(default_factory=set)  # Each step's, even former ones.
    payloads: set[str] = field(default_factory=set)


def rebuild(run_id: str, events: Sequence[Event], world: World) -> Rebuilt:
    first = events[0]
    if not isinstance(first.fact, facts.Started):
        raise ValueError("the first event does not start a run")
    run = fold.start(run_id, first, world.plan(first.fact.version))
    trails = dict.fromkeys(run.steps, trail.begin(run))
    made = Rebuilt(run, trails, dict.fromkeys(run.steps, first.learned_at), payloads={run.input})
    for event in events[1:]:
        _add(made, event, world)
    return made


def _add(made: Rebuilt, event: Event, world: World) -> None:
    before, name = made.run, event.step
    made.run = fold.apply(before, event)
    if isinstance(event.fact, facts.Purged):
        made.payloads.clear()
    made.payloads.update(filter(None, _digests_in(event.fact)))
    if name is None:
        return
    so_far = made.trails.get(name) or trail.begin(before)
    made.trails[name] = trail.after(so_far, event, before, world)
    step, old = made.run.steps[name], before.steps.get(name)
    if old is None or step.revision != old.revision:
        made.changed_at[name] = event.learned_at
    made.references.update((name, reference) for reference in step.evidence.references)


def _digests_in(fact: Fact) -> Iterator[str | None]:
    match fact:
        case facts.InputBuilt() | facts.Revised() | facts.Corrected() | facts.InputCorrected():
            yield fact.input
        case facts.Rechecked():
            yield fact.input
        case facts.Began(attempt):
            yield attempt.request
        case facts.Observed(_, seen) | facts.Crashed(_, seen) if seen:
            yield from (seen.result, seen.artifact)
        case facts.CalledBack() | facts.Vouched():
            yield fact.result
