"""Plays one seed: random moves with checks after each, then a phase with no failures."""

from collections import Counter
from random import Random

from app.engine.commands.start import Intent, start_runs
from app.engine.maintenance.timers import run_timers
from app.policy.access import Actor
from app.policy.model.enums import Role, RunState, State
from tests.simulation import adopting, changes, editions, ending
from tests.simulation.callbacks import Callbacks
from tests.simulation.checks import claims, events, outcomes, pages, standing
from tests.simulation.destinations import Destinations
from tests.simulation.jobs import Jobs
from tests.simulation.people import People
from tests.simulation.record import Record
from tests.simulation.stage import INITIATORS, START
from tests.simulation.truth import RunTruth, Truth
from tests.simulation.workers import LEASE, Workers

_MOST_RUNS = 3
# Time jumps to just before, and just after, the end of each period that a rule measures.
_SPANS = (editions.TIMEOUT, LEASE, editions.LAG, editions.KEY_LIFE)
_JUMPS = (1, 5, 5, LEASE + 1, LEASE + 1, 100, *(span + by for span in _SPANS for by in (-4, 1)))


class Story:
    def __init__(self, stage, seed, trace=None):
        stage.reset()
        self.stage, self.engine, self.chance, self._trace = stage, stage.engine, Random(seed), trace
        self.tally = Counter()
        self.truth, self.record = Truth(), Record(stage)
        self.destinations = Destinations(self.chance)
        self.workers, self.people = Workers(self), People(self)
        self.jobs, self.callbacks = Jobs(self), Callbacks(self)
        self.mistakes = self.chance.choice((0, 0, 0.5))
        self.promises = {}  # The outcomes that were declared, by operation.

    @property
    def now(self):
        return self.stage.now

    def say(self, text, detail=None):
        if self._trace:
            self._trace(f"{self.now - START:9.1f}  {text}" + (f": {detail}" if detail else ""))

    def play(self):
        chance = self.chance
        try:
            if chance.random() < 0.3:
                changes.publish(self)
            adopting.maybe_begin_with_a_mistake(self)
            self._start()
            moves = self._moves()
            for move in chance.choices([*moves], [*moves.values()], k=chance.randint(15, 50)):
                move()
            ending.play(self)
        finally:
            self.workers.close()
        return self.tally

    def check(self):
        """Run the checks that follow every transaction. Return the events that it added."""
        news = self.record.catch_up()
        for before, event, after in news:
            if self._trace:
                self.say(f"    {after.id} #{event.id} {event.step or ''}", events.brief(event.data))
            if before and event.step in before.steps:
                adopting.check_event(self, before, before.steps[event.step], event.data)
            events.check_event(self, before, event, after)
        for run in {after.id: after for *_, after in news}.values():
            claims.check_run(self, run)
        outcomes.check_promises(self, news)
        return news

    def has_own_wait(self, run, step, row):
        """Tell whether a pending step waits for its turn, its items, a delay or a signal."""
        return False

    def review(self):
        """Run the scheduler's timers, but only if the stored rows say that one is due."""
        review_at = self.record.next_review()
        if review_at is not None and review_at <= self.now:
            run_timers(self.engine)
            self.check()

    def _moves(self):
        """Choose this seed's weight for each move, so that rare moves also happen together."""
        chance, workers, people = self.chance, self.workers, self.people

        def sometimes(weight):
            return chance.choice((0, 0, weight))

        return {
            self._work: 10,
            self._wait: chance.choice((1, 3)),
            self._inspect: 1,
            self._start: sometimes(0.5),
            workers.thaw: chance.choice((0.5, 1.5, 4)),
            workers.heartbeat: 0.5,
            self.jobs.deliver: 1,
            self.jobs.thaw: 1,
            self.callbacks.send: chance.choice((1, 4)),
            people.act: chance.choice((2, 8)),
            people.act_on_old_page: 1,
            people.follow_up: chance.choice((0, 2)),
            people.repeat: 0.4,
            lambda: adopting.correct(self): 2,
            lambda: self._change(self._publish): sometimes(1.5),
            lambda: self._change(changes.change_setting, self): sometimes(3),
            lambda: self._change(self._pause_or_resume): sometimes(1),
            lambda: self._change(changes.disable_or_enable, self): sometimes(0.7),
        }

    def _start(self, chosen=None):
        chance, truth = self.chance, self.truth
        if len(truth.runs) == _MOST_RUNS:
            return
        workflows = editions.workflows_of(truth.edition)
        # Runs of one workflow share their adapters' rate windows.
        again = [run.workflow for run in truth.runs.values() if run.workflow in workflows]
        workflow, initiator = chance.choice(again or [*workflows]), chance.choice(INITIATORS)
        workflow = chosen or workflow
        shape, run_id = workflows[workflow], f"r{len(truth.runs) + 1}"
        confirmed = "confirm_within" not in shape
        deadline = self.now + editions.DEADLINE if confirmed and "deadline" in shape else None
        amount = chance.randrange(100)
        truth.runs[run_id] = RunTruth(workflow, shape, initiator, confirmed, deadline, amount)
        intent = Intent(run_id, workflow, {"amount": amount})
        self.say(f"{initiator} starts {intent}", shape)
        start_runs(self.engine, Actor(initiator, Role.INITIATOR), [intent])
        self.check()

    def _work(self):
        """Advance to the next thing that the rows say is due. If there is none, people act."""
        work_at, review_at = self.record.times()
        has_jobs = any(not step.ending for _, step in self.jobs.steps())
        if has_jobs and self.chance.random() < 0.45 and self.jobs.deliver():
            return
        if work_at is not None and work_at < self.now + 3 * editions.KEY_LIFE:
            if work_at > self.now:
                self._pass(work_at - self.now)
            self.workers.work()
        elif review_at is not None and review_at <= self.now + LEASE:
            self._pass(max(review_at - self.now, 0))
        elif not self.workers.stalled and self._is_over() and self.chance.random() < 0.5:
            self._start()
        else:
            self.people.act()

    def _is_over(self):
        return all(run.state is RunState.CLOSED for run in self.record.runs.values())

    def _wait(self):
        steps = (step for run in self.record.runs.values() for step in run.steps.values())
        sent_at = [step.writes.first_sent_at for step in steps if step.state is State.UNKNOWN]
        # The last seconds in which a step in doubt has a live key, and the first after that.
        edges = [at + editions.KEY_LIFE + by - self.now for at in sent_at if at for by in (-4, 1)]
        jumps = [edge for edge in edges if edge > 0] if self.chance.random() < 0.3 else ()
        self._pass(self.chance.choice(jumps or _JUMPS))

    def _pass(self, seconds):
        self.stage.now += seconds
        self._maybe_review()

    def _publish(self):
        changes.publish(self)

    def _pause_or_resume(self):
        changes.pause_or_resume(self)

    def _change(self, change, *given):
        change(*given)
        self.promises.clear()
        self._maybe_review()

    def _maybe_review(self):
        """Run the timers only sometimes, since nothing may depend on a prompt scheduler."""
        if self.chance.random() < 0.75:
            self.review()

    def _inspect(self):
        self.review()
        standing.check_rows(self)
        if self.chance.random() < 0.3:
            pages.render(self)
