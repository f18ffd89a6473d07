"""What an adapter's destination promises."""

from app.policy.model.enums import Consequence, Mode
from app.policy.model.frozen import frozen, replace
from app.policy.model.plan import SIGNAL

DONE_WITHIN = 24 * 3600.0


@frozen
class Lookup:
    absent_after: float | None = None
    attempts: int = 20
    by_input: bool = False  # It asks or judges by the step's input, and not by its key alone.
    by_key: bool = False
    version: str = ""  # It covers what is asked and how it is read.
    is_later: bool = False  # It was added or corrected after the step's write.


@frozen
class Retry:
    attempts: int = 5
    backoff: float = 1.0
    max_backoff: float = 300.0


@frozen
class Rate:
    calls: int
    seconds: float


@frozen
class Contract:
    adapter: str
    version: str = ""
    effect: str = "an effect"
    if_duplicated: str | None = None
    consequence: Consequence = Consequence.NORMAL
    mode: Mode = Mode.WRITE
    timeout: float = 30.0
    holds_for: float | None = None
    marks_replays: bool = False
    lookup: Lookup | None = None
    queues: bool = False
    poll_every: float | None = None
    done_within: float = DONE_WITHIN  # How long work may stay queued before a person is told.
    limit_holds_adapter: bool = True
    retry: Retry = Retry()
    concurrency: int = 32
    rate: Rate | None = None
    has_breaker: bool = False
    records: bool = False  # The effect is a request kept here for the team, and nothing more.
    # Set if the user's own job makes the write: how long a due one may wait for that job.
    job_within: float | None = None
    calls_back: bool = False
    reverses: bool = False  # A callback can report that an effect later failed or was returned.
    sends_uuid: bool = False  # The destination may know a step only by its `key_uuid`.
    computes: bool = False  # Its write computes values from the input, and does not only copy them.
    place: str = ""  # A digest of where its write is sent.
    callback_refusal: str = ""  # A digest of `callback.rejected`.


def undefined(adapter: str) -> Contract:
    """Return the contract of a step that waits for a signal, or whose adapter was deleted."""
    if not adapter.startswith(SIGNAL):
        return Contract(adapter)
    return Contract(adapter, effect=f"the signal “{adapter.removeprefix(SIGNAL)}”", mode=Mode.READ)


def weaker(old: Contract, current: Contract | None, adopted: str | None = None) -> Contract:
    """Return only what both versions promise (rule 7). A deleted adapter promises nothing."""
    if current is None:
        return replace(old, holds_for=None, marks_replays=False, lookup=None)
    if current.version == old.version:
        return old
    holds_for = None
    if old.holds_for is not None and current.holds_for is not None:
        holds_for = min(old.holds_for, current.holds_for)
    return replace(
        old,
        holds_for=holds_for,
        marks_replays=old.marks_replays and current.marks_replays,
        lookup=_lookup_for(old, current, adopted == current.version),
        queues=old.queues or current.queues,
        done_within=current.done_within,
        retry=replace(old.retry, attempts=min(old.retry.attempts, current.retry.attempts)),
    )


def _lookup_for(old: Contract, current: Contract, is_adopted: bool) -> Lookup | None:
    """Use a lookup that was added or corrected after the write, but never to show absence."""
    new = current.lookup
    if new is None:
        return None
    # If the write has moved as well, the old lookup is the one that asks where the step was sent.
    has_moved = old.place != current.place and not is_adopted
    if old.lookup and (old.lookup.version == new.version or has_moved):
        return _weaker_lookup(old.lookup, new)
    return replace(new, absent_after=None, is_later=True) if new.by_key or is_adopted else None


def _weaker_lookup(old: Lookup, current: Lookup) -> Lookup:
    attempts = min(old.attempts, current.attempts)
    if old.absent_after is None or current.absent_after is None:
        return replace(old, absent_after=None, attempts=attempts)
    return replace(old, absent_after=max(old.absent_after, current.absent_after), attempts=attempts)
