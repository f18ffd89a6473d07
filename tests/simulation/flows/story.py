"""Plays a seed with the usual moves and checks, on workflows that it generates, plus signals."""

from app.engine.commands.signals import send_signal
from app.engine.commands.start import Intent, start_runs
from app.engine.core.advance import advance
from app.engine.errors import Forbidden, NotFound
from app.engine.maintenance.verify import verify
from app.policy.access import Actor
from app.policy.events import AttemptReported
from app.policy.model.enums import Role, RunState
from app.policy.rules.resting import FEWEST_STEPS
from app.policy.rules.workflows.signals import SignalVerdict
from tests.simulation import changes, ending
from tests.simulation.checks import standing
from tests.simulation.editions import DEADLINE, EDITIONS
from tests.simulation.flows.destinations import FlowDestinations
from tests.simulation.flows.shapes import Shapes
from tests.simulation.flows.watch import OVER, Watch
from tests.simulation.people import ACTORS
from tests.simulation.stage import INITIATORS
from tests.simulation.story import Story
from tests.simulation.truth import RunTruth, require

_MOST_RUNS = 3


class FlowStory(Story):
    def __init__(self, stage, seed, trace=None):
        super().__init__(stage, seed, trace)
        chance = self.chance
        self.shapes, self.watch = Shapes(chance), Watch(self)
        self.destinations = FlowDestinations(chance, self.shapes)
        self.workers.stalls *= chance.choice((0.3, 1))
        self.workers.crashes *= 0.4
        self.workers.report_singly = chance.random() < 0.6
        self._given = []  # Each signal that was accepted.

    def play(self):
        chance = self.chance
        try:
            self._publish(None if chance.random() < 0.2 else EDITIONS[0])
            for _ in range(1 + self.shapes.takes_turns):
                self._start()
            if chance.random() < 0.4:
                self._signal()
            moves = self._moves() | {self._signal: chance.choice((0.5, 3))}
            for move in chance.choices([*moves], [*moves.values()], k=chance.randint(10, 35)):
                move()
            ending.play(self)
            if chance.random() < 0.5:
                self._finish()
        finally:
            self.workers.close()
        self.review()
        require(not (found := verify(self.engine).differences), "verify finds nothing", found)
        return self.tally

    def check(self):
        news = super().check()
        for before, event, after in news:
            self.watch.check_event(before, event, after)
        for run in {after.id: after for *_, after in news}.values():
            self.watch.check_run(run)
        reported = {run.id: run for _, new, run in news if isinstance(new.data, AttemptReported)}
        for run in reported.values():
            if len(run.steps) >= FEWEST_STEPS and self.chance.random() < 0.4:
                self._check_afresh(run.id)
        return news

    def _check_afresh(self, run_id):
        """Check that a worker's snapshot, and the steps that it let rest, hid nothing."""
        if (self.record.next_review() or float("inf")) <= self.now:
            return
        with self.engine.read_only_unmasked() as uow:
            journal = uow.journal(self.record.numbers[run_id])
            standing.check_rows_of(self, journal)
            last = journal.last_event
            advance(journal)
            require(journal.last_event == last, "no event is left due", journal._events)
        self.tally["flow", "long run derived afresh"] += 1

    def has_own_wait(self, run, step, row):
        watch, name = self.watch, f"{run.id}/{step.name}"
        if watch.waits_for_turn(run.id) and run.state is RunState.OPEN:
            others = (each for each in self.record.runs.values() if each.id != run.id)
            return any(each.takes_turns and each.state not in OVER for each in others)
        if any(item.ending is None for item in run.items(step)):
            return True
        if name not in watch.waits_until or name in watch.signals:
            return False
        until = watch.waits_until[name]
        return until is None or (row.review_at is not None and self.now < row.review_at <= until)

    def _publish(self, edition=None):
        edition = edition or self.chance.choice((EDITIONS[0], *EDITIONS))
        self.say("The definitions change", edition)
        self.shapes.publish(self.engine, edition)
        self.truth.edition = edition

    def _pause_or_resume(self):
        if self.truth.paused:
            changes.resume(self)
            return
        run = self.chance.choice([*self.record.runs.values()])
        adapter = self.chance.choice([*run.steps.values()]).adapter
        with self.engine.read_only() as uow:
            is_known = adapter in uow.definitions.adapters
        if is_known and self.chance.random() < 0.5:
            changes.pause(self, "adapter", adapter)
        else:
            changes.pause(self, "workflow", run.workflow)

    def _start(self):
        chance, truth = self.chance, self.truth
        if len(truth.runs) == _MOST_RUNS:
            return
        workflow = chance.choice(("long", "short", "short")) if truth.runs else "long"
        shape, given = self.shapes.of_edition(truth.edition)[workflow], self.shapes.input()
        run_id, initiator = f"r{len(truth.runs) + 1}", chance.choice(INITIATORS)
        confirmed = "confirm_within" not in shape
        deadline = self.now + DEADLINE if confirmed and "deadline" in shape else None
        truth.runs[run_id] = RunTruth(
            workflow, shape, initiator, confirmed, deadline, given["amount"]
        )
        self.watch.inputs[run_id] = given
        self.say(f"{initiator} starts {run_id} with {given}", shape)
        start_runs(self.engine, Actor(initiator, Role.INITIATOR), [Intent(run_id, workflow, given)])
        self.check()

    def _waits(self):
        return [
            (run_id, name, written["wait_for"])
            for run_id, run in self.truth.runs.items()
            for name, written in run.shape["steps"].items()
            if "wait_for" in written
        ]

    def _signal(self):
        """Send a signal from anyone, however early or late, or send an earlier one again."""
        chance = self.chance
        if self._given and chance.random() < 0.3:
            self._send(ACTORS[1], *chance.choice(self._given))
        elif waits := self._waits():
            actor = chance.choice((*ACTORS, ACTORS[1], ACTORS[1]))
            signal = (*chance.choice(waits), self.shapes.signal_data())
            for _ in range(chance.choice((1, 1, 2))):
                self._send(actor, *signal)

    def _send(self, actor, run_id, step, wait, data):
        name, known = f"{run_id}/{step}", self.watch.signals
        is_own = wait["from"] == "initiator" and actor.name == self.truth.runs[run_id].initiator
        self.say(f"{actor.name} signals {name}", data)
        try:
            verdict = send_signal(self.engine, actor, run_id, wait["signal"], "signal-1", data)
        except (Forbidden, NotFound):
            verdict = "forbidden"
        may_send = is_own or actor.role is not Role.INITIATOR
        require(may_send == (verdict != "forbidden"), "roles are kept", name)
        self.tally["signal", verdict] += 1
        if may_send and name in known:
            expected = SignalVerdict.REPEAT if known[name] == data else SignalVerdict.OTHER_DATA
            require(verdict is expected, "the first signal stands", name)
        elif verdict is SignalVerdict.NEW:
            known[name] = data
            self._given.append((run_id, step, wait, data))
        self.check()
        if verdict in (SignalVerdict.TIMED_OUT, SignalVerdict.ENDED):
            is_late = self.now >= (self.watch.waits_until.get(name) or float("inf"))
            require(is_late or self.record.step(name).ending, "a timely signal is kept", name)

    def _finish(self):
        """With every signal sent, only a dead letter may keep a run open."""
        self._publish(EDITIONS[0])
        for wait in self._waits():
            self._send(ACTORS[1], *wait, self.shapes.signal_data())
        if not ending.come_to_rest(self):
            return
        query = "SELECT id FROM runs JOIN steps ON run = number WHERE dead OR category = ?"
        stuck = {row[0] for row in self.stage.database.execute(query, ["compensation_incomplete"])}
        for run in self.record.runs.values():
            is_behind = self.watch.waits_for_turn(run.id) and stuck - {run.id}
            is_explained = run.state in OVER or run.id in stuck or is_behind
            require(is_explained, "work that can finish does", run.id)
        self.tally["flow", "played to the end"] += 1
