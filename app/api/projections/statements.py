"""Builds the API's view of a statement: its groups, its entries and how far it has been applied."""

from collections.abc import Sequence

from app.api.projections.bulk import bulk_view
from app.api.schemas.statements import COUNTED
from app.engine.masking.reader import MaskedReader
from app.engine.statements import preview
from app.engine.statements.preview import Statement
from app.policy.access import Actor
from app.policy.model.frozen import replace
from app.policy.statements.model import Group
from app.storage.runtime import bulks
from app.storage.runtime.bulks import Bulk, Status
from app.values import Json
from app.wording import statements as words

_EXAMPLES = 5


def statement_view(uow: MaskedReader, statement_id: str, actor: Actor) -> Json:
    statement, bulk, status = preview.find(uow.conn, statement_id)
    layout, interval = statement.layout, statement.interval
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
    }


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
            {"why": each.why, "count": each.count, "text": words.WHY[each.why]}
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
