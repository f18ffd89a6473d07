"""Sends destinations' callbacks: in any order, more than once, to the wrong adapter, or forged."""

from app.adapters.inbound_callbacks import Unsigned
from app.engine.inbound.callbacks import receive_callback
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

    def _learn(self, number, body):
        self._heard.add(number)
        if body["type"] == "made":
            own = self.story.truth.steps[step_of(body["key"])]
            own.told.add(body["id"])
            own.told_done.add(body["id"])
