"""Checks rule 6: whatever a worker observed is kept, however late its report comes."""

from app.policy.events import AttemptReported, AttemptStarted
from app.policy.model.enums import ErrorCode, Kind, Outcome
from tests.simulation.editions import SERVICES
from tests.simulation.truth import require


def learn(story, flight):
    """Record the waits and references in a stored report, which the engine must respect."""
    own, seen = story.truth.steps[flight.step], flight.report.attempt_result.observation
    flight.is_recorded = True
    adapter = flight.claim.call.adapter.contract.adapter
    if flight.exchanged and flight.exchanged.wait:
        until = seen.ended_at + flight.exchanged.wait
        own.wait_until = max(own.wait_until, until)
        if SERVICES[adapter].limits_adapter:
            story.truth.windows[adapter] = max(story.truth.windows[adapter], until)
    if SERVICES[adapter].mode == "write":
        own.told.update(seen.references if flight.attempt.kind is not Kind.POLL else ())
        if (flight.attempt.kind, seen.outcome) == (Kind.POLL, Outcome.SUCCEEDED):
            own.told_done.add(flight.attempt.reference)


def check_kept(story, flight):
    attempt, seen = flight.attempt, flight.report.attempt_result.observation
    require(seen.code is not ErrorCode.EXECUTION_FAILED, "our own code does not raise", seen.trace)
    events = story.record.events[flight.step.partition("/")[0]]
    kept = [
        event
        for event in events[flight.claim.lease.event :]
        if isinstance(event.data, AttemptReported) and event.data.attempt == attempt
    ]
    require([event.data.observation for event in kept] == [seen], "every report is kept", flight)
    times = (kept[0].happened_at, kept[0].learned_at)
    require(times == (seen.ended_at, story.now), "a report has both of its times", flight)
    is_late = story.now >= flight.claim.lease.lease_until
    require(kept[0].data.late == is_late, "a report after its lease is marked late", flight)
    if is_late:
        story.tally["late report", f"{attempt.kind} {seen.outcome}"] += 1
    step = story.record.step(flight.step)
    # A retry since then may have been given the same reference again.
    is_last = not any(
        isinstance(event.data, AttemptStarted) and event.data.attempt.kind is Kind.WRITE
        for event in events[flight.claim.lease.event :]
    )
    if (attempt.kind, seen.outcome) == (Kind.POLL, Outcome.REJECTED) and is_last:
        require(attempt.reference not in step.evidence.references, "a refusal is heeded", flight)
