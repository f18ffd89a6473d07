"""Changes made while runs are open: definitions, settings, pauses and disabled initiators."""

from app.engine.commands import controls
from tests.simulation.destinations import ACCOUNTS
from tests.simulation.editions import EDITIONS, MISTAKEN, adapters_of, definitions_of, workflows_of
from tests.simulation.workers import SETTINGS

_VALUES = {
    "URL": (SETTINGS["URL"], "http://second.invalid", "http://second.invalid", None),
    "TOKEN": (*ACCOUNTS, *ACCOUNTS, None),
}


def publish(story, edition=None):
    edition = edition or story.chance.choice(
        (EDITIONS[0], *EDITIONS, story.chance.choice(MISTAKEN))
    )
    story.say("The definitions change", edition)
    controls.publish(story.engine, definitions_of(edition))
    story.truth.edition = edition


def change_setting(story):
    """Change a setting for every worker or, as in a rolling restart, for only one."""
    chance, workers = story.chance, story.workers.all
    name = chance.choice([*_VALUES])
    value = chance.choice(_VALUES[name])
    for worker in workers if chance.random() < 0.7 else [chance.choice(workers)]:
        story.say(f"{name} becomes {value} for {worker.worker_identity.name}")
        worker.worker_identity.environment.pop(name, None)
        worker.worker_identity.environment.update({name: value} if value else {})


def pause_or_resume(story):
    truth, chance = story.truth, story.chance
    if truth.paused:
        return resume(story)
    run = chance.choice([*truth.runs.values()])
    adapter = chance.choice([*adapters_of(run.shape)])
    kind, name = chance.choice((("workflow", run.workflow), ("adapter", adapter)))
    if name in workflows_of(truth.edition) or (
        name == adapter and name not in truth.edition.deleted
    ):
        pause(story, kind, name)
    return None


def pause(story, kind, name):
    story.say(f"The {kind} {name} is paused")
    controls.pause(story.engine, kind, name, "operator")
    story.truth.paused.add((kind, name))


def disable_or_enable(story):
    truth = story.truth
    name = min(truth.disabled, default=story.chance.choice([*truth.runs.values()]).initiator)
    truth.disabled ^= {name}
    story.say(f"{name} is {'disabled' if name in truth.disabled else 'enabled'}")
    controls.set_disabled(story.engine, name, name in truth.disabled)


def restore(story):
    """Undo the pauses, disabled accounts and settings that no action on a run can get past."""
    if story.truth.paused:
        resume(story)
    if story.truth.disabled:
        disable_or_enable(story)
    for worker in story.workers.all:
        worker.worker_identity.environment.update(SETTINGS)


def resume(story):
    kind, name = story.truth.paused.pop()
    story.say(f"The {kind} {name} is resumed")
    controls.resume(story.engine, kind, name)
