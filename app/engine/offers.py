"""The web server offers a lone start to an idle worker, which stores and claims it in one commit.

An offer only saves time. Whatever is not answered with a yes is started in the ordinary way, and
since a start is known by its id, the two cannot both make a run.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from app.engine.engine import Engine
from app.engine.starting import Intent, errors_in, start_runs
from app.policy.access import Actor
from app.policy.frozen import frozen

Answer = Callable[[bool], None]
_PATIENCE = 0.05


@frozen
class Offer:
    intent: Intent
    initiator: str
    valid_under: str  # The version of the definitions that its input was checked against.
    lapses_at: float  # By the monotonic clock, which one machine's processes share.

    @property
    def has_lapsed(self) -> bool:
        return time.monotonic() >= self.lapses_at


class Taker(Protocol):
    """The worker, as the web server knows it."""

    def is_inviting(self) -> bool: ...

    def send(self, offer: Offer, patience: float) -> AbstractContextManager[Callable[[], bool]]:
        """Gives a function that waits for the answer, each time for `patience` at most."""


def start_run(engine: Engine, actor: Actor, intent: Intent, taker: Taker | None) -> bool:
    """Whether it is new."""

    def start_here() -> bool:
        [(_, is_new)] = start_runs(engine, actor, [intent], field="")
        return is_new

    known = engine.last_definitions
    # Checked here, since a slow schema must not run under the worker's lock.
    if not (taker and taker.is_inviting() and known) or errors_in(known, intent):
        return start_here()
    offer = Offer(intent, actor.name, known.version, time.monotonic() + _PATIENCE)
    with taker.send(offer, _PATIENCE) as says_yes:
        # A slow commit is waited for by the ordinary start, which then finds the worker's run.
        return says_yes() or start_here() or says_yes()
