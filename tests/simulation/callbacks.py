"""Sends destinations' callbacks: in any order, more than once, misdirected, forged or reversing."""

from dataclasses import replace

from app.adapters.callback_signatures import Unsigned
from app.engine.inbound.callbacks import receive_callback
from app.policy.model.enums import ActionName, RunState
from tests.simulation.destinations import step_of
from tests.simulation.editions import SERVICES
from tests.simulation.truth import require
from tests.support.guards import SECRET, signed

_FORGED = "whsec_c29tZWJvZHkgZWxzZSdzIHNlY3JldA=="


class Callbacks:
    def __init__(self, story):
        self.story, self._heard = story, set()

    def send(self):
        story, chance = self.story, self.story.chance
        if chance.random() < 0.25 and self.reverse():
            return
        news = story.destinations.announcements
        due = [number for number, (at, *_) in enumerate(news) if at <= story.now]
        if not due:
            return
        number = chance.choice([each for each in due if each not in self._heard] or due)
        _, adapter, body = news[number]
        fate = chance.choice(("arrives",) * 6 + ("misdirected", "forged"))
        if fate == "misdirected":
            others = (name for name, it in SERVICES.items() if it.calls_back and name != adapter)
            adapter = chance.choice([*others])
        story.say(f"Callback {number} to {adapter} {fate}", body)
        request = signed(body, f"msg-{number}", _FORGED if fate == "forged" else SECRET)
        try:
            heard = receive_callback(story.engine, adapter, *request, {"HOOK": SECRET})
        except Unsigned:
            heard = "unsigned"
        usual = "repeated" if number in self._heard else "recorded"
        expected = {"misdirected": "ignored", "forged": "unsigned"}.get(fate, usual)
        require(heard == expected, "a callback counts once, and if it is genuine", (heard, body))
        story.tally["callback", heard] += 1
        if heard == "recorded":
            self._learn(number, body)
        require(bool(story.check()) == (heard == "recorded"), "only news is recorded", body)

    def reverse(self):
        """Take back an effect, whether or not the engine knows of it, and report that at once.

        The destination goes on listing it and replaying it under its key. Its other callbacks may
        still be on their way, and it reports the reversal again later under another id.
        """
        story, ledger = self.story, self.story.destinations.ledger
        standing = [
            (name, index)
            for name, effects in ledger.items()
            for index, effect in enumerate(effects)
            if effect.place and SERVICES[effect.place[2]].calls_back and effect.is_done(story.now)
        ]
        if not standing:
            return False
        name, index = story.chance.choice(standing)
        effect, own = ledger[name][index], story.truth.steps[name]
        ledger[name][index] = replace(effect, refused=True, decided_at=story.now)
        body = {"type": "returned", "key": effect.key, "id": effect.reference}
        story.destinations.announcements.append((story.now, effect.place[2], body))
        step = story.record.step(name)
        is_known = effect.reference in step.evidence.references
        is_last = step.evidence.references == (effect.reference,) and not step.decisions.waived
        if is_known and not own.mistakes and story.chance.random() < 0.3:
            body = {**body, "key": None}
        story.say(f"{effect.reference} is reversed", body)
        own.reversed[effect.reference] = effect.key
        own.held |= is_last
        request = signed(body, f"reversal-{effect.reference}")
        heard = receive_callback(story.engine, effect.place[2], *request, {"HOOK": SECRET})
        require(heard == "recorded", "a reversal is recorded", body)
        story.tally["callback", "reversal"] += 1
        story.check()
        is_open = story.record.runs[name.partition("/")[0]].state is RunState.OPEN
        is_asking = is_open and story.record.step(name).ending is None
        require(is_asking or not is_last, "a reversal asks a person", name)
        if story.chance.random() < 0.5:
            self._retry(name)
        return True

    def _retry(self, name):
        """Have a person retry the step, which chance alone would take hundreds of seeds to do."""
        people = self.story.people
        for run, step, action in people.offers():
            if (f"{run.id}/{step}", action.name) == (name, ActionName.RETRY) and action.available:
                people.submit(people.choose(run, step, action))
                return

    def _learn(self, number, body):
        self._heard.add(number)
        if body["type"] == "made":
            own = self.story.truth.steps[step_of(body["key"])]
            own.told.add(body["id"])
            own.told_done.add(body["id"])
