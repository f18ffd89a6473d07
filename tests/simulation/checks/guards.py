"""Checks that answers to guarded jobs agree with the ledger, and that their reports are kept."""

from types import SimpleNamespace

from app.policy.events import AttemptReported
from app.policy.model.attempt import Observation
from tests.simulation.editions import SERVICES
from tests.simulation.truth import require


def check_answer(story, told):
    name, verdict = f"{told['run']}/{told['step']}", told["verdict"]
    story.tally["verdict", verdict] += 1
    if story.truth.steps[name].mistakes:
        return
    effects = story.destinations.ledger[name]
    if verdict == "done":
        is_real = {*told["references"]} <= {effect.reference for effect in effects}
        require(told["references"] and is_real, "a job is told of real effects only", told)
    if verdict in ("rejected", "blocked"):
        is_absent = not any(effect.is_live(story.now) for effect in effects)
        require(is_absent, "no job is told of an absence that the ledger denies", told)


def learn(story, block, told):
    own, adapter = story.truth.steps[block.step], story.record.step(block.step).adapter
    block.is_recorded = True
    block.report = SimpleNamespace(
        attempt_result=SimpleNamespace(observation=Observation(told.outcome, story.now))
    )
    own.told.update(filter(None, [told.reference]))
    if told.retry_after:
        until = story.now + float(told.retry_after)
        own.wait_until = max(own.wait_until, until)
        if SERVICES[adapter].limits_adapter:
            story.truth.windows[adapter] = max(story.truth.windows[adapter], until)


def check_kept(story, block, told):
    kept = [
        event.data.observation.outcome
        for event in story.record.events[block.guard.run]
        if isinstance(event.data, AttemptReported) and event.data.attempt == block.attempt
    ]
    require(kept == [told.outcome], "every report is kept once", block)
