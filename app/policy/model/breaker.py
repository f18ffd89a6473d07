"""The stored state of an adapter's circuit breaker. All workers share it."""

from app.policy.model.frozen import frozen
from app.policy.model.stored import Holds, stored


@frozen
class Outage:
    """The time for which a breaker is open, and the trials that have failed in it."""

    since: float = stored("since")
    # The adapter's version at the latest failure. A newer one is tried at once.
    version: str = stored("version", Holds.OURS)
    # When the latest trial failed, and the latest that left a new doubt. Both start at `since`.
    tried_at: float = stored("tried_at")
    doubted_at: float = stored("doubted_at")
    trials: int = stored("trials", default=0)
    doubts: int = stored("doubts", default=0)
    # While a trial is in flight: when it began, when to give up on its report, and whether losing
    # that report would leave a new doubt.
    trial_began_at: float | None = stored("trial_began_at", default=None)
    trial_ends_by: float = stored("trial_ends_by", default=0.0)
    trial_may_doubt: bool = stored("trial_may_doubt", default=False)
    is_trial_requested: bool = stored("is_trial_requested", default=False)


@frozen
class Breaker:
    # The steps whose writes have failed since the last meaningful answer.
    failing: tuple[str, ...] = stored("failing", Holds.OURS, default=())
    # Set while the breaker is open.
    outage: Outage | None = stored("outage", default=None)
    # After an outage: how many writes a worker may have in flight.
    ramp: int | None = stored("ramp", default=None)
    # While it ramps up: when each write that an external job has in flight times out.
    jobs: tuple[float, ...] = stored("jobs", default=())


CLOSED = Breaker()
