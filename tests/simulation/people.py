"""People of every role, who take available, unavailable, repeated and stale actions."""

from dataclasses import dataclass, replace

from app.engine.commands.submit import Command, submit
from app.engine.errors import IdInUse, Invalid, NotFound
from app.policy.access import Actor
from app.policy.actions.availability import Action, run_actions, step_actions
from app.policy.model.enums import ActionName, Role, State
from app.policy.model.step import Step
from tests.simulation import testimony
from tests.simulation.checks import commands, standing
from tests.simulation.stage import INITIATORS
from tests.simulation.truth import require

ADMIN = Actor("admin", Role.ADMIN)
ACTORS = (ADMIN, Actor("operator", Role.OPERATOR), *(Actor(n, Role.INITIATOR) for n in INITIATORS))
# The weights that a seed may give each action. Those that end a run early have lower ones.
_TASTES = {
    **dict.fromkeys(ActionName, (0.3, 3, 10)),
    ActionName.REVISE: (0.2, 1, 4),
    ActionName.RISK_DUPLICATE: (4, 60, 60),
    ActionName.CONFIRM: (1, 40, 40, 40),
    ActionName.WITHDRAW: (0.2, 1, 4),
    ActionName.RETRACT: (0.1, 1, 6),
    ActionName.ACCEPT_UNCERTAINTY: (0.02, 0.3, 3),
    **dict.fromkeys((ActionName.STOP, ActionName.WAIVE), (0.01, 0.05, 0.7)),
    ActionName.MARK_HANDLED: (0.02,),
}
_ATTENTION = {State.UNKNOWN: 3, State.DUPLICATED: 8, State.PENDING: 0.05, State.READY: 0.05}


@dataclass(frozen=True)
class Choice:
    """A command, with the page on which it was chosen."""

    actor: Actor
    command: Command
    offered: Action
    seen_step: Step | None
    seen_events: int
    is_fresh: bool = True


def _attention(run, name):
    return 1 if name is None else _ATTENTION.get(run.steps[name].state, 1)


def _follow_up_of(step):
    if step.state is State.DUPLICATED:
        return ActionName.WITHDRAW
    if step.evidence.in_doubt and step.evidence.references:
        return ActionName.ATTACH_RECEIPT
    return ActionName.CHECK if step.evidence.manual_references else None


