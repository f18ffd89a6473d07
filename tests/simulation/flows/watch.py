"""Checks conditions, lists, waits, turns and rollbacks against the workflow as it was written."""

import re

from app.policy.events import (
    AttemptStarted,
    CompensationCreated,
    ConditionEvaluated,
    InputFailed,
    ListFixed,
    StateChanged,
    StoppedOnRejection,
    TurnCame,
    WaitBegan,
    WaitEnded,
)
from app.policy.model.enums import Direction, Ending, Kind, RunState, State
from tests.simulation.checks import sends
from tests.simulation.flows.destinations import OUR_FAULT
from tests.simulation.flows.shapes import GIFT, LARGE, LINES, WANTED
from tests.simulation.truth import is_undoing, require

OVER = (RunState.CLOSED, RunState.EXPIRED)


def seconds(duration):
    return float(duration.removesuffix("s"))


class Watch:
    def __init__(self, story):
        self.story = story
        self.inputs = {}  # By run.
        # These are by "RUN/STEP".
        self.signals, self.items, self.needed, self.waits_until = {}, {}, {}, {}
        self._had_turn, self._rejected = set(), set()

    def check_event(self, before, event, after):
        data, step = event.data, before and before.steps.get(event.step)
        match data:
            case TurnCame():
                require(not self.ahead_of(after.id), "no turn while an earlier run is open", event)
                self._had_turn.add(after.id)
            case ConditionEvaluated(is_needed):
                self._check_begun(before, step)
                require(is_needed is self._condition(before, step), "`when` is read right", event)
                self.needed[f"{after.id}/{step.name}"] = is_needed
            case ListFixed():
                self._check_list(after, after.steps[step.name])
            case InputFailed(_, detail) if detail.startswith(("when", "for_each")):
                work_out = self._condition if detail.startswith("when") else self._list
                require(work_out(before, step) is None, "only a bad expression fails", event)
                self.story.tally["flow", "failed " + re.match("when|for_each", detail)[0]] += 1
            case WaitBegan(until):
                self._check_wait(before, step, until)
            case WaitEnded(timed_out):
                self._check_wait_ended(before, step, timed_out)
            case StateChanged(_, Ending.NOT_NEEDED):
                name = f"{after.id}/{step.name}"
                is_idle = self.needed.get(name) is False or step.flow.item_count == 0
                require(is_idle, "only a false `when` or an empty list is not needed", name)
            case AttemptStarted(attempt) if attempt.kind is Kind.WRITE and not step.parent:
                self._check_write(before, step, attempt)
            case StoppedOnRejection(name, rolls_back):
                self._check_stop(before, name, rolls_back)
            case CompensationCreated(Direction.WITHDRAWAL) if event.source == "counterfoil":
                self._check_rollback(before, data)

    def check_run(self, run):
        """Check that a rejection has stopped the run, unless it was about our credentials."""
        of_run = self.story.truth.runs[run.id]
        if of_run.shape["on_rejected"] == "ask":
            return
        for step in (step for step in run.forward if step.state is State.REJECTED):
            flight = self._truth(run, step).flights.get(step.writes.lease)
            answer = flight and flight.exchanged and flight.exchanged.answer
            is_ours = getattr(answer, "status", None) in OUR_FAULT
            # A reversal is no rejection. It comes after the order went through.
            is_pending = step.in_flight or step.requested_action or self._truth(run, step).reversed
            require(is_ours or is_pending, "a rejection stops its run", (run.id, step.name))
            self.story.tally["flow", "our credentials refused"] += is_ours

    def ahead_of(self, run_id):
        """Return the open runs that began earlier with the same `one_at_a_time` value."""
        runs, value = self.story.record.runs, self._turn_value(run_id)
        earlier = [*self.inputs][: [*self.inputs].index(run_id)]
        same = (each for each in earlier if value and self._turn_value(each) == value)
        return [each for each in same if runs[each].state not in OVER]

    def waits_for_turn(self, run_id):
        return bool(self._turn_value(run_id)) and run_id not in self._had_turn

    def _turn_value(self, run_id):
        has_turns = "one_at_a_time" in self.story.truth.runs[run_id].shape
        return has_turns and str(self.inputs[run_id]["customer"])

    def _truth(self, run, step):
        return self.story.truth.steps[f"{run.id}/{step.name}"]

    def _written(self, run, step):
        return self.story.truth.runs[run.id].written(step.name)

    def _source(self, run, expression):
        return run.steps[re.search(r"steps\.(\w+)", expression)[1]]

    def _signal_data(self, run, expression):
        source = self._source(run, expression)
        return self.signals[f"{run.id}/{source.name}"] if source.evidence.references else {}

    def _condition(self, run, step):
        """Return what the step's `when` gives, or None if that is not true or false."""
        test = self._written(run, step).get("when")
        if test is None or (test == WANTED) != bool(step.item):
            return True
        if test == WANTED:
            value = self.items[f"{run.id}/{step.name}"]["wanted"]
        elif test == GIFT:
            value = self.inputs[run.id]["gift"]
        elif test == LARGE:
            value = self.story.truth.runs[run.id].amount > 30
        else:
            value = self._signal_data(run, test).get("go")
        return value if isinstance(value, bool) else None

    def _list(self, run, step):
        """Return what the step's `for_each` gives, or None if that is not a list."""
        expression = self._written(run, step)["for_each"]
        if expression == LINES:
            return self.inputs[run.id]["lines"]
        source = self._source(run, expression)
        if "result" in expression:
            lines = self._signal_data(run, expression).get("lines")
            return lines if isinstance(lines, list) else None
        if "spare" in expression:
            return [_kept(run, source), "spare"] if source.evidence.references else None
        return self._references(run, source)

    def _references(self, run, of_list):
        if of_list.flow.item_count is None and of_list.ending is not Ending.NOT_NEEDED:
            return None
        items = run.items(of_list)
        if any(item.evidence.in_doubt and not item.evidence.references for item in items):
            return None
        return [_kept(run, item) for item in items if item.evidence.references]

    def _check_list(self, run, step):
        self._check_begun(run, step)
        made = [self.story.record.payload(run.id, item.item) for item in run.items(step)]
        wanted = self._list(run, step)
        require(made == wanted, "a list has the items of its `for_each`", (made, wanted))
        require(self._condition(run, step), "no list for a false `when`", step.name)
        self.items |= {f"{run.id}/{step.name}.{n}": item for n, item in enumerate(made, 1)}
        is_from_input = self._written(run, step)["for_each"] == LINES
        self.story.tally["flow", "list from " + ("input" if is_from_input else "a step")] += 1

    def _check_begun(self, run, step):
        of_run, name = self.story.truth.runs[run.id], f"{run.id}/{step.name}"
        require(of_run.confirmed, "nothing begins before a confirmation", name)
        require(not self.waits_for_turn(run.id), "nothing begins before its turn", name)
        for earlier in of_run.ancestors(step.name):
            require(sends.stands(self.story, run, earlier), "nothing begins early", (name, earlier))

    def _check_wait(self, run, step, until):
        self._check_begun(run, step)
        written, name = self._written(run, step), f"{run.id}/{step.name}"
        length = written.get("delay") or written["wait_for"].get("timeout")
        is_right = until == (length and self.story.now + seconds(length))
        require(is_right and name not in self.waits_until, "a wait begins once", name)
        require(self._condition(run, step), "no wait for a false `when`", name)
        self.waits_until[name] = until
        self.story.tally["flow", "early signal"] += name in self.signals

    def _check_wait_ended(self, run, step, timed_out):
        self._check_begun(run, step)
        name = f"{run.id}/{step.name}"
        require(timed_out == (name not in self.signals), "only a signal ends a wait well", name)
        if timed_out:
            require(self.story.now >= self.waits_until[name], "no early timeout", name)
            self.story.tally["flow", "timeout"] += 1

    def _check_write(self, run, step, attempt):
        story, written, name = self.story, self._written(run, step), f"{run.id}/{step.name}"
        self._check_begun(run, step)
        require(bool(step.item) == ("for_each" in written), "only a list's items are sent", name)
        whole = run.steps[step.name.partition(".")[0]]
        is_needed = self._condition(run, step) and self._condition(run, whole)
        require(is_needed, "no write for a false `when`", name)
        if "delay" in written:
            require(story.now >= self.waits_until[name], "no write before its delay ends", name)
            story.tally["flow", "write after a delay"] += 1
        given = story.record.payload(run.id, step.input)
        require(given.get("line") == self.items.get(name), "an item sends its own value", name)
        if "all" in given and not step.writes.count:
            source = self._source(run, written["input"]["all"])
            if not any(self._truth(run, item).receipts for item in run.items(source)):
                is_whole = len(given["all"]) >= sum(
                    bool(item.evidence.references) and not self._truth(run, item).proceed
                    for item in run.items(source)
                )
                require(is_whole, "a later step reads every item", name)
        if run.id in self._rejected:
            rolls_back = story.truth.runs[run.id].shape["on_rejected"] == "withdraw"
            is_undone = rolls_back and {"withdraw", "release"} & {*written}
            require(attempt.repeats and is_undone, "no new write after a rejection", name)
            story.tally["flow", "repeat in a rollback"] += 1

    def _check_stop(self, run, step_name, rolls_back):
        story, name = self.story, f"{run.id}/{step_name}"
        on_rejected = story.truth.runs[run.id].shape["on_rejected"]
        is_asked_for = on_rejected == ("withdraw" if rolls_back else "close")
        require(is_asked_for and not is_undoing(name), "a stop is as the workflow says", name)
        if "wait_for" in self._written(run, run.steps[step_name]):
            is_real = name not in self.signals and story.now >= self.waits_until[name]
        else:
            is_real = name in story.destinations.rejected or story.truth.steps[name].mistakes
        require(is_real, "only a real rejection stops a run, and never a 401 or 403", name)
        self._rejected.add(run.id)

    def _check_rollback(self, run, data):
        story, detail = self.story, (run.id, data)
        rolls_back = story.truth.runs[run.id].shape["on_rejected"] == "withdraw"
        require(rolls_back and run.id in self._rejected, "only a rollback withdraws", detail)
        for step in (step for step in run.steps.values() if step.ending is None):
            evidence, is_writing = step.evidence, getattr(step.in_flight, "kind", "") == "write"
            if step.direction is Direction.FORWARD and not step.flow.item_count:
                is_settled = evidence.references and not (evidence.unsettled or is_writing)
                require(is_settled and not evidence.queued, "a rollback waits", (detail, step.name))
            require(step.direction is not Direction.WITHDRAWAL, "one withdrawal at a time", detail)
        names = [step.name for step in run.forward]
        for step in run.forward[names.index(data.parent) + 1 :]:
            dealt_with = {each.target for each in run.compensations(step)}
            left = {*step.evidence.references} - dealt_with - self._truth(run, step).excused
            is_owed = left and "withdraw" in self._written(run, step)
            require(not is_owed, "the last effect is withdrawn first", (detail, step.name))
        is_item = bool(run.steps[data.parent].item)
        story.tally["flow", "item rolled back" if is_item else "step rolled back"] += 1


def _kept(run, step):
    """Return the reference that later steps read: of duplicates, the one that is not undone."""
    undone = {each.target for each in run.compensations(step)}
    gone = {each.target for each in run.compensations(step) if each.evidence.references}
    return min(step.evidence.references, key=lambda found: (found in undone, found in gone))
