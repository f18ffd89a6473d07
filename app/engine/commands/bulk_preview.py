"""Stores the preview of a bulk action, in short transactions and without changing any step."""

import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from app import values
from app.adapters.call import trace_of
from app.engine.commands.adopt import what_it_will_do
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.errors import Forbidden, IdInUse
from app.engine.masking.reader import MaskedReader
from app.policy.access import Actor
from app.policy.actions import bulk as policy
from app.policy.actions.availability import basis_of
from app.policy.actions.bulk import BulkState, Choice
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, ErrorCode
from app.policy.model.frozen import replace
from app.policy.model.reasons import Reason
from app.storage.queries import listings
from app.storage.queries.filters import StepFilter
from app.storage.queries.listings import ListedStep
from app.storage.runtime import bulks
from app.storage.runtime.bulks import Bulk, Cursor, Group, Member
from app.wording import bulk as words
from app.wording.placeholders import fill, say, without_step_values

STORED_AT_ONCE, MOST_GROUPS = 1000, 50
_LOADED_AT_ONCE, _EXAMPLES, _KEPT_FOR, _GIVE_WAY_FOR = 100, 3, 24 * 3600.0, 1.0
log = logging.getLogger("counterfoil")


@dataclass(frozen=True)
class Request:
    id: str
    action: ActionName
    filters: str  # Unparsed, so a repeated request matches even with a relative time like `2h`.
    reason: str | None = None


def preview(engine: Engine, actor: Actor, request: Request, wanted: StepFilter) -> None:
    """Preview an action on the matching steps.

    Repeating the request changes nothing, or finishes a preview that was cut off.
    """
    if not actor.is_at_least(role := policy.role_for(request.action)):
        raise Forbidden(words.needs_role(role, actor.role))
    delete_expired(engine)
    with engine.read_only() as uow:
        cursor, definitions = Cursor(bulks.newest_run(uow.conn)), uow.stored_state.definitions
    empty = Bulk(
        **vars(request),
        digest=values.digest([actor.name, request]),
        actor=actor.name,
        previewed_at=engine.clock(),
        matched=0,
        groups=(),
        role=role,
        needs_reason=policy.needs_reason(request.action),
        definitions=definitions if policy.rests_on_definitions(request.action) else None,
        cursor=cursor,
    )
    while bulk := _unfinished(engine, empty):
        builder = _Builder(actor, bulk)
        # One snapshot for each part, so that each step matched the filters at its revision.
        with engine.read_only() as uow:
            longer = builder.read_next_part(uow, wanted)
        if not _extend(engine, bulk, longer, builder.members, is_last=longer.cursor is None):
            time.sleep(_GIVE_WAY_FOR)  # A repeat of this request is doing the same work.


def store(engine: Engine, bulk: Bulk, members: Iterable[Member]) -> None:
    """Store a preview that the caller has made. Its members have commands from `own_command`.

    If a preview with this id and digest is already stored, that one stays.
    """
    delete_expired(engine, unfinished=bulk.id)
    if _unfinished(engine, bulk):
        rest, is_last = iter(members), False
        while not is_last:
            part = [*islice(rest, STORED_AT_ONCE)]
            if not _extend(engine, bulk, bulk, part, is_last := len(part) < STORED_AT_ONCE):
                raise IdInUse(f"Another request is storing the bulk action {bulk.id}.")


def own_command(action: ActionName, fields: Mapping[str, Any]) -> str:
    """Return a member's command. `fields` are as in a `Command`, and must be valid as JSON."""
    if policy.accepts_a_risk(action):
        raise ValueError(f"Action {action} accepts a risk, so it is never taken in bulk.")
    return values.text({"action": action, "fields": fields})


def delete_expired(engine: Engine, unfinished: str | None = None) -> None:
    """Delete old previews that nobody confirmed, and whatever else is marked as expired."""
    with engine.store.write() as conn:
        bulks.expire(conn, engine.clock() - _KEPT_FOR, unfinished)
        has_more = bulks.delete_some_expired(conn, STORED_AT_ONCE)
    while has_more:
        time.sleep(0.002)  # Other writers poll for SQLite's lock, and need a gap to find it free.
        with engine.store.write() as conn:
            has_more = bulks.delete_some_expired(conn, STORED_AT_ONCE)


def _unfinished(engine: Engine, new: Bulk) -> Bulk | None:
    """Add the preview if it is new, and return it as stored unless it is complete."""
    with engine.store.write() as conn:
        if (found := bulks.find(conn, new.id)) is None:
            bulks.add(conn, new)
            return new
    known, status = found
    if known.digest != new.digest:
        raise IdInUse(f"The id {known.id} was used for another bulk action.")
    return known if status.state is BulkState.PREVIEWING else None


