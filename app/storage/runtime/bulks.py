"""Stores bulk actions: each one's preview, its steps, and how far it has got."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from app.policy.accounts import has_expired
from app.policy.actions.bulk import OPEN, BulkState
from app.policy.model.enums import Role
from app.policy.model.frozen import frozen
from app.policy.model.stored import Holds, stored
from app.storage.backends.statements import Writer
from app.storage.runtime import codec
from app.storage.tables import accounts, bulk_steps, bulks, runs, steps, tokens

PENDING, ACCEPTED, LEFT_OUT = "pending", "accepted", "left_out"
OUTDATED = "definitions_changed"
# What the pending steps of a bulk action count as once it has ended early. Their rows are not
# rewritten, so that ending a large one takes no long write lock.
_REST = {BulkState.CANCELLED: "cancelled", BulkState.REFUSED: "forbidden"}


@frozen
class Group:
    """Steps with the same state, the same reason to be included or left out, and the same result.

    `why` and `will` describe the first of them.
    """

    included: bool = stored("included")
    reason: str = stored("reason", Holds.OURS)
    state: str = stored("state", Holds.OURS)
    count: int = stored("count")
    examples: tuple[str, ...] = stored("examples", Holds.OURS)
    why: str = stored("why", Holds.OURS)
    will: tuple[str, ...] = stored("will", Holds.OURS)
    # Its members name it by this. A preview made by 0.3.0 has none.
    id: str | None = stored("id", Holds.OURS, default=None)


@frozen
class Cursor:
    """How far an unfinished preview has read."""

    newest_run: int = stored("newest_run")  # Runs that start during the preview are not read.
    run: int = stored("run", default=0)
    position: int = stored("position", default=0)
    included_run: str = stored("included_run", Holds.OURS, default="")  # The latest one.


@frozen
class Bulk:
    id: str = stored("id", Holds.OURS)
    digest: str = stored("digest", Holds.OURS)  # Of the whole request, its author included.
    actor: str = stored("actor", Holds.OURS)
    # An action's name, or a verb for the whole if each member has a command of its own.
    action: str = stored("action", Holds.OURS)
    filters: str = stored("filters", Holds.OURS)
    reason: str | None = stored("reason", Holds.REASON)
    previewed_at: float = stored("previewed_at")
    matched: int = stored("matched")
    groups: tuple[Group, ...] = stored("groups")
    role: Role = stored("role", default=Role.OPERATOR)  # Its author needs this until it ends.
    needs_reason: bool = stored("needs_reason", default=False)
    # If this is set, no command is submitted under another version of the definitions.
    definitions: str | None = stored("definitions", Holds.OURS, default=None)
    # These two are for a preview that another module made. `detail` is that module's own JSON.
    headline: str | None = stored("headline", Holds.OURS, default=None)
    detail: str | None = stored("detail", Holds.OURS, default=None)
    cursor: Cursor | None = stored("cursor", default=None)


class Status(NamedTuple):
    state: BulkState
    confirmed_at: float | None
    ended_at: float | None
    cancelled_by: str | None


class Member(NamedTuple):
    place: int
    run: str
    step: str
    revision: int
    outcome: str = PENDING
    group_id: str | None = None
    command: str | None = None  # Its own action and fields, as JSON.


_ADD = Writer(bulk_steps, ("bulk", *Member._fields), "add")
_MARK = Writer(bulk_steps, ("bulk", "place", "outcome"), "change")
_WHOLE = select(bulks.c.record, *(bulks.c[name] for name in Status._fields))


def find(conn: Connection, bulk_id: str) -> tuple[Bulk, Status] | None:
    row = conn.execute(_WHOLE.filter_by(id=bulk_id)).first()
    return None if row is None else _loaded(*row)


def newest_first(
    conn: Connection, states: Collection[str], offset: int, limit: int
) -> tuple[list[tuple[Bulk, Status]], int]:
    """Return a page of those in these states, or else of all confirmed ones, and the total."""
    wanted = bulks.c.state.in_(states) if states else bulks.c.confirmed_at.is_not(None)
    began_at = func.coalesce(bulks.c.confirmed_at, bulks.c.previewed_at)
    found = _WHOLE.where(wanted).order_by(began_at.desc(), bulks.c.id).offset(offset).limit(limit)
    total = conn.execute(select(func.count()).select_from(bulks).where(wanted)).scalar_one()
    return [_loaded(*row) for row in conn.execute(found)], total


def every(conn: Connection, ended_by: float | None = None) -> Iterator[Bulk]:
    """Yield all bulk actions, or those that had ended by a time."""
    found = select(bulks.c.record).execution_options(yield_per=100)
    if ended_by is not None:
        # Release 0.3.0 did not record the end.
        ended_at = func.coalesce(bulks.c.ended_at, bulks.c.confirmed_at)
        found = found.where(bulks.c.state.not_in(OPEN), ended_at <= ended_by)
    return (codec.load(record, Bulk) for record in conn.scalars(found))


def ids_in(conn: Connection, *states: BulkState) -> Sequence[str]:
    return conn.scalars(select(bulks.c.id).where(bulks.c.state.in_(states))).all()


def _loaded(record: str, state: str, *rest: Any) -> tuple[Bulk, Status]:
    return codec.load(record, Bulk), Status(BulkState(state), *rest)


def add(conn: Connection, bulk: Bulk) -> None:
    row = {"id": bulk.id, "previewed_at": bulk.previewed_at, "record": codec.dump(bulk)}
    conn.execute(insert(bulks).values(**row, state=BulkState.PREVIEWING))


def save(conn: Connection, bulk: Bulk, state: BulkState) -> None:
    conn.execute(update(bulks).filter_by(id=bulk.id).values(record=codec.dump(bulk), state=state))


def add_members(conn: Connection, bulk_id: str, added: Sequence[Member]) -> None:
    _ADD.write(conn, [(bulk_id, *each) for each in added])


def newest_run(conn: Connection) -> int:
    return conn.scalar(select(func.max(runs.c.number))) or 0


def expire(conn: Connection, before: float, unfinished: str | None = None) -> None:
    """Mark for deletion the old unconfirmed previews, and this one if it is not complete."""
    is_old = bulks.c.confirmed_at.is_(None) & (bulks.c.previewed_at < before)
    is_dropped = (bulks.c.id == unfinished) & (bulks.c.state == BulkState.PREVIEWING)
    conn.execute(update(bulks).where(is_old | is_dropped).values(state=BulkState.EXPIRED))


def expire_ended(conn: Connection, action: str, before: float) -> None:
    """Mark for deletion the bulk actions of one kind that ended by this time."""
    for record, *_ in conn.execute(_WHOLE.where(bulks.c.ended_at <= before)).all():
        if (bulk := codec.load(record, Bulk)).action == action:
            conn.execute(update(bulks).filter_by(id=bulk.id).values(state=BulkState.EXPIRED))


def delete_some_expired(conn: Connection, most: int) -> bool:
    """Delete up to `most` rows of an expired preview. Return False if there is no such preview."""
    for bulk_id in ids_in(conn, BulkState.EXPIRED):
        deleting = delete(bulk_steps).where(_page(conn, bulk_id, [], 0, most))
        if conn.execute(deleting).rowcount < most:
            conn.execute(delete(bulks).filter_by(id=bulk_id))
        return True
    return False


def confirm(conn: Connection, bulk: Bulk, now: float, role: Role, token: str | None) -> None:
    """Set it running. `token` is the digest of the author's token, if they used one."""
    save(conn, bulk, BulkState.RUNNING)
    at = func.coalesce(bulks.c.confirmed_at, now)
    conn.execute(
        update(bulks).filter_by(id=bulk.id).values(confirmed_at=at, role=role, token=token)
    )


