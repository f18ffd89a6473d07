"""Destinations that also refuse our credentials, and note which item each effect was for."""

import json

from app.adapters.transport import Reply
from tests.simulation.destinations import Destinations, step_of

OUR_FAULT = (401, 403)


class FlowDestinations(Destinations):
    def __init__(self, chance, shapes):
        super().__init__(chance)
        # A run of many steps would seldom get far if its writes failed as often as in other seeds.
        self.fates[0] *= chance.choice((2, 6, 15))
        self.fates[3] += 1
        self.refusals *= 0.3
        self.unauthorized = chance.choice((0, 0, 0.1, 0.25))
        # Chance alone would seldom reject the last step, which leaves the most to roll back.
        self._declined = [*shapes.workflows["long"]["steps"]][-1:] * (chance.random() < 0.4)
        self.rejected = set()  # The steps whose request itself was refused.
        self.lines = {}  # By reference.

    def recover(self):
        super().recover()
        self.unauthorized = 0

    def _write(self, exchange, request, arrives_at):
        if self.chance.random() < self.unauthorized:
            exchange.answer = Reply(self.chance.choice(OUR_FAULT), {}, b'{"error": "Bad key"}')
        else:
            super()._write(exchange, request, arrives_at)

    def _carry_out(self, exchange, request, arrives_at, fate):
        step = step_of(request.headers["Key"])
        if step.partition("/")[2].removesuffix(".1") in self._declined and fate == "done":
            fate = self.chance.choice(("rejected", "rejected", "done"))
        super()._carry_out(exchange, request, arrives_at, fate)
        effect = exchange.effect
        if exchange.answer.status == 422 or (effect and effect.refused):
            self.rejected.add(step)
        if effect:
            self.lines[effect.reference] = json.loads(request.body)["input"].get("line")
