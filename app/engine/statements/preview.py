"""Stores a statement's comparison as the preview of a bulk action, and reads it back.

Each entry is a member of that bulk action, and one with nothing to apply is left out. The file is
not kept, and neither is any cell but the references that applying would record.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from sqlalchemy import Connection

from app import values
from app.definitions.suggestions import suggestion
from app.engine.commands import bulk_preview
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Invalid, NotFound
from app.engine.masking.reader import MaskedReader
from app.engine.statements import findings, reading
from app.engine.statements.comparing import compare
from app.policy.access import ROLE_RANK, Actor
from app.policy.actions.bulk import INCOMPLETE
from app.policy.model.enums import ActionName
from app.policy.model.frozen import frozen
from app.policy.model.step import Evidence
from app.policy.model.stored import Holds, stored
from app.policy.statements import receipts
from app.policy.statements.model import Entry, Group, Interval, Layout, Why
from app.policy.statements.request import interval_of, lack_of
from app.storage.runtime import bulks, codec, runs
from app.storage.runtime.bulks import Bulk, Member, Status
from app.wording import statements as words

ACTION = "reconcile"


@dataclass(frozen=True)
class Request:
    id: str
    adapter: str
    name: str  # The file's.
    layout: Layout  # The adapter's `statement` fills in what this leaves open.
    complete_from: float | None = None
    complete_to: float | None = None
    reason: str | None = None


@frozen
class Tally:
    group: Group = stored("group")
    why: Why | None = stored("why")
    count: int = stored("count")


@frozen
class Statement:
    adapter: str = stored("adapter", Holds.OURS)
    name: str = stored("name", Holds.REASON)
    digest: str = stored("digest", Holds.OURS)
    layout: Layout = stored("layout")
    interval: Interval | None = stored("interval")
    rows: int = stored("rows")
    rows_left_out: int = stored("rows_left_out")
    tallies: tuple[Tally, ...] = stored("tallies")

    def count(self, group: Group) -> int:
        return sum(each.count for each in self.tallies if each.group is group)


def preview(engine: Engine, actor: Actor, request: Request, content: bytes) -> None:
    """Compare a statement without changing any step. Repeating the request changes nothing."""
    with engine.read_only() as reader:
        layout = request.layout.over(layout_of(reader, request.adapter))
        contract = reader.definitions.contracts[request.adapter]
        asked = (contract, layout, request.complete_from, request.complete_to, reader.now)
    if lack := lack_of(*asked):
        field, text = words.LACKS[lack]
        raise Invalid({field: [text]})
    rows, interval = reading.rows_of(content, request.name, layout), interval_of(*asked)
    digest = values.digest_of_bytes(content)
    del content  # The comparison needs the memory.
    with engine.read_only_unmasked() as uow:
        entries = compare(uow, actor, request.adapter, rows, layout, interval)
    statement = Statement(
        request.adapter,
        request.name,
        digest,
        layout,
        interval,
        len(rows),
        sum(not row.is_effect for row in rows),
        tuple(Tally(*key, n) for key, n in Counter((e.group, e.why) for e in entries).items()),
    )
    roles = [receipts.role_for(each.finding) for each in entries if each.finding]
    counts = {group: statement.count(group) for group in Group}
    bulk = Bulk(
        request.id,
        values.digest([actor.name, request, digest]),
        actor.name,
        ACTION,
        urlencode({"adapter": request.adapter}),
        request.reason,
        uow.now,
        matched=len(roles),
        groups=(),
        role=max(roles, key=ROLE_RANK.__getitem__, default=receipts.ROLE),
        headline=words.headline(request.adapter, request.name, len(rows), counts),
        detail=codec.dump(statement),
    )
    bulk_preview.store(engine, bulk, _members(statement, entries))


def purge(engine: Engine, before: float) -> None:
    """Delete the comparisons that ended by this time. Their receipts and audit entries stay."""
    with engine.store.write() as conn:
        bulks.expire_ended(conn, ACTION, before)
    bulk_preview.delete_expired(engine)


def layout_of(uow: UnitOfWork, adapter: str) -> Layout:
    """Return the adapter's `statement` settings, which are empty if it has none."""
    known = uow.definitions.document.get("adapters", {})
    if adapter not in known:
        raise NotFound(f"There is no adapter `{adapter}`. {suggestion(adapter, known)}")
    return uow.definitions.statements.get(adapter, Layout())


def find(conn: Connection, statement_id: str) -> tuple[Statement, Bulk, Status]:
    found = bulks.find(conn, statement_id)
    if found is None or found[0].action != ACTION or found[1].state in INCOMPLETE:
        raise NotFound(words.NO_SUCH)
    return codec.load(found[0].detail or "", Statement), *found


def entries_of(uow: MaskedReader, members: Sequence[Member]) -> Iterator[Entry]:
    """Yield the members' entries, with each reference masked as its run's page would mask it."""
    numbers = runs.numbers_of(uow.conn, {each.run for each in members}) if uow.marked else {}
    for member in members:
        own = values.decode(member.command or "")["fields"]["entry"]
        references = tuple(own["references"])
        if references and uow.marked:
            if mask := uow.mask(numbers[member.run]):
                references = mask.over(Evidence(references)).references
            uow.forget(numbers[member.run])
        place = (member.run or None, member.step or None)
        why = Why(own["why"]) if own["why"] else None
        yield Entry(Group(member.group_id or ""), *place, why, tuple(own["rows"]), references)


def _members(statement: Statement, entries: Sequence[Entry]) -> Iterator[Member]:
    source = words.source(statement.name, statement.digest)
    for place, each in enumerate(entries, 1):
        fields: values.Json = {
            "entry": {"why": each.why, "rows": each.rows, "references": each.references}
        }
        if each.finding:
            fields[findings.FIELD] = findings.field_for(each.finding, source)
        yield Member(
            place,
            each.run or "",
            each.step or "",
            each.revision,
            bulks.PENDING if each.finding else bulks.LEFT_OUT,
            each.group.value,
            bulk_preview.own_command(ActionName.ATTACH_RECEIPT, fields),
        )