def end(conn: Connection, bulk_id: str, state: BulkState, now: float, by: str | None) -> None:
    ending = update(bulks).filter_by(id=bulk_id)
    conn.execute(ending.values(state=state, ended_at=now, cancelled_by=by))


def authors_role(conn: Connection, bulk: Bulk, now: float) -> Role | None:
    """Return the role that the author has now, through the token or account that confirmed it."""
    role, token = conn.execute(select(bulks.c.role, bulks.c.token).filter_by(id=bulk.id)).one()
    # Someone who opened the database directly has no account, and so no role to lose.
    if account := conn.execute(select(accounts).filter_by(name=bulk.actor)).first():
        role = account.role
        if token:
            held = conn.execute(select(tokens).filter_by(digest=token, revoked_at=None)).first()
            role = held.role if held and not has_expired(held.expires_at, now) else None
        if account.disabled_at is not None:
            return None
    return Role(role) if role else None


def pending(conn: Connection, bulk_id: str, limit: int) -> list[Member]:
    return _members(conn, bulk_id, [bulk_steps.c.outcome == PENDING], 0, limit)


def page_of_members(
    conn: Connection, bulk_id: str, state: BulkState, wanted: Mapping[str, Any]
) -> tuple[list[Member], int]:
    """Return a page of the steps of an `outcome` or a `group`, or else of the included ones."""
    rest, column = _REST.get(state, PENDING), bulk_steps.c.outcome
    tests = [bulk_steps.c.group_id == wanted["group"]] if "group" in wanted else []
    if outcomes := wanted.get("outcome"):
        as_stored = [each for each in outcomes if each != PENDING] + [PENDING] * (rest in outcomes)
        tests.append(column.in_(as_stored))
    tests = tests or [column != LEFT_OUT]
    found = _members(conn, bulk_id, tests, wanted["offset"], wanted["limit"])
    counting = select(func.count()).where(bulk_steps.c.bulk == bulk_id, *tests)
    shown = [each._replace(outcome=rest) if each.outcome == PENDING else each for each in found]
    return shown, conn.execute(counting).scalar_one()


