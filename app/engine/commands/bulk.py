"""Previews a bulk action, then submits one ordinary command for each step in the preview."""

import logging
from dataclasses import dataclass
from time import monotonic

from sqlalchemy import Connection

from app import values
from app.adapters.call import trace_of
from app.engine.commands.submit import Command, submit
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Forbidden, IdInUse, NotFound
from app.engine.masking.reader import MaskedReader
from app.policy.access import Actor
from app.policy.actions.bulk import Choice, choose, may_carry_out
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, ErrorCode
from app.policy.model.frozen import replace
from app.policy.model.reasons import Reason
from app.storage.queries import listings
from app.storage.queries.filters import StepFilter
from app.storage.queries.listings import ListedStep
from app.storage.runtime import bulks
from app.storage.runtime.bulks import Bulk, Group, Member
from app.storage.store import StoreUnavailable
from app.wording import bulk as words
from app.wording.actions import will
from app.wording.placeholders import fill, say

MOST_STEPS, AT_ONCE = 10_000, 100
_EXAMPLES, _KEPT_FOR, _SECONDS_AT_ONCE = 3, 24 * 3600.0, 2.0
log = logging.getLogger("counterfoil")


@dataclass(frozen=True)
class Request:
    id: str
    action: ActionName
    filters: str  # Unparsed, so a repeated request matches even with a relative time like `2h`.
    reason: str | None = None


def preview(engine: Engine, actor: Actor, request: Request, wanted: StepFilter) -> Bulk:
    """Store a preview without changing any step. Repeating the request returns the same one."""
    digest = values.digest([actor.name, request])
    builder = _PreviewBuilder(request.action)
    # Read from one snapshot, so that each step matched the filters at its recorded revision.
    with engine.read_only() as uow:
        if known := bulks.find(uow.conn, request.id):
            return _same(known, digest)
        positions, matched = listings.page_of_steps(uow.conn, wanted, "oldest", 0, MOST_STEPS)
        for start in range(0, len(positions), AT_ONCE):
            # A reader caches every run that it reads, so use a new one for each batch.
            reader = MaskedReader(uow.conn, uow.catalog, uow.stored_state, uow.now, writes=False)
            listed = listings.load_steps(uow.conn, positions[start : start + AT_ONCE])
            reader.fetch([each.number for each in listed])
            for each in listed:
                builder.add(reader, each)
    bulk = Bulk(
        **vars(request),
        digest=digest,
        actor=actor.name,
        previewed_at=engine.clock(),
        matched=matched,
        groups=tuple(sorted(builder.groups.values(), key=lambda g: (not g.included, -g.count))),
    )
    with engine.store.write() as conn:
        if known := bulks.find(conn, request.id):
            return _same(known, digest)
        bulks.forget_unconfirmed(conn, bulk.previewed_at - _KEPT_FOR)
        bulks.add(conn, bulk, builder.members)
    return bulk


def advance(engine: Engine, actor: Actor, bulk_id: str) -> Bulk:
    """Submit the next batch of commands. Their operation ids are fixed, so repeats are safe."""
    with engine.store.write() as conn:
        bulk = stored(conn, bulk_id)
        if not may_carry_out(actor, bulk.actor):
            raise Forbidden(words.only_its_author(bulk.actor))
        bulks.confirm(conn, bulk_id, engine.clock())
        waiting = bulks.members(conn, bulk_id, [bulks.PENDING], 0, AT_ONCE)
    outcomes, answer_by = {}, monotonic() + _SECONDS_AT_ONCE
    for member, _ in waiting:
        outcomes[member.place] = _submit(engine, actor, bulk, member)
        if monotonic() > answer_by:
            break
    with engine.store.write() as conn:
        bulks.mark(conn, bulk_id, outcomes)
    return bulk


def stored(conn: Connection, bulk_id: str) -> Bulk:
    if bulk := bulks.find(conn, bulk_id):
        return bulk
    raise NotFound(words.NO_SUCH)


def operation_id(bulk: Bulk, member: Member) -> str:
    return f"bulk:{bulk.id}:{member.place}"


def _same(known: Bulk, digest: str) -> Bulk:
    if known.digest != digest:
        raise IdInUse(f"The id {known.id} was used for another bulk action.")
    return known


def _submit(engine: Engine, actor: Actor, bulk: Bulk, member: Member) -> str:
    fields = {"reason": bulk.reason} if bulk.reason else {}
    command = Command(
        operation_id(bulk, member), member.revision, bulk.action, member.run, member.step, fields
    )
    try:
        return submit(engine, actor, command).refusal or bulks.ACCEPTED
    except IdInUse as error:
        return error.code
    except StoreUnavailable:
        raise
    except Exception as error:  # One broken run must not block the others forever.
        log.error("Run %s refused a bulk action:\n%s", member.run, trace_of(error))
        return ErrorCode.EXECUTION_FAILED


class _PreviewBuilder:
    """Separates the included steps from the others, and counts both by reason and state."""

    def __init__(self, action: ActionName) -> None:
        self.action = action
        self.members: list[Member] = []
        self.groups: dict[tuple[Choice, str], Group] = {}
        self._runs: set[str] = set()

    def add(self, uow: UnitOfWork, listed: ListedStep) -> None:
        run, step, ctx = listed.run.id, listed.step.name, None
        try:
            ctx = uow.journal(listed.number).context(step)
            choice = choose(ctx, self.action, self._runs)
        except Exception as error:
            log.error("Run %s cannot be previewed:\n%s", run, trace_of(error))
            choice = Choice(False, ErrorCode.EXECUTION_FAILED)
        if choice.included:
            self._runs.add(run)
            self.members.append(Member(len(self.members) + 1, run, step, listed.step.revision))
        key = (choice, listed.columns.state)
        group = self.groups.get(key) or self._group(*key, ctx)
        examples = (*group.examples, f"{run}/{step}")[:_EXAMPLES]
        self.groups[key] = replace(group, count=group.count + 1, examples=examples)

    def _group(self, choice: Choice, state: str, ctx: StepContext | None) -> Group:
        if ctx is None or not isinstance(choice.reason, Reason):
            return Group(False, choice.reason, state, 0, (), words.LEFT_OUT[choice.reason], ())
        said = tuple(will(ctx, self.action)) if choice.included else ()
        # Name only the rule. Its error may quote the input, and this stored sentence is not
        # covered by retention, or by marking a field as sensitive later.
        why = say(choice.reason, ctx, faults=fill("{rules}", ctx))
        return Group(choice.included, choice.reason, state, 0, (), why, said)
