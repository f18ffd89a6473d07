"""Builds the API's view of a bulk action: its preview and its progress."""

from app.engine.masking.reader import MaskedReader
from app.policy.access import Actor
from app.policy.actions.bulk import may_carry_out
from app.storage.runtime import bulks
from app.storage.runtime.bulks import Bulk, Group
from app.values import Json
from app.wording import bulk as words
from app.wording.states import STATES


def bulk_view(uow: MaskedReader, bulk: Bulk, actor: Actor) -> Json:
    counts, since = bulks.count_outcomes(uow.conn, bulk.id), bulks.count_since(uow.conn, bulk.id)
    confirmed_at = bulks.confirmed_at(uow.conn, bulk.id)
    included, previewed = sum(counts.values()), sum(group.count for group in bulk.groups)
    pending, accepted = counts.pop(bulks.PENDING, 0), counts.pop(bulks.ACCEPTED, 0)
    return {
        **vars(bulk),
        "groups": [_group(uow, group) for group in bulk.groups],
        "confirmed_at": confirmed_at,
        "permitted": may_carry_out(actor, bulk.actor),
        "included": included,
        "left_out": previewed - included,
        "beyond_limit": bulk.matched - previewed,
        "pending": pending,
        "accepted": accepted,
        "stale": counts.get("stale_revision", 0),
        "refused": sum(counts.values()),
        "refusals": [
            {"outcome": outcome, "count": size, "text": words.REFUSALS[outcome]}
            for outcome, size in sorted(counts.items())
        ],
        "since": since,
        "headline": words.headline(bulk.action, included, previewed, bulk.matched),
        "button": words.button(bulk.action, pending),
        "message": words.progress(included, pending, accepted) if confirmed_at else words.UNCHANGED,
        "outlook": words.outlook(**since) if accepted else None,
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
