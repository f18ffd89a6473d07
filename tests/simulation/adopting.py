"""Definitions with a mistake, their correction, and the admin who has stuck steps adopt it."""

from app.policy.events import Adopted, AttemptReported, InputCorrected, ReplyReread
from app.policy.model.enums import ActionName, Outcome
from tests.simulation import changes
from tests.simulation.destinations import WRITE_FATES
from tests.simulation.editions import EDITIONS, MISTAKEN, workflows_of
from tests.simulation.truth import require

REQUIRED = ["later lookup found", "reread succeeded", "reread rejected", "binding", "input"]
_PRONE = ("queryable", "finder", "both", "queued", "calling-both")
# What must become of a write for each mistake to show.
_FATES = {
    **dict.fromkeys(("reference", "input"), "done"),
    **dict.fromkeys(("lookup URL", "no lookup"), "reply_lost"),
    "rejected": "rejected",
}


def maybe_begin_with_a_mistake(story):
    """In some seeds, run into a mistake first. Left to chance, that takes hundreds of seeds."""
    chance = story.chance
    if chance.random() >= 0.25:
        return
    edition = chance.choice(MISTAKEN)
    changes.publish(story, edition)
    first_steps = {name: shape["steps"]["s0"] for name, shape in workflows_of(edition).items()}
    story._start(chance.choice([n for n, step in first_steps.items() if step["adapter"] in _PRONE]))
    destinations = story.destinations
    usual, fate = destinations.fates, _FATES[edition.mistake]
    destinations.fates = [int(each == fate) for each in WRITE_FATES]
    story.workers.work()
    destinations.fates = usual
    if chance.random() < 0.8:
        correct(story)


def correct(story):
    """Correct the definitions once a step is stuck, and usually adopt them for every such step."""
    steps = [step for run in story.record.runs.values() for step in run.steps.values()]
    if not story.truth.edition.mistake or not any(s.writes.outcome and not s.ending for s in steps):
        return
    changes.publish(story, EDITIONS[0])
    story.promises.clear()
    story.review()
    for run, name, action in story.people.offers() if story.chance.random() < 0.7 else ():
        if action.name is ActionName.ADOPT and action.available:
            story.people.submit(story.people.choose(run, name, action))


def check_event(story, run, step, data):
    """Check an event against what the destination really did. `step` is as it was before."""
    name = f"{run.id}/{step.name}"
    own, tally = story.truth.steps[name], story.tally
    match data:
        case ReplyReread(attempt, seen):
            exchanged = own.flights[attempt.lease].exchanged
            require(exchanged or seen.outcome is Outcome.UNCLEAR, "no reply proves nothing", name)
            effect = exchanged and exchanged.effect
            is_refusal = seen.outcome not in (Outcome.SUCCEEDED, Outcome.UNCLEAR)
            require(not (is_refusal and effect), "a reply that is read again hides no effect", name)
            _check_references(story, name, seen.references)
            own.told.update(seen.references)
            tally["adoption", f"reread {seen.outcome}"] += 1
        case AttemptReported(attempt, seen) if attempt.later_lookup and seen.references:
            _check_references(story, name, seen.references)
            tally["adoption", "later lookup found"] += 1
        case Adopted(binding=binding) if binding:
            tally["adoption", "binding"] += 1
        case InputCorrected(adopted=True):
            is_free = not (step.evidence.doubts or step.evidence.references)
            require(is_free, "only a step with no effect and no doubt adopts an input", name)
            tally["adoption", "input"] += 1


def _check_references(story, name, references):
    made = {effect.reference for effect in story.destinations.ledger[name]}
    require({*references} <= made, "newer definitions find only the step's own effects", name)
