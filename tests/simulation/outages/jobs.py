"""A job queue that delivers each job again when its guard says to, or after the job has died."""

from functools import partial

from app.adapters.external.report import JobReport
from app.engine.inbound import external_jobs
from app.policy.access import Actor
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Outcome, Role
from tests.simulation.checks import sends
from tests.simulation.jobs import Jobs, reading
from tests.simulation.workers import SETTINGS

_JOBS = Actor("jobs", Role.OPERATOR)
_REDELIVERED_AFTER = 20.0


class JobQueue(Jobs):
    def __init__(self, story):
        super().__init__(story)
        self.deaths = story.chance.choice((0, 0.1, 0.6))
        self._given_up = []

    def enqueue(self, run_id, name, after=0.0):
        self.story.at(self.story.now + after, partial(self._deliver, run_id, name))

    def enqueue_again(self):
        """Deliver the jobs that were turned away, as their owner would once a pause is over."""
        while self._given_up:
            self.enqueue(*self._given_up.pop())

    def _deliver(self, run_id, name):
        story = self.story
        self._count += 1
        guard = external_jobs.Guard(f"guard-{self._count}", run_id, _JOBS, SETTINGS)
        told = self._ask(guard, name)
        if told["verdict"] == "wait":
            story.watch.job_waits(f"{run_id}/{name}", told["wait"])
            self.enqueue(run_id, name, max(told["wait"], 0.01))
        elif told["verdict"] == "send":
            self._send(self._block(guard, told), name)
        else:
            self._given_up.append((run_id, name))

    def _send(self, block, name):
        story = self.story
        story.watch.began(story.record.step(block.step).adapter, block.claim.lease)
        if story.destinations.refuses(block.request):
            self._end(block, name, JobReport(Outcome.NOT_SENT))
            return
        block.exchanged = story.destinations.serve(block.request, story.now)
        sends.check_send(story, block)
        story.truth.steps[block.step].sends += 1
        if story.now < story.destinations.calm_at and story.chance.random() < self.deaths:
            story.say(f"{block} dies")
            self.enqueue(block.guard.run, name, _REDELIVERED_AFTER)
            story.workers.notify()
        else:
            told = reading(block.exchanged.answer)
            story.at(block.exchanged.ends_at, partial(self._end, block, name, told))

    def _end(self, block, name, told):
        story = self.story
        code = ErrorCode.CONNECTION_FAILED if told.outcome is Outcome.NOT_SENT else None
        seen = Observation(told.outcome, story.now, code)
        story.watch.reported(story.record.step(block.step).adapter, block.attempt, seen)
        self._report(block, told)
        story.workers.notify()
        if told.outcome is not Outcome.SUCCEEDED:
            self.enqueue(block.guard.run, name)
