"""Sentences about an erasure: why a run is left alone, and what stays."""

from collections.abc import Mapping

from app.policy.privacy.retention import PurgeStatus
from app.wording.phrases import count, series
from app.wording.tables import require_complete

STATUSES = {
    PurgeStatus.ERASABLE: "Its data can be erased.",
    PurgeStatus.ERASED: "Its data has been erased.",
    PurgeStatus.IN_DOUBT: "A step is in doubt, and settling that needs the data. Settle it first.",
    PurgeStatus.OWED_DECISION: "It stopped short. Withdraw or waive each of its effects first.",
    PurgeStatus.OPEN: "It is still open. Let it finish, or stop it.",
    PurgeStatus.CALL_PENDING: "A lookup or a report has yet to be recorded. Try again shortly.",
    PurgeStatus.NOT_HANDLED: "It holds the only copy of a request. Mark it as handled first.",
    PurgeStatus.STORE_PAUSED: "The store was restored or copied. Resume it first.",
    PurgeStatus.CHANGED: "It has changed since the preview. Preview it again.",
    PurgeStatus.UNREADABLE: "It cannot be read. `counterfoil verify` says why.",
    PurgeStatus.NOT_FOUND: "There is no run with this id.",
}
require_complete(STATUSES, PurgeStatus)

NO_SELECTION = "Choose the runs: by their ids, by a value that they hold, or by filters."
FIELD_NEEDS_QUERY = "It narrows the search for a value. Give the value too."
REASON_NAMES_THEM = "It holds the value to erase, and the audit list would keep it. Reword it."
STAYS = (
    "Run ids, keys, references, digests, times and who acted stay, as does the audit list. "
    "Backups, exports and the destinations keep what they have."
)
INCOMPLETE = "The erasure is incomplete."
INTERRUPTED = "Some runs may have been erased. Run this command again for the rest."
LOG_IN_USE = (
    "A reader kept SQLite's write-ahead log from being emptied, so it may still hold the data. "
    "Try again."
)
NOT_COMPACTED = (
    "The SQLite file's unused space may still hold a copy of a destination's reply. The file is "
    "large, and writes wait while it is rewritten. At a quiet time, run this again with --compact."
)
PLACES = {
    "run_ids": "run id",
    "batch_names": "run's batch name",
    "references": "reference",
    "audit_entries": "audit record",
    "pauses": "pause reason",
    "definitions": "stored definition",
}


def stays_in(counts: Mapping[str, int]) -> str:
    places = series(count(number, PLACES[place]) for place, number in counts.items())
    return f"The value also occurs where it cannot be erased: in {places}."


def outlook(erasable: int, untouched: int, bulk_actions: int) -> str:
    text = f"{count(erasable, 'run')} can be erased, and {untouched:,} cannot."
    if bulk_actions:
        text += f" The value would be removed from {count(bulk_actions, 'bulk action')}."
    return text


def result(erased: int, untouched: int) -> str:
    return f"Erased: {count(erased, 'run')}. Not touched: {untouched:,}."
