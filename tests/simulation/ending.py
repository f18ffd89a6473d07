"""The last phase of a seed: nothing fails any more, so the engine goes idle and runs can close."""

from app.policy.model.enums import ActionName, RunState
from tests.simulation import changes
from tests.simulation.checks import pages, standing
from tests.simulation.destinations import ACCOUNTS
from tests.simulation.editions import LAG
from tests.simulation.truth import require

_MOST_TURNS_AT_ONE_TIME = 12
_MOST_TURNS = 14  # Queued work that never ends would be polled for ever.
_MOST_COMMANDS = 40
_WAYS_OUT = (ActionName.STOP, ActionName.ACCEPT_UNCERTAINTY, ActionName.WAIVE)


def play(story):
    story.say("All is calm")
    story.destinations.recover()
    story.workers.recover()
    story.jobs.recover()
    changes.restore(story)
    story.promises.clear()
    # Left to chance, a disputed receipt and a repaired duplicate take hundreds of seeds each.
    if story.mistakes:
        story.people.take(ActionName.ATTACH_RECEIPT)
    come_to_rest(story)
    if story.mistakes or story.chance.random() < 0.5:
        story.people.take(ActionName.RISK_DUPLICATE)
        story.stage.now += 2 * LAG
        story.workers.work()
        for _ in range(3):
            story.jobs.deliver()
            story.callbacks.send()
            story.people.follow_up()
        come_to_rest(story)
    if story.mistakes:
        story.people.retract_mistakes()
        come_to_rest(story)
    standing.check_rows(story)
    if story.chance.random() < 0.3:
        _close_runs(story)
        standing.check_rows(story)
    if story.chance.random() < 0.1:
        pages.render(story)
    stored = story.stage.database.serialize()
    require(not any(secret.encode() in stored for secret in ACCOUNTS), "no secret is stored")


def come_to_rest(story):
    """Let the engine work until nothing is due. Return whether it got that far."""
    turns = at_one_time = 0
    while turns < _MOST_TURNS:
        story.review()
        work_at, review_at = story.record.times()
        if work_at is None and review_at is None:
            return True
        due_at = min(at for at in (work_at, review_at) if at is not None)
        at_one_time = at_one_time + 1 if due_at <= story.now else 0
        require(at_one_time < _MOST_TURNS_AT_ONE_TIME, "no hot loop", (work_at, review_at))
        turns += due_at > story.now
        story.stage.now = max(story.now, due_at)
        if due_at == review_at and story.chance.random() < 0.2:
            story.review()
            standing.check_rows(story)  # Check right after a timer has changed something.
        if due_at == work_at:
            began_at = story.now
            story.workers.work()
            at_one_time *= story.now == began_at
    story.review()
    return False


def _close_runs(story):
    """Check that an admin can close every run, whatever has happened to it."""
    for _ in range(_MOST_COMMANDS):
        runs = story.record.runs.values()
        if all(run.state in (RunState.CLOSED, RunState.EXPIRED) for run in runs):
            return
        ways = [way for way in story.people.offers() if way[2].available]
        ways = [way for way in ways if way[2].name in _WAYS_OUT]
        require(ways, "every run can be closed")
        story.people.submit(story.people.choose(*story.chance.choice(ways)))
    require(False, "every run can be closed", "The commands go round in circles.")
