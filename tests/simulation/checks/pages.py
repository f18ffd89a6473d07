"""Checks that every sampled state can be described, to an admin and to the run's initiator."""

from app.api.projections import operations as operation_views
from app.api.projections.runs import run_view
from app.api.projections.steps import detail
from app.policy.access import Actor
from app.policy.model.enums import Role

_ADMIN = Actor("admin", Role.ADMIN)


def render(story):
    run_id = story.chance.choice([*story.record.numbers])
    with story.engine.read_only() as uow:
        journal = uow.journal(story.record.numbers[run_id])
        run_view(journal, _ADMIN)
        run_view(journal, Actor(journal.run.initiator, Role.INITIATOR))
        for name in journal.run.steps:
            story.tally["page", detail(journal, name, _ADMIN)["state"]] += 1
        for choice, operation in story.people.submitted[-3:]:
            if operation.run == run_id and operation.refusal:
                operation_views.why_refused(journal, operation, choice.actor)
            elif operation.run == run_id:
                operation_views.current_view(journal, operation, choice.actor)
