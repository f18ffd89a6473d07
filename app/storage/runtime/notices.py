"""The outbox of alerts and callbacks.

A notice is written in the transaction of its change, and deleted in the one that starts the run
which delivers it. No cursor is kept, so the order of commits does not matter.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, insert, select, text

from app import values
from app.policy.alerts import AlertState, Throttle
from app.storage.backends.statements import Prepared, among, listed
from app.storage.runtime.batch import Batch, Notice
from app.storage.tables import OUR_OWN, console, notices, paces, runs, steps


class Head(NamedTuple):
    """A topic's most urgent notice."""

    topic: str
    arose_at: float
    tell_by: float
    throttle: Throttle | None


class Waiting(NamedTuple):
    number: int
    run: int
    about: str


class StepSummary(NamedTuple):
    """A step's names and codes, for an alert. Nothing here comes from an input or a reply."""

    number: int
    run: str
    workflow: str
    initiator: str
    test: bool
    step: str
    adapter: str
    error: str | None
    alert_state: AlertState


_NEXT = Prepared(
    lambda _: (
        select(notices.c.topic, notices.c.arose_at, notices.c.tell_by)
        .where(notices.c.topic > bindparam("after"))
        .order_by(notices.c.topic, notices.c.tell_by)
        .limit(1)
    )
)
_THROTTLE = Prepared(
    lambda _: select(paces.c.told_at, paces.c.quiet).where(paces.c.topic == bindparam("topic"))
)
_STEPS_OF_RUNS = Prepared(
    lambda database: (
        select(*runs.c["number", "id", "workflow", "initiator", "test"])
        .add_columns(*steps.c["name", "adapter", "error", *AlertState._fields])
        .join_from(runs, steps)
        .where(among(database, runs.c.number, "numbers"))
        .order_by(runs.c.number, steps.c.position)
    )
)


def add(conn: Connection, number: int, added: Sequence[Notice]) -> None:
    batch = Batch()
    batch.add_notices(number, added)
    batch.write(conn)


def heads(conn: Connection) -> Iterator[Head]:
    """Yield each topic's most urgent notice, with one index lookup per topic."""
    topic = ""
    while rows := _NEXT.rows(conn, after=topic):
        topic, arose_at, tell_by = rows[0]
        throttle = next(map(Throttle._make, _THROTTLE.rows(conn, topic=topic)), None)
        yield Head(topic, arose_at, tell_by, throttle)


def waiting(conn: Connection, topic: str, most: int | None = None) -> list[Waiting]:
    found = select(*notices.c["number", "run", "about"]).filter_by(topic=topic)
    return [*map(Waiting._make, conn.execute(found.order_by(notices.c.tell_by).limit(most)))]


def remove(conn: Connection, numbers: Collection[int]) -> None:
    """Delete notices by number, since others may have been committed after these were read."""
    wanted = among(conn.dialect.name, notices.c.number, "numbers")
    conn.execute(delete(notices).where(wanted), {"numbers": listed(numbers)})


def remove_all(conn: Connection) -> None:
    for table in (notices, paces):
        conn.execute(delete(table))


def take(conn: Connection, topic: str, most: int | None = None) -> list[Waiting]:
    found = waiting(conn, topic, most)
    remove(conn, [each.number for each in found])
    return sorted(found)


def set_throttle(conn: Connection, topic: str, throttle: Throttle) -> None:
    conn.execute(delete(paces).filter_by(topic=topic))
    conn.execute(insert(paces).values(topic=topic, **throttle._asdict()))


def steps_of(conn: Connection, numbers: Collection[int]) -> list[StepSummary]:
    rows = _STEPS_OF_RUNS.rows(conn, numbers=listed(numbers))
    return [StepSummary._make((*row[:8], AlertState._make(row[8:]))) for row in rows]


def run_id(conn: Connection, number: int) -> str:
    return str(conn.scalar(select(runs.c.id).filter_by(number=number)))


def key_seed(conn: Connection, number: int) -> str | None:
    """Return only a run's `key_seed`, since the rest of the run may be unreadable."""
    text = conn.execute(select(runs.c.facts).filter_by(number=number)).scalar_one()
    seed: str | None = None
    with suppress(ValueError, AttributeError):
        seed = values.decode(text).get("key_seed")
    return seed


def undelivered(conn: Connection) -> list[tuple[str, bool, int]]:
    """Count the alert and callback steps on the worklist, by adapter and by `dead`."""
    groups = (steps.c.adapter, steps.c.dead)
    counting = select(*groups, func.count()).where(text(OUR_OWN)).group_by(*groups)
    return [(adapter, dead, size) for adapter, dead, size in conn.execute(counting)]


def console_url(conn: Connection) -> str | None:
    url: str | None = conn.scalar(select(console.c.url))
    return url


def set_console_url(conn: Connection, url: str | None) -> None:
    conn.execute(delete(console))
    if url is not None:
        conn.execute(insert(console).values(url=url))
