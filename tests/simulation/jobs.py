"""Users' own jobs, which arrive at any time, and can overrun, freeze or die inside their guard."""

import json
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from app.adapters.external.report import JobReport
from app.adapters.rendering import Request
from app.adapters.transport import Reply
from app.api.projections.guards import answer
from app.engine.inbound import external_jobs
from app.engine.worker.leases import Lease
from app.policy.access import Actor
from app.policy.events import AttemptStarted
from app.policy.model.enums import Outcome, Role
from tests.simulation.checks import guards, sends
from tests.simulation.destinations import Exchange, step_of
from tests.simulation.truth import service_of
from tests.simulation.workers import SETTINGS

_JOBS = Actor("jobs", Role.OPERATOR)
_MOST_NOTICES = 3


@dataclass(eq=False)
class Block:
    """One guarded call. The checks treat it like a worker's `Flight`."""

    guard: external_jobs.Guard
    claim: Any
    request: Request
    send_by: float
    notice_at: float
    notices: int = 0
    point: int = 0
    exchanged: Exchange | None = None
    report: Any = None
    is_recorded: bool = False

    @property
    def attempt(self):
        return self.claim.lease.attempt

    @property
    def step(self):
        return step_of(self.attempt.key)

    def __str__(self):
        return f"the job's write {self.attempt.lease} of {self.step}"


class Jobs:
    def __init__(self, story):
        self.story, self.stalled, self._count = story, [], 0
        self.mishaps = story.chance.choice((0.2, 0.6))

    def steps(self):
        runs = self.story.record.runs.values()
        return [
            (run.id, step)
            for run in runs
            for step in run.steps.values()
            if service_of(step).external and not step.is_list
        ]

    def recover(self):
        self.mishaps = 0
        while self.stalled:
            self._go_on(self.stalled.pop())

    def deliver(self):
        """Deliver a job. Return whether there was one to deliver."""
        story, chance = self.story, self.story.chance
        environment = dict(chance.choice(story.workers.all).worker_identity.environment)
        steps = self.steps()
        if not steps or len(environment) < len(SETTINGS):
            return False
        run_id, step = chance.choice([each for each in steps if not each[1].ending] or steps)
        self._count += 1
        guard = external_jobs.Guard(f"guard-{self._count}", run_id, _JOBS, environment)
        told = self._ask(guard, step.name)
        if told["verdict"] == "wait" and told["wait"] < 100 and chance.random() < 0.5:
            story.stage.now += told["wait"]
            told = self._ask(guard, step.name)
        if told["verdict"] == "send":
            block = self._block(guard, told)
            if chance.random() < self.mishaps / 2:
                story.say("The guard's answer is lost")
                story.stage.now += chance.choice((1, 20))
                if self._ask(guard, step.name)["verdict"] != "send":
                    self._report(block, JobReport(Outcome.NOT_SENT, withheld=True))
                    return True
            self._go_on(block)
        return True

    def thaw(self):
        if self.stalled:
            self._go_on(self.stalled.pop(self.story.chance.randrange(len(self.stalled))))

    def _ask(self, guard, name):
        story = self.story
        told = external_jobs.begin(story.engine, guard, name, None, partial(answer, guard))
        story.say(f"{guard.id} asks for {guard.run}/{name}", told["verdict"])
        story.check()
        guards.check_answer(story, told)
        return told

    def _block(self, guard, told):
        story, call = self.story, told["call"]
        event = next(
            event
            for event in reversed(story.record.events[guard.run])
            if isinstance(event.data, AttemptStarted) and event.data.attempt.guard == guard.id
        )
        began = event.data
        lease = Lease(0, event.step, "", event.id, began.attempt, began.lease_until)
        times = (story.now + call["send_within"], story.now + call["notice_in"])
        request = self._request(guard, began.attempt, call["input"])
        block = Block(guard, SimpleNamespace(lease=lease), request, *times)
        story.truth.steps[block.step].flights[began.attempt.lease] = block
        return block

    def _request(self, guard, attempt, given):
        """Build a job's request, to where its adapter's queries look or else to a fixed URL."""
        with self.story.engine.read_only() as uow:
            binding = uow.catalog.binding(attempt.binding)
        adapter, document = binding.adapter, binding.adapter.document
        query = document.get("lookup") or document.get("progress")
        route = query["http"]["url"].split("/")[1] if query else "v1"
        settings = {**guard.environment, **binding.variables} if query else SETTINGS
        url = f"{settings['URL']}/{route}/{adapter.contract.adapter}"
        headers = {"Authorization": settings["TOKEN"], "Key": attempt.key}
        return Request("POST", url, headers, json.dumps({"input": given}))

    def _go_on(self, block):
        story, chance = self.story, self.story.chance
        while True:
            if chance.random() < self.mishaps:
                mishap = chance.choice(("lingers", "lingers", "freezes", "dies"))
                story.say(f"{block} {mishap}")
                story.tally["mishap", f"job {mishap}"] += 1
                if mishap == "lingers":
                    for _ in range(chance.randint(1, _MOST_NOTICES)):
                        self._linger(block)
                    if chance.random() < 0.5:
                        continue
                self.stalled += [block] * (mishap != "dies")
                return
            if block.exchanged:
                story.stage.now = max(story.now, block.exchanged.ends_at)
                self._report(block, reading(block.exchanged.answer))
                return
            # A job that has reported each overrun in time may send however late it is.
            is_slow = block.notices and story.now <= block.notice_at and not block.attempt.send_by
            if story.now >= block.send_by and not is_slow:
                self._report(block, JobReport(Outcome.NOT_SENT, withheld=True))
                return
            block.exchanged = story.destinations.serve(block.request, story.now)
            story.say(f"{block} is sent", block.exchanged)
            sends.check_send(story, block)
            story.truth.steps[block.step].sends += 1

    def _linger(self, block):
        """Overrun the timeout, while workers look the write up and the job is delivered again."""
        story = self.story
        if block.notices == _MOST_NOTICES:
            return
        is_timely = story.now <= block.notice_at
        story.stage.now = max(story.now, block.notice_at)
        seconds = external_jobs.overrun(story.engine, block.guard)
        if is_timely:
            block.notices, block.notice_at = block.notices + 1, story.now + seconds
        story.check()
        story.stage.now += story.chance.choice((0, seconds - 0.5))
        story.review()
        story.workers.work()
        if story.chance.random() < 0.3:
            self.deliver()

    def _report(self, block, told):
        story = self.story
        story.say(f"{block} is reported", told)
        for is_first in (True, False)[: story.chance.choice((1, 1, 2))]:
            said = external_jobs.report(
                story.engine, block.guard, told, partial(answer, block.guard)
            )
            if is_first:
                guards.learn(story, block, told)
            story.check()
            guards.check_kept(story, block, told)
            guards.check_answer(story, said)


def reading(reply):
    """Classify the destination's reply as the job itself would."""
    if not isinstance(reply, Reply) or not reply.text.startswith("{"):
        return JobReport(Outcome.UNCLEAR)
    if reply.status == 201:
        return JobReport(Outcome.SUCCEEDED, reply.json["id"], {"amount": reply.json["amount"]})
    if reply.status == 429:
        return JobReport(Outcome.RATE_LIMITED, retry_after=reply.headers.get("Retry-After"))
    return (
        JobReport(Outcome.REJECTED, reason="Refused.")
        if reply.status == 422
        else JobReport(Outcome.UNCLEAR)
    )
