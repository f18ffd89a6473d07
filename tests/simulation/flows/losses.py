"""Restores and retention, on generated workflows. Signals that were lost are sent again."""

from collections import Counter

from app.engine.commands.signals import send_signal
from app.engine.commands.start import Intent, start_runs
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.timers import run_timers
from app.policy.events import GapAccepted, MayHaveSent, RunPurged
from app.policy.model.enums import ActionName, Ending, ErrorCode, RunState
from app.policy.rules.workflows.signals import SignalVerdict
from tests.simulation.flows.destinations import FlowDestinations
from tests.simulation.flows.shapes import GIFT, Shapes
from tests.simulation.losses import ADMIN, Loss
from tests.simulation.stage import START
from tests.simulation.truth import is_undoing, require

_OF_LOSSES = {
    kind.TYPE.stored_name: kind.__name__ for kind in (GapAccepted, MayHaveSent, RunPurged)
}


class FlowLoss(Loss):
    def __init__(self, stage, seed, trace=None):
        self.shapes, self._signalled, self._trace = None, set(), trace
        super().__init__(stage, seed, Counter())
        self.destinations = FlowDestinations(self.chance, self.shapes)

    def play(self):
        try:
            super().play()
            self._finish()
            self._check_that_runs_go_on()
        finally:
            if self._trace:
                self._print_history()
        kinds = self.stage.database.execute("SELECT kind FROM events")
        return Counter(("event", _OF_LOSSES[kind]) for (kind,) in kinds if kind in _OF_LOSSES)

    def _finish(self):
        """Send the signals again, and approve what the restore left to an admin."""
        self.destinations.recover()
        for _ in range(4):
            self._signal()
            self._act(only=ActionName.APPROVE)
            self._wait()
            self._work()
        self.stage.now += self.chance.choice((0, 700))
        Purger(self.engine).advance()
        self._act()
        self._look()

    def _print_history(self):
        """Print what the store holds at the end, which leaves out the lost intervals."""
        for each in (self.shapes.workflows, *self.intents, *self.destinations.ledger.items()):
            self._trace(str(each))
        query = "SELECT learned_at - ?, run, step, kind, substr(fact, 1, 150) FROM events"
        for row in self.stage.database.execute(f"{query} ORDER BY run, id", [START]):
            self._trace(" ".join(map(str, row)))

    def _publish(self, edition):
        self.edition = edition
        self.shapes = self.shapes or Shapes(self.chance, has_jobs=False, revisable=0.2, signals=0.4)
        self.shapes.publish(self.engine, edition, retention="10m")

    def _weights(self):
        return super()._weights() | {self._signal: 4, self._start: 0.3}

    def _start(self):
        workflow = self.chance.choice(("long", "short")) if self.intents else "long"
        self.intents.append(Intent(f"r{len(self.intents)}", workflow, self.shapes.input()))
        start_runs(self.engine, ADMIN, self.intents)

    def _written(self, step):
        run_id, _, name = step.partition("/")
        intent = next(intent for intent in self.intents if intent.id == run_id)
        return intent, self.shapes.workflows[intent.workflow]["steps"][name.partition(".")[0]]

    def _signal(self):
        intent = self.chance.choice(self.intents)
        for name, written in self.shapes.workflows[intent.workflow]["steps"].items():
            if "wait_for" in written and self.chance.random() < 0.7:
                signal = (written["wait_for"]["signal"], "signal-1", self.shapes.signal_data())
                if send_signal(self.engine, ADMIN, intent.id, *signal) is SignalVerdict.NEW:
                    self._signalled.add(f"{intent.id}/{name}")

    def _effects(self, step, target):
        """Return a step's effects. Those of a list are all that its items have made."""
        if "." in step or "for_each" not in self._written(step)[1]:
            return super()._effects(step, target)
        items = [n for n in self.destinations.ledger if n.startswith(step) and not is_undoing(n)]
        return [effect for name in items for effect in Loss._effects(self, name, None)]

    def _judge(self, step):
        super()._judge(step)
        if is_undoing(step) or not self.destinations.ledger[step]:
            return
        intent, written = self._written(step)
        is_needed = written.get("when") != GIFT or intent.input["gift"] is True
        require(is_needed, "no write for a false `when`", step)
        effects = self._effects(step.partition(".")[0], None)
        lines = [str(self.destinations.lines[effect.reference]) for effect in effects]
        # A read gives every item the same output, so a list of outputs may repeat a value.
        lines = [line for line in lines if not line.startswith("output")]
        require(len(lines) == len({*lines}), "no item is made twice under any number", effects)

    def _look_at(self, run, step):
        super()._look_at(run, step)
        name, is_accepted = f"{run.id}/{step.name}", step.flow.accepted_gap
        if step.error is ErrorCode.SIGNAL_TIMED_OUT and name in self._signalled:
            require(is_accepted, "a timeout after a lost signal asks a person", name)
        if step.ending is Ending.NOT_NEEDED and not (step.is_list and is_accepted):
            require(not self._effects(name, None), "no false absence", name)

    def _check_that_runs_go_on(self):
        run_timers(self.engine)
        with self.engine.read_only() as uow:
            journals = [uow.find(intent.id) for intent in self.intents]
            open_ones = [each for each in journals if each.run.state is RunState.OPEN]
            for journal in open_ones:
                goes_on = any(
                    row.next_at
                    or row.category not in (None, "accepted_risk")
                    or (step.flow.is_waiting and not step.ending and _waits(step, uow.now))
                    for step, row, _ in journal.saved.values()
                )
                is_behind = journal.run.awaits_turn and any(
                    each is not journal and each.run.state in (RunState.OPEN, RunState.PROPOSED)
                    for each in journals
                )
                require(goes_on or is_behind, "an open run moves or is listed", journal.run.id)


def _waits(step, now):
    return step.flow.signal_id is None and now < (step.flow.waits_until or float("inf"))
