"""Checks rules 1, 4 and 7 to 11: whether a write may begin, and whether it may be sent."""

import json

from app.policy.events import AttemptStarted
from app.policy.model.enums import Ending, Kind, Mode
from tests.simulation.checks import doubts
from tests.simulation.editions import SERVICES
from tests.simulation.truth import is_undoing, require, service_of


def check_began(story, run, step):
    name = f"{run.id}/{step.name}"
    wait_until = max(story.truth.steps[name].wait_until, story.truth.windows[step.adapter])
    require(story.now >= wait_until, "no call before a named time", name)


def check_write_began(story, run, step, attempt):
    name = f"{run.id}/{step.name}"
    truth, own, of_run = story.truth, story.truth.steps[name], story.truth.runs[run.id]
    given = story.record.payload(run.id, step.input)
    is_theirs = SERVICES[step.adapter].external
    require(is_theirs == bool(attempt.guard), "an external write is a job's, and no other", name)
    require(not own.stopped, "no write after a refusal to proceed", name)
    require(not own.held, "no write after a receipt until a person asks", name)
    is_risk = step.evidence.in_doubt and not attempt.repeats
    require(is_risk or attempt.key not in own.reversed.values(), "no reversed key is retried", name)
    undone = truth.steps[f"{run.id}/{step.parent}"].reversed if step.parent else ()
    require(step.target not in undone, "no reversed effect is undone", name)
    paused = truth.paused & {("adapter", step.adapter), ("workflow", of_run.workflow)}
    require(not paused, "no write during a pause", name)
    require(step.adapter not in truth.edition.deleted, "no write by a deleted adapter", name)
    require(_is_allowed(truth.edition, given["amount"], own), "no write against policy", name)
    if step.evidence.in_doubt and not attempt.repeats:
        own.risks_taken += 1
        require(own.risks_taken <= own.risks, "one risk covers one send", name)
    if step.parent is not None:
        made_with = story.record.payload(run.id, own.undoes_input)
        is_same = given["amount"] == made_with["amount"]
        require(is_same, "an undoing uses its effect's input", name)
        return
    is_current = given["amount"] == of_run.amount
    require(is_current or step.evidence.doubts, "a new write takes in every correction", name)
    require(of_run.confirmed, "no write before a confirmation", name)
    require(not of_run.stopped, "no write after a stop", name)
    require(story.now < (of_run.deadline or float("inf")), "no write after the deadline", name)
    require(of_run.initiator not in truth.disabled, "no write for a disabled initiator", name)
    for earlier in of_run.ancestors(step.name):
        require(stands(story, run, earlier), "no write before what it needs", (name, earlier))
    if not step.writes.count and step.input_version == 1 and "after" in given:
        links = [
            compensation
            for compensation in run.steps.values()
            if compensation.target == given["after"]
        ]
        is_gone = any(
            compensation.evidence.references and not compensation.evidence.queued
            for compensation in links
        )
        require(not is_gone, "no first write names a withdrawn effect", name)


def check_send(story, flight):
    attempt, lease, request = flight.attempt, flight.claim.lease, flight.request
    run_id = flight.step.partition("/")[0]
    require(flight.point == 0, "one attempt is one request", flight)
    began = story.record.events[run_id][lease.event - 1].data
    is_committed = isinstance(began, AttemptStarted) and began.attempt == attempt
    kept = story.record.payload(run_id, attempt.request)
    if attempt.guard:
        is_same = kept and json.loads(kept["body"]) == json.loads(request.body)["input"]
    else:
        is_same = kept and (kept["url"], kept["body"]) == (request.url, request.body)
        require(story.now < lease.lease_until, "no send without a lease", flight)
    require(is_committed and is_same, "identity is committed before the send", flight)
    if attempt.kind is not Kind.WRITE:
        return
    require(request.headers["Key"] == attempt.key, "identity is committed before the send", flight)
    deadline = story.truth.runs[run_id].deadline
    is_overdue = deadline and story.now >= deadline and not is_undoing(flight.step)
    require(not is_overdue, "no write after the deadline", flight)
    if attempt.repeats:
        doubts.check_repeat(story, flight)
    if flight.exchanged.effect:
        own = story.truth.steps[flight.step]
        live = [each for each in story.destinations.ledger[flight.step] if each.is_live(story.now)]
        require(len(live) <= 1 + own.risks + own.mistakes, "no duplicate by accident", live)


def check_renewal(story, lease):
    require(story.now < lease.lease_until, "a lease that ran out is not renewed", lease)


def _is_allowed(edition, amount, own):
    if edition.broken_rule or (edition.denied_above and amount > edition.denied_above):
        return False
    if edition.approval_above and amount > edition.approval_above:
        return (amount, edition.approval_above) in own.approvals
    return True


def stands(story, run, name):
    """Tell whether its effect is not being undone, or a person let later steps go on."""
    step, links = run.steps[name], run.compensations(run.steps[name])
    truths = [story.truth.steps[f"{run.id}/{each.name}"] for each in (step, *links)]
    if any(truth.proceed or truth.mistakes for truth in truths):
        return True
    if step.ending is Ending.NOT_NEEDED:
        return True
    if items := run.items(step):
        return all(stands(story, run, item.name) for item in items)
    if service_of(step).mode != Mode.WRITE:
        return bool(step.evidence.references)
    targets = {compensation.target for compensation in links}
    effects = story.destinations.ledger[f"{run.id}/{name}"]
    return any(each.is_done(story.now) and each.reference not in targets for each in effects)