def _members(
    conn: Connection, bulk_id: str, tests: Sequence[ColumnElement[bool]], offset: int, limit: int
) -> list[Member]:
    found = select(*(bulk_steps.c[name] for name in Member._fields)).order_by(bulk_steps.c.place)
    found = found.where(_page(conn, bulk_id, tests, offset, limit))
    return [*map(Member._make, conn.execute(found))]


def _page(
    conn: Connection, bulk_id: str, tests: Sequence[ColumnElement[bool]], offset: int, limit: int
) -> ColumnElement[bool]:
    """Find a page of members, and return a test for their rows.

    Asked for whole rows, SQLite would not use the index, and would read past the finished ones.
    PostgreSQL's statistics take a new bulk action to have one member. So it would repeat a subquery
    for each member, and would read them all if the list of places came without its range.
    """
    place, is_member = bulk_steps.c.place, bulk_steps.c.bulk == bulk_id
    places = select(place).where(is_member, *tests).order_by(place).offset(offset).limit(limit)
    found = conn.scalars(places).all()
    return (
        is_member & place.in_(found) & place.between(min(found, default=0), max(found, default=0))
    )


def mark(conn: Connection, bulk_id: str, outcomes: Mapping[int, str]) -> None:
    _MARK.write(conn, [(bulk_id, place, outcome) for place, outcome in outcomes.items()])


def count_outcomes(conn: Connection, bulk_id: str, state: BulkState) -> dict[str, int]:
    """Count the included steps by their outcome."""
    counting = select(bulk_steps.c.outcome, func.count()).filter_by(bulk=bulk_id)
    counts: dict[str, int] = dict(conn.execute(counting.group_by(bulk_steps.c.outcome)).all())
    counts.pop(LEFT_OUT, None)
    if (rest := _REST.get(state)) and PENDING in counts:
        counts[rest] = counts.get(rest, 0) + counts.pop(PENDING)
    return counts


def count_since(conn: Connection, bulk_id: str) -> dict[str, int]:
    """Count the steps whose operations were accepted as now moving, resolved or dead."""
    is_moving = steps.c.next_at.is_not(None)
    is_at_rest = ~is_moving & ~steps.c.dead
    counting = (
        select(
            func.count().filter(is_moving).label("moving"),
            func.count().filter(is_at_rest, steps.c.ending.is_not(None)).label("resolved"),
            func.count().filter(steps.c.dead).label("dead"),
        )
        .join_from(bulk_steps, runs, runs.c.id == bulk_steps.c.run)
        .join(steps, (steps.c.run == runs.c.number) & (steps.c.name == bulk_steps.c.step))
        .where(bulk_steps.c.bulk == bulk_id, bulk_steps.c.outcome == ACCEPTED)
    )
    return conn.execute(counting).one()._asdict()
