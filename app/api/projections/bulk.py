"""Builds the API's view of a bulk action: its preview and its progress."""

from sqlalchemy import Connection

from app.engine.commands.bulk import operation_id
from app.engine.masking.reader import MaskedReader
from app.policy.access import Actor
from app.policy.actions.bulk import may_carry_out
from app.policy.model.enums import ActionName
from app.storage.runtime import bulks
from app.storage.runtime.bulks import Bulk, Group, Member, Status
from app.values import Json
from app.wording import bulk as words
from app.wording.states import STATES


def bulk_row(conn: Connection, bulk: Bulk, status: Status) -> Json:
    counts = bulks.count_outcomes(conn, bulk.id, status.state)
    included = sum(counts.values())
    left_out = sum(group.count for group in bulk.groups if not group.included)
    pending, accepted = counts.pop(bulks.PENDING, 0), counts.pop(bulks.ACCEPTED, 0)
    return {
        **vars(bulk),
        **status._asdict(),
        "included": included,
        "left_out": left_out,
        "pending": pending,
        "accepted": accepted,
        "stale": counts.get("stale_revision", 0),
        "refused": sum(counts.values()),
        "refusals": [
            {"outcome": outcome, "count": size, "text": words.REFUSALS[outcome]}
            for outcome, size in sorted(counts.items())
        ],
        "message": words.progress(
            status.state, included, pending, accepted, bulk.actor, status.cancelled_by
        ),
    }


def bulk_view(uow: MaskedReader, bulk: Bulk, status: Status, actor: Actor) -> Json:
    row, since = bulk_row(uow.conn, bulk, status), bulks.count_since(uow.conn, bulk.id)
    previewed = row["included"] + row["left_out"]
    return {
        **row,
        "groups": [_group(uow, group) for group in bulk.groups],
        "permitted": may_carry_out(actor, bulk.actor, bulk.role),
        "beyond_limit": max(0, bulk.matched - previewed),
        "since": since,
        "headline": bulk.headline
        or words.headline(ActionName(bulk.action), row["included"], previewed, bulk.matched),
        "button": words.button(bulk.action, row["pending"]),
        "outlook": words.outlook(**since) if row["accepted"] else None,
    }


def member_view(bulk: Bulk, member: Member) -> Json:
    group = next((each for each in bulk.groups if each.id and each.id == member.group_id), None)
    is_left_out = member.outcome == bulks.LEFT_OUT
    return {
        **member._asdict(),
        "group": member.group_id,
        "reason": group.reason if group else None,
        "operation_id": None if is_left_out else operation_id(bulk, member),
    }


def _group(uow: MaskedReader, group: Group) -> Json:
    """Mask the group's stored sentences again, in case a field has since become sensitive."""
    shown = {**vars(group), "headline": STATES[group.state]}
    first = uow.find(group.examples[0].partition("/")[0]) if uow.marked else None
    if first and (mask := uow.mask(first.number)):
        shown |= {
            "why": mask.mask_message(group.why),
            "will": [*map(mask.mask_message, group.will)],
        }
    return shown
