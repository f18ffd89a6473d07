"""Plays one seed with outages. No person helps, and the clock moves to whatever is due next."""

import heapq
import itertools
import math
from functools import partial

from app.engine.commands.controls import publish
from app.engine.commands.start import Intent, start_runs
from app.policy.access import Actor
from app.policy.model.enums import Role
from tests.simulation import changes
from tests.simulation.checks import standing
from tests.simulation.editions import DEADLINE, SERVICES
from tests.simulation.outages import definitions, tokens
from tests.simulation.outages.destinations import FailingDestinations
from tests.simulation.outages.jobs import JobQueue
from tests.simulation.outages.watch import LONG_WAIT, Watch
from tests.simulation.outages.workers import SleepingWorkers
from tests.simulation.stage import INITIATORS
from tests.simulation.story import Story
from tests.simulation.truth import RunTruth, require

_MOST_MOVES_AT_ONE_TIME = 500


class OutageStory(Story):
    def __init__(self, stage, seed, trace=None):
        super().__init__(stage, seed, trace)
        chance = self.chance
        first = chance.choice([*definitions.PARTNERS])
        self.adapters = (first, definitions.PARTNERS[first])[: chance.choice((1, 1, 2))]
        self.concurrency, self.rate = chance.choice(definitions.LIMITS)
        self.destinations = FailingDestinations(self, self.adapters)
        self.workers, self.jobs, self.watch = SleepingWorkers(self), JobQueue(self), Watch(self)
        self._agenda, self._order = [], itertools.count()

    def at(self, time, move):
        heapq.heappush(self._agenda, (time, next(self._order), move))

    def play(self):
        self.say(f"{self.adapters} have concurrency {self.concurrency} and rate {self.rate}")
        has_tokens = self.chance.random() < 0.4
        publish(self.engine, definitions.definitions_with(self.concurrency, self.rate, has_tokens))
        last_at = self._plan()
        # Each step that always fails may take one trial, and so cost the others one long wait.
        limit = last_at + LONG_WAIT * (3 + len(self.destinations.broken))
        try:
            while self.now <= last_at or self._unfinished():
                due_at = self._play_what_is_due()
                if due_at > limit:
                    require(not self._unfinished(), "work that can finish does", self._unfinished())
                    break
                self.watch.check_sleep(due_at)
                self.stage.now = due_at
        finally:
            self.workers.close()
        self.review()
        standing.check_rows(self)
        require(tokens.PREFIX.encode() not in self.stage.database.serialize(), "no token is stored")
        if self.rate:
            self.watch.check_rate()
        return self.tally

    def _plan(self):
        """Plan the runs and the pauses. Return the time from which nothing new goes wrong."""
        chance, calm_at = self.chance, self.destinations.calm_at
        names = [f"r{n}" for n in range(chance.choice((8, 8, 10, 12, 16, 24, 40)))]
        broken = names[: chance.choice((0, 0, 0, 2, 6))]
        self.destinations.broken.update(f"{name}/s0" for name in broken)
        early = chance.randint(6, len(names))
        self.at(self.now, partial(self._start_runs, names[:early]))
        for name in names[early:]:
            self.at(chance.uniform(self.now, calm_at + 30), partial(self._start_runs, [name]))
        if chance.random() < 0.3:
            paused_at = chance.uniform(self.now, calm_at)
            self.at(paused_at, self._pause)
            self.at(paused_at + chance.choice((5, 40, 200)), self._resume)
        return max(calm_at, *(at for at, *_ in self._agenda))

    def _play_what_is_due(self):
        """Make every move that is due now, in any order. Return when the next is due."""
        for _ in range(_MOST_MOVES_AT_ONE_TIME):
            times = {
                self.workers.work: self.workers.next_at(),
                self._review: self.record.next_review() or math.inf,
                self._follow_agenda: self._agenda[0][0] if self._agenda else math.inf,
            }
            due = [move for move, at in times.items() if at <= self.now]
            if not due:
                self.watch.check_waiting()
                return min(times.values())
            self.chance.choice(due)()
        return require(False, "no hot loop", times)

    def _review(self):
        self.review()
        self.workers.notify()

    def _follow_agenda(self):
        heapq.heappop(self._agenda)[2]()

    def _start_runs(self, names):
        chance, intents = self.chance, []
        for name in names:
            adapter = chance.choice((self.adapters[0], *self.adapters))
            kinds = ["", "", "", "-urgent", *["-first"] * (adapter != self.adapters[-1])]
            workflow, amount = adapter + chance.choice(kinds), chance.randrange(100)
            shape = definitions.WORKFLOWS[workflow]
            deadline = self.now + DEADLINE if "deadline" in shape else None
            self.truth.runs[name] = RunTruth(workflow, shape, INITIATORS[0], True, deadline, amount)
            intents.append(Intent(name, workflow, {"amount": amount}))
            for step, planned in shape["steps"].items():
                if SERVICES[planned["adapter"]].external:
                    self.jobs.enqueue(name, step)
        self.say("Runs start", intents)
        start_runs(self.engine, Actor(INITIATORS[0], Role.INITIATOR), intents)
        self.check()
        self.workers.notify()

    def _pause(self):
        workflow = self.chance.choice([*self.truth.runs.values()]).workflow
        choices = (("workflow", workflow), ("adapter", self.chance.choice(self.adapters)))
        changes.pause(self, *self.chance.choice(choices))

    def _resume(self):
        changes.resume(self)
        self.jobs.enqueue_again()
        self.workers.notify()

    def _unfinished(self):
        return [
            name
            for run in self.record.runs.values()
            for step in run.steps.values()
            if not step.ending
            and f"{run.id}/s0" not in self.destinations.broken
            and not self.watch.cannot_finish(name := f"{run.id}/{step.name}")
        ]
