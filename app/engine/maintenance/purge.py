"""Removes user data from runs and from bulk actions, for retention and for erasures alike."""

from collections.abc import Callable, Container, Sequence
from urllib.parse import parse_qsl, urlencode

from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.policy.events import Event, RunPurged
from app.policy.model.frozen import replace
from app.policy.privacy.retention import REMOVED, scrubbed
from app.storage.maintenance import retention
from app.storage.runtime import runs, turns
from app.storage.runtime.bulks import Bulk, Group

MOST_AT_ONCE = 25
# The filters whose text may come from an input or a reply.
_TEXT_FILTERS = ("query", "contains", "reason", "reason_is")


def load(uow: UnitOfWork, number: int) -> tuple[Journal, list[Event]] | None:
    """Return None for an unreadable run. `verify` reports it, and it must not hold up others."""
    try:
        return uow.journal(number), runs.load_events(uow.conn, number)
    except (ValueError, KeyError):
        return None


def purge_runs(
    uow: UnitOfWork,
    numbers: Sequence[int],
    is_allowed: Callable[[Journal, Event], bool],
    purge: RunPurged,
    by: str,
) -> list[int]:
    """Purge the runs that are allowed, and return them.

    `is_allowed` is asked under each run's lock, and is given its last event.
    """
    rewritten = {}
    uow.fetch(numbers)
    for journal, events in filter(None, (load(uow, number) for number in numbers)):
        if is_allowed(journal, events[-1]):
            journal.add(None, purge, by)
            bare = ((event, scrubbed(event.data, purge.is_erasure)) for event in events)
            rewritten[journal.number] = {old.id: new for old, new in bare if new != old.data}
    uow.save()
    for number, changed in rewritten.items():
        retention.rewrite(uow.conn, number, changed)
    retention.remove_payloads(uow.conn, rewritten)
    turns.forget(uow.conn, rewritten)
    return [*rewritten]


def scrubbed_bulk(bulk: Bulk, is_erasure: bool, of_runs: Container[str] | None = None) -> Bulk:
    """Remove the text that a bulk action searched for, and its sentences about these runs, or all.

    Its steps were chosen when it was previewed, so it does the same without them.
    """

    def bare(group: Group) -> Group:
        is_about = of_runs is None or group.examples[0].partition("/")[0] in of_runs
        return replace(group, why=REMOVED, will=()) if is_about else group

    filters = [
        (name, REMOVED if name in _TEXT_FILTERS else text) for name, text in parse_qsl(bulk.filters)
    ]
    bulk = replace(bulk, filters=urlencode(filters), groups=tuple(map(bare, bulk.groups)))
    return scrubbed(bulk, is_erasure)
