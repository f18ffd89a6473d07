"""The queues of `one_at_a_time`: which run holds a value's turn, and which wait for it.

Every change is made under one lock. So of a run that closes and a run that starts at the same
time, one always sees the other.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, bindparam, delete, func, select, update

from app.policy.rules.workflows.turns import Turn, next_to_go
from app.storage.backends.statements import Prepared, Statement, Writer, among, listed
from app.storage.runtime import traffic
from app.storage.tables import runs, turns

_ADD = Writer(turns, ("run", "queue", "turn"), "add")
_SET = Writer(turns, ("run", "turn", "due_at"), "change")
_TURN = Prepared(lambda _: select(turns.c.turn).where(turns.c.run == bindparam("run")))


def _heads(database: str) -> Statement:
    """For each given run's queue, find the run that holds the turn and the first that waits."""
    other = turns.alias()
    first = select(func.min(other.c.run)).where(other.c.queue == turns.c.queue)
    of_turn = (first.where(other.c.turn == each.value) for each in (Turn.HELD, Turn.WAITING))
    heads = select(*(each.scalar_subquery() for each in of_turn))
    return heads.select_from(turns).where(among(database, turns.c.run, "numbers"))


def _due(database: str) -> Statement:
    found = select(turns.c.run).where(turns.c.due_at.is_not(None)).order_by(turns.c.due_at)
    found = found.limit(bindparam("most"))
    if database == "sqlite":
        return found
    return found.join_from(turns, runs).with_for_update(of=runs, key_share=True, skip_locked=True)


_HEADS, _DUE = Prepared(_heads), Prepared(_due)


def join(conn: Connection, queues: Mapping[int, str]) -> None:
    """Put new runs at the end of their queues. Call `pass_on` for them afterwards."""
    _ADD.write(conn, [(run, queue, Turn.WAITING.value) for run, queue in queues.items()])


def pass_on(conn: Connection, changed: Mapping[int, Turn], now: float) -> None:
    """Store these runs' turns, and give the turn in each of their queues to the next run."""
    traffic.lock(conn)  # A second lock could deadlock with this one.
    # A run that waits may have been given its turn since it was read.
    waiting = [run for run, turn in changed.items() if turn is Turn.WAITING]
    if waiting:
        reopened = update(turns).where(turns.c.run.in_(waiting), turns.c.turn == Turn.OVER.value)
        conn.execute(reopened.values(turn=Turn.WAITING.value))
    others = ((run, turn) for run, turn in changed.items() if turn is not Turn.WAITING)
    _SET.write(conn, [(run, turn.value, None) for run, turn in others])
    chosen = {next_to_go(*heads) for heads in _HEADS.rows(conn, numbers=listed(changed))}
    _SET.write(conn, [(run, Turn.HELD.value, now) for run in chosen if run is not None])


def take_due(conn: Connection, most: int) -> list[int]:
    """Return and lock the runs that were given their turn, and have yet to be advanced."""
    if numbers := [number for (number,) in _DUE.rows(conn, most=most)]:
        _SET.write(conn, [(number, Turn.HELD.value, None) for number in numbers])
    return numbers


def is_held_by(conn: Connection, run: int) -> bool:
    return _TURN.rows(conn, run=run) == [(Turn.HELD.value,)]


def holder_before(conn: Connection, run: int) -> str | None:
    """Return the id of the run whose closing this one waits for."""
    queue = select(turns.c.queue).filter_by(run=run).scalar_subquery()
    holders = select(runs.c.id).join_from(turns, runs).limit(1)
    found: str | None = conn.scalar(
        holders.where(turns.c.queue == queue, turns.c.turn == Turn.HELD.value, turns.c.run != run)
    )
    return found


def forget(conn: Connection, numbers: Collection[int]) -> None:
    conn.execute(delete(turns).where(turns.c.run.in_(numbers)))
