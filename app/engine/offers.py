"""The web server offers a lone start to an idle worker, which stores and claims it in one commit.

An offer only saves time. Whatever is not answered with a yes is started in the ordinary way, and
since a start is known by its id, the two cannot both make a run.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from app.definitions.keywords import Undecided
from app.definitions.model import Definitions
from app.engine.engine import Engine
from app.engine.starting import Intent, errors_in, start_runs
from app.policy.access import Actor
from app.policy.frozen import frozen

Answer = Callable[[bool], None]
_PATIENCE = 0.05
_LAST_WORD = 5.0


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

    def send(self, offer: Offer) -> AbstractContextManager[Callable[[float], bool]]:
        """Gives a function that waits so many seconds for a yes."""


def start_run(engine: Engine, actor: Actor, intent: Intent, taker: Taker | None) -> bool:
    """Whether it is new."""

    def start_here() -> bool:
        [(_, is_new)] = start_runs(engine, actor, [intent], field="")
        return is_new

    known = engine.last_definitions
    if not (taker and taker.is_inviting() and known and _is_valid(known, intent)):
        return start_here()
    offer = Offer(intent, actor.name, known.version, time.monotonic() + _PATIENCE)
    with taker.send(offer) as says_yes:
        # If the ordinary start finds the run, only the worker knows whether that is its doing.
        return says_yes(_PATIENCE) or start_here() or says_yes(_LAST_WORD)


def _is_valid(definitions: Definitions, intent: Intent) -> bool:
    """Asked here, since a slow schema must not run under the worker's lock."""
    try:
        return not errors_in(definitions, intent)
    except Undecided:
        return False  # It may be a repeat, which no schema refuses.
