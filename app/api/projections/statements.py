"""Builds the API's view of a statement: its groups, its entries and how far it has been applied."""

from collections.abc import Sequence

from app.api.projections.bulk import bulk_view
from app.api.projections.destinations import query_of
from app.api.schemas.statements import COUNTED
from app.engine.masking.reader import MaskedReader
from app.engine.statements import preview
from app.engine.statements.preview import Statement
from app.engine.statements.reading import Column
from app.policy.access import Actor
from app.policy.model.frozen import replace
from app.policy.statements.cells import exact
from app.policy.statements.model import Group, Layout
from app.sheets.table import key_of
from app.storage.queries.listings import page_of_steps
from app.storage.runtime import bulks
from app.storage.runtime.bulks import Bulk, Status
from app.values import Json
from app.wording import statements as words
from app.wording.statement_advice import advice

_EXAMPLES = 5


def statement_view(uow: MaskedReader, statement_id: str, actor: Actor) -> Json:
    statement, bulk, status = preview.find(uow.conn, statement_id)
    layout, interval = statement.layout, statement.interval
    retryable = {"absent_in": bulk.id, "dead": True, "retryable": True}
    has_absences = status.confirmed_at is not None and statement.count(Group.ABSENT)
    return {
        **vars(statement),
        **bulk_view(uow, bulk, status, actor),
        "digest": statement.digest,
        "settings": replace(layout, settles_within=interval.settles_within) if interval else layout,
        "complete_from": interval and interval.start,
        "complete_to": interval and interval.end,
        "note": words.left_out(statement.rows_left_out, statement.rows),
        "counts": {str(group): statement.count(group) for group in COUNTED},
        "undecided": statement.count(Group.UNDECIDED),
        "summary": [
            _group(uow, statement, bulk, status, group) for group in Group if statement.count(group)
        ],
        "to_retry": page_of_steps(uow.conn, retryable, "oldest", 0, 1)[1] if has_absences else 0,
        "retry_filters": query_of(retryable),
    }


def spelled_as_in(columns: Sequence[Column], layout: Layout) -> Layout:
    """Return the layout with the file's own spelling of each column and value that it has."""
    names = {key_of(each.name): each.name for each in columns}
    cells = {(each.name, exact(cell)): cell for each in columns for cell, _ in each.values}

    def name(column: str) -> str:
        return names.get(key_of(column), column)

    return replace(
        layout,
        key=layout.key and name(layout.key),
        match=tuple((field, name(column)) for field, column in layout.match),
        reference=layout.reference and name(layout.reference),
        only=tuple((name(c), cells.get((name(c), exact(v)), v)) for c, v in layout.only),
    )


def entry_views(
    uow: MaskedReader, statement_id: str, groups: Sequence[Group], offset: int, limit: int
) -> tuple[list[Json], int]:
    """Return a page of the entries of these groups, in the groups' order, and their total."""
    statement, bulk, status = preview.find(uow.conn, statement_id)
    items: list[Json] = []
    for group in groups:
        if offset < statement.count(group) and len(items) < limit:
            items += _entries(uow, bulk, status, group, offset, limit - len(items))
        offset = max(offset - statement.count(group), 0)
    return items, sum(map(statement.count, groups))


def _group(
    uow: MaskedReader, statement: Statement, bulk: Bulk, status: Status, group: Group
) -> Json:
    text, will = words.of_group(group, statement.count(group))
    tallies = sorted(statement.tallies, key=lambda each: -each.count)
    return {
        "group": group,
        "count": statement.count(group),
        "text": text,
        "will": will,
        "reasons": [
            {
                "why": each.why,
                "count": each.count,
                "text": words.WHY[each.why],
                "advice": advice(each.why) if group is Group.UNDECIDED else None,
            }
            for each in tallies
            if each.group is group and each.why
        ],
        "examples": _entries(uow, bulk, status, group, 0, _EXAMPLES),
    }


def _entries(
    uow: MaskedReader, bulk: Bulk, status: Status, group: Group, offset: int, limit: int
) -> list[Json]:
    wanted = {"group": group.value, "offset": offset, "limit": limit}
    members, _ = bulks.page_of_members(uow.conn, bulk.id, status.state, wanted)
    return [
        {
            **entry._asdict(),
            "text": entry.why and words.WHY[entry.why],
            "outcome": None if member.outcome == bulks.LEFT_OUT else member.outcome,
        }
        for member, entry in zip(members, preview.entries_of(uow, members), strict=True)
    ]
