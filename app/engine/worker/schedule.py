"""Finding the steps that a worker should claim now, and the time at which it should look again."""

from collections.abc import Callable, Mapping, Sequence

from app.engine.core.transaction import Transaction
from app.policy.rules.traffic import scheduling
from app.policy.rules.traffic.scheduling import Load
from app.storage.runtime import queue, traffic
from app.storage.runtime.queue import Due

# A worker's calls in flight, counted by adapter and lane.
Busy = Mapping[tuple[str, str], int]
Heads = Mapping[str, Mapping[str, float]]  # As `queue.heads` gives them.
# Bounds how long one transaction holds the write lock.
MOST_AT_ONCE = 256


def due_steps(
    uow: Transaction, busy: Busy, is_left: Callable[[str], bool]
) -> tuple[dict[str, list[Due]], list[str]]:
    """Return the steps to claim by adapter, and the adapters that are left to other workers.

    They are no more than can be sent at once, since a crash puts every claimed write in doubt.
    """
    chosen: dict[str, list[Due]] = {}
    left = []
    for adapter, due_at in queue.heads(uow.conn).items():
        if min(due_at.values()) > uow.now:
            continue
        if is_left(adapter):
            left.append(adapter)
            continue
        load = _load(uow, adapter, due_at, busy)
        if (load.breaker.outage or load.contract.rate) and scheduling.open_lanes(load, uow.now):
            uow.traffic.lock()  # Or two workers could both take the one trial, or the last call.
            load = _load(uow, adapter, due_at, busy)
        chosen[adapter] = scheduling.share(load, _waiting(uow, load), uow.now)
    return chosen, left


def next_due(uow: Transaction, busy: Busy, heads: Heads | None = None) -> float | None:
    """Leaves out a lane without a free slot: the end of one of its calls wakes the worker."""
    heads = queue.heads(uow.conn) if heads is None else heads
    loads = (_load(uow, *each, busy) for each in heads.items())
    times = (scheduling.opens_at(load, lane) for load in loads for lane in load.due_at)
    return min((at for at in times if at is not None), default=None)


def _load(uow: Transaction, adapter: str, due_at: Mapping[str, float], busy: Busy) -> Load:
    contract = uow.traffic.contract(adapter)
    own = {lane: calls for (name, lane), calls in busy.items() if name == adapter}
    counted = traffic.counted(uow.conn, adapter, uow.now) if contract.rate else (0, 0.0)
    return Load(contract, uow.traffic.breaker(adapter), due_at, own, *counted)


def _waiting(uow: Transaction, load: Load) -> Mapping[str, Sequence[Due]]:
    """Return, for each open lane, the steps that could have one of the free slots."""
    conn, adapter, now = uow.conn, load.contract.adapter, uow.now
    waiting, untried, longest = {}, {}, {}
    for lane in scheduling.open_lanes(load, now):
        if load.breaker.outage and scheduling.is_write_lane(lane):
            untried[lane] = queue.newest_untried(conn, adapter, lane, now)
            longest[lane] = queue.due(conn, adapter, lane, now, 1)
        else:
            find = queue.due_by_deadline if lane in scheduling.URGENT else queue.due
            most = min(scheduling.room(load, lane), MOST_AT_ONCE)
            waiting[lane] = find(conn, adapter, lane, now, most)
    return {**waiting, **scheduling.trial_candidates(untried, longest)}