class People:
    def __init__(self, story):
        self.story = story
        self.tastes = {name: story.chance.choice(odds) for name, odds in _TASTES.items()}
        self._open_pages, self.submitted, self._count = [], [], 0

    def act(self):
        chance, offers = self.story.chance, self.offers()
        is_sensible = chance.random() < 0.85
        weights = [
            self.tastes[action.name] * _attention(run, name) * (action.available == is_sensible)
            for run, name, action in offers
        ]
        # If few of the actions that they prefer are available, they mostly do nothing.
        (offer,) = chance.choices([*offers, None], [*weights, 1])
        if offer is None:
            return
        actor = chance.choice(ACTORS) if chance.random() < 0.2 else None
        choice = self.choose(*offer, actor)
        if chance.random() < 0.15:
            self._open_pages.append(replace(choice, is_fresh=False))
        else:
            self.submit(choice)

    def follow_up(self):
        """Act like a careful team: test a receipt, account for a send or repair a duplicate."""
        for run, name, action in self.offers():
            step = run.steps.get(name)
            if step and action.available and action.name is _follow_up_of(step):
                self.submit(self.choose(run, name, action))
                return

    def take(self, wanted):
        """Take the action on the first step in doubt that offers it."""
        for run, name, action in self.offers():
            if action.name is wanted and action.available and run.steps[name].evidence.in_doubt:
                self.submit(self.choose(run, name, action))
                return

    def retract_mistakes(self):
        """Take back the wrong receipts, after which every claim must match the ledger again."""
        for run, name, action in self.offers():
            if action.name is ActionName.RETRACT and action.available:
                for _ in [*self.story.truth.steps[f"{run.id}/{name}"].wrong_receipts]:
                    self.submit(self.choose(self.story.record.runs[run.id], name, action))

    def act_on_old_page(self):
        if self._open_pages:
            self.submit(self._open_pages.pop(0))

    def repeat(self):
        if not self.submitted:
            return
        story = self.story
        choice, first = story.chance.choice(self.submitted)
        story.say(f"{choice.actor.name} repeats {first.id}")
        again = submit(story.engine, choice.actor, choice.command)
        require(again == first, "an operation id gives one answer", again)
        try:
            other = submit(story.engine, choice.actor, replace(choice.command, revision=0))
        except IdInUse:
            other = None
        require(other is None, "an operation id serves one command", other)
        require(not story.check(), "a repeated command changes nothing", first.id)
        story.tally["command", "repeated"] += 1

    def offers(self):
        story, found = self.story, []
        with story.engine.read_only() as uow:
            for run_id, number in story.record.numbers.items():
                journal = uow.journal(number)
                run = journal.run
                found += [(run, None, each) for each in run_actions(run, uow.global_state).values()]
                for name in run.steps:
                    actions = step_actions(journal.context(name))
                    standing.check_offer(story, f"{run_id}/{name}", actions)
                    found += [(run, name, each) for each in actions.values()]
        return [offer for offer in found if offer[2].name is not ActionName.WAIT]

    def choose(self, run, name, action, actor=None):
        self._count += 1
        step = run.steps.get(name)
        if action.name is ActionName.CONFIRM:
            actor = actor or Actor(run.initiator, Role.INITIATOR)
        revision, fields = (step or run).revision, self._fields(action.name, step)
        command = Command(f"op-{self._count}", revision, action.name, run.id, name, fields)
        events = len(self.story.record.events[run.id])
        return Choice(actor or ADMIN, command, action, step, events)

    def submit(self, choice):
        story, command = self.story, choice.command
        run, is_false = story.record.runs[command.run], False
        step = run.steps.get(command.step)
        # Fill this in at the last moment, since what was true of an old page may no longer be.
        if command.action is ActionName.ATTACH_RECEIPT:
            fields, is_false = testimony.receipt(story, run, step)
            choice = replace(choice, command=replace(command, fields=fields))
        elif command.action is ActionName.RETRACT:
            fields, is_false = testimony.retraction(story, run, step)
            choice = replace(choice, command=replace(command, fields=fields))
        elif command.action is ActionName.APPROVE and step.approvals.other_account is not None:
            is_false = not testimony.is_same_account(step)
            if is_false and story.chance.random() >= story.mistakes:
                return
        story.say(f"{choice.actor.name} submits{' falsely' * is_false}", choice.command)
        try:
            operation = submit(story.engine, choice.actor, choice.command)
        except (Invalid, NotFound) as error:
            story.say(f"It is turned away: {error}")
            story.tally["command", error.code] += 1
            require(not story.check(), "an invalid command changes nothing", command)
            return
        self.submitted.append((choice, operation))
        story.tally["command", operation.refusal or "accepted"] += 1
        if operation.refusal:
            story.say(f"It is refused: {operation.refusal}")
        else:
            story.tally["action", command.action] += 1
            commands.learn(story, choice.command, is_false)
        commands.check_operation(story, choice, operation, story.check())

    def _fields(self, action, step):
        chance = self.story.chance
        fields = {"reason": "For the simulation."}
        if action is ActionName.REVISE:
            name = "amount" if chance.random() < 0.9 else "after"
            return {"input": {name: chance.randrange(100)}}
        if action is ActionName.WITHDRAW:
            return {**fields, "reference": chance.choice(step.evidence.references or ("none",))}
        if action in (ActionName.WAIVE, ActionName.ACCEPT_UNCERTAINTY):
            return {**fields, "proceed": chance.random() < 0.6}
        return fields
