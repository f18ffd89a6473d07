"""Checks rules 2, 3, 5, 6 and 12: no state or ending contradicts the ledger."""

from app.policy.model.enums import Direction, Ending, RunState, State
from tests.simulation.truth import require, service_of

_NO_EFFECT = {
    *(State.PENDING, State.READY, State.REJECTED, State.RETRYABLE, State.RATE_LIMITED),
    *(State.POLICY_BLOCKED, Ending.VERIFIED_ABSENCE, Ending.SKIPPED, Ending.NOT_NEEDED),
}
_ONE_EFFECT = {Ending.VERIFIED_SUCCESS, Ending.IDEMPOTENT_RETRY, Ending.MANUAL_RECEIPT}


def check_run(story, run):
    for step in run.steps.values():
        name = f"{run.id}/{step.name}"
        family = _family(story, run, step)
        if service_of(step).mode == "write":
            _check_heeded(name, step, family[0])
            if not any(truth.mistakes > truth.retracted for truth in family):
                _check_against_ledger(story, run, step)
        elif service_of(step).mode == "read":
            _check_output(story, run, step)
    if run.state in (RunState.CLOSED, RunState.EXPIRED):
        _check_closed(story, run)


def _family(story, run, step):
    return [story.truth.steps[f"{run.id}/{each.name}"] for each in (step, *run.compensations(step))]


def check_grounds(story, run, step):
    """Check that an ending, however brief, is backed by the action or the sends that it implies."""
    name, family = f"{run.id}/{step.name}", _family(story, run, step)
    grounds = {
        Ending.WAIVED: any(truth.waived for truth in family),
        Ending.ACCEPTED_UNCERTAINTY: any(truth.accepted_doubt or truth.risks for truth in family),
        Ending.MANUAL_RECEIPT: family[0].receipts,
        Ending.IDEMPOTENT_RETRY: step.writes.count > 1,
        Ending.SKIPPED: not family[0].sends,
    }
    require(grounds.get(step.ending, True), "an ending has its grounds", (name, step.ending))
    require((step.state is State.RESOLVED) == bool(step.ending), "resolved means ended", name)


def _check_heeded(name, step, own):
    """Check that what the destination reported is kept, whatever a person has said."""
    evidence = step.evidence
    require(own.told <= {*evidence.references, *evidence.refused}, "no reference is dropped", name)
    done = {*evidence.references} - {*evidence.queued}
    require(own.told_done - {*own.reversed} <= done, "no business result is dropped", name)
    require(not {*own.reversed} & {*evidence.references}, "a reversed effect stays gone", name)


def _check_output(story, run, step):
    outputs = {f"output-{step.input and story.record.payload(run.id, step.input)['amount']}"}
    is_own = {*step.evidence.references} <= {*outputs, "by-hand"}
    require(is_own, "an output belongs to the current input", f"{run.id}/{step.name}")


def _check_against_ledger(story, run, step):
    name, now, evidence = f"{run.id}/{step.name}", story.now, step.evidence
    claim, effects = step.ending or step.state, story.destinations.ledger[name]
    detail = (name, claim, evidence.references, effects)
    live = {effect.reference for effect in effects if effect.is_live(now)}
    done = {effect.reference for effect in effects if effect.is_done(now)}
    known = {*evidence.references}
    require(known <= {each.reference for each in effects}, "every reference is real", detail)
    require(known - {*evidence.queued} <= done, "queued is not done", detail)
    if step.in_flight and step.in_flight.kind == "write" and not step.in_flight.repeats:
        return
    if claim is State.REJECTED and story.truth.steps[name].reversed:
        live -= _undone(story, run, step, Direction.WITHDRAWAL)  # A duplicate was withdrawn.
    if claim in _NO_EFFECT:
        require(not live, "no claim of absence that the ledger denies", detail)
    if claim not in (State.UNKNOWN, Ending.ACCEPTED_UNCERTAINTY) and not evidence.in_doubt:
        require(live <= known, "no effect goes unnoticed", detail)
    withdrawn = _undone(story, run, step, Direction.WITHDRAWAL)
    if claim in _ONE_EFFECT:
        is_one = len(live) == 1 and live == done and not live & withdrawn
        require(is_one, "no claim of success that the ledger denies", detail)
    if claim is Ending.COUNTERACTED:
        require(known and live <= withdrawn, "a withdrawal that is claimed has happened", detail)
    if claim is Ending.DUPLICATE_REPAIRED:
        left = live - withdrawn - _undone(story, run, step, Direction.RELEASE)
        require(len(known) > 1 and len(left) <= 1, "a repair leaves one effect", detail)


def _undone(story, run, step, direction):
    return {
        effect.target
        for compensation in run.compensations(step)
        for effect in story.destinations.ledger[f"{run.id}/{compensation.name}"]
        if compensation.direction is direction and effect.is_done(story.now)
    }


def _check_closed(story, run):
    truths = {name: story.truth.steps[f"{run.id}/{name}"] for name in run.steps}
    require(
        all(step.ending for step in run.steps.values()), "a closed run has no open step", run.id
    )
    is_short = any(
        not (step.evidence.references or truths[step.name].proceed)
        for step in run.forward
        if step.ending is not Ending.NOT_NEEDED
    )
    for step in run.forward:
        planned = story.truth.runs[run.id].written(step.name)
        left = {*step.evidence.references} - {
            compensation.target for compensation in run.compensations(step)
        }
        require(not (left and "release" in planned), "a closed run holds nothing", step.name)
        is_owed = is_short and "withdraw" in planned and left - truths[step.name].excused
        require(not is_owed, "a run that stops short decides on its effects", step.name)
        for compensation in run.compensations(step):
            truth = truths[compensation.name]
            is_met = (
                compensation.evidence.references or truth.waived or compensation.evidence.in_doubt
            )
            require(is_met, "a withdrawal has a receipt or a waiver", compensation.name)