def _extend(engine: Engine, old: Bulk, new: Bulk, members: list[Member], is_last: bool) -> bool:
    """Store the next part of a preview, unless another request has changed the preview."""
    with engine.store.write() as conn:
        found = bulks.find(conn, old.id)
        if found is None or found[0] != old or found[1].state is not BulkState.PREVIEWING:
            return False
        bulks.add_members(conn, new.id, members)
        bulks.save(conn, new, BulkState.PREVIEWED if is_last else BulkState.PREVIEWING)
    return True


class _Builder:
    """Adds one part to a preview. It includes or leaves out each step, and counts it in a group."""

    def __init__(self, actor: Actor, bulk: Bulk) -> None:
        assert bulk.cursor is not None
        self.members: list[Member] = []
        self._actor, self._bulk, self._action = actor, bulk, ActionName(bulk.action)
        self._cursor, self._groups = bulk.cursor, {group.id: group for group in bulk.groups}
        self._included_run = bulk.cursor.included_run  # A run's steps are read one after another.

    def read_next_part(self, uow: MaskedReader, wanted: StepFilter) -> Bulk:
        """Return the preview with the next steps added. It has no cursor if none was left."""
        last = (self._cursor.run, self._cursor.position)
        keys = listings.steps_after(uow.conn, wanted, last, STORED_AT_ONCE)
        keys = [key for key in keys if key[0] <= self._cursor.newest_run]
        for start in range(0, len(keys), _LOADED_AT_ONCE):
            # A reader caches every run that it reads, so use a new one for each batch.
            reader = MaskedReader(uow.conn, uow.catalog, uow.stored_state, uow.now, writes=False)
            listed = listings.load_steps(uow.conn, keys[start : start + _LOADED_AT_ONCE])
            reader.fetch([each.number for each in listed])
            for each in listed:
                self._add(reader, each, wanted.get("state") or ())
        return replace(
            self._bulk,
            matched=self._bulk.matched + len(keys),
            groups=tuple(sorted(self._groups.values(), key=lambda g: (not g.included, -g.count))),
            cursor=Cursor(self._cursor.newest_run, *keys[-1], self._included_run) if keys else None,
        )

    def _add(self, uow: MaskedReader, listed: ListedStep, states: Collection[str]) -> None:
        run, step, state = listed.run.id, listed.step.name, listed.columns.state
        seen = None
        try:
            journal = uow.journal(listed.number)
            ctx = journal.context(step)
            choice = policy.choose(ctx, self._actor, self._action, [self._included_run], states)
            seen = basis_of(ctx, self._action) if choice.included else None
            group = self._group_of(choice, state, ctx, partial(_will, journal, step, self._action))
        except Exception as error:
            log.error("Run %s cannot be previewed:\n%s", run, trace_of(error))
            group = self._group_of(Choice(False, ErrorCode.EXECUTION_FAILED), state, None, list)
        if group.included:
            self._included_run = run
        place = self._bulk.matched + len(self.members) + 1
        outcome = bulks.PENDING if group.included else bulks.LEFT_OUT
        own = values.text({"basis": seen}) if seen else None
        self.members.append(Member(place, run, step, listed.step.revision, outcome, group.id, own))
        examples = (*group.examples, f"{run}/{step}")[:_EXAMPLES]
        self._groups[group.id] = replace(group, count=group.count + 1, examples=examples)

    def _group_of(
        self,
        choice: Choice,
        state: str,
        ctx: StepContext | None,
        sentences: Callable[[], list[str]],
    ) -> Group:
        key = [choice.included, choice.reason, state]
        group_id, is_mixed = _id_of(key), False
        if choice.included:
            with without_step_values():
                own_id = _id_of([*key, *dict.fromkeys(sentences())])
            is_mixed = own_id not in self._groups and len(self._groups) >= MOST_GROUPS
            group_id = group_id if is_mixed else own_id
        if group_id in self._groups:
            return self._groups[group_id]
        said: tuple[str, ...] = ()
        if ctx is None or not isinstance(choice.reason, Reason):
            why = words.LEFT_OUT[choice.reason]
        else:
            # Name only the rule. Its error may quote the input, and this stored sentence is not
            # covered by retention, or by marking a field as sensitive later.
            why = say(choice.reason, ctx, faults=fill("{rules}", ctx))
            if choice.included:
                said = (*sentences(), *[words.MIXED] * is_mixed)
        return Group(choice.included, choice.reason, state, 0, (), why, said, group_id)


def _will(journal: Journal, step: str, action: ActionName) -> list[str]:
    return what_it_will_do(journal, journal.context(step), action)


def _id_of(key: list[Any]) -> str:
    return values.digest(key)[-12:]
