"""The types that define a scenario."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from app.policy.access import Actor
from app.scenarios.drills import Cue
from app.scenarios.stage import INITIATOR, RUN, VISITOR, Stage


class Seat(StrEnum):
    """The role in which a URL shows a copy."""

    OPERATOR = auto()
    INITIATOR = auto()

    @property
    def actor(self) -> Actor:
        return VISITOR if self is Seat.OPERATOR else INITIATOR


class Surprise(Enum):
    """What goes wrong with the first action that the visitor submits."""

    COLLEAGUE_ACTS_FIRST = auto()
    REPLY_IS_LOST = auto()


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    story: str
    script: Callable[[Stage], None]  # Brings the engine to the moment at which the scenario opens.
    step: str  # The step of run w-17 that the scenario is about.
    drill: tuple[Cue, ...]
    page: str | None = None  # Where it opens, if not at that step.
    seat: Seat = Seat.OPERATOR
    surprise: Surprise | None = None

    @property
    def first_page(self) -> str:
        return self.page or self.home(self.seat)

    def home(self, seat: Seat) -> str:
        return f"/runs/{RUN}/steps/{self.step}" if seat is Seat.OPERATOR else f"/requests/{RUN}"
