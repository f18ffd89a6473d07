"""Sentences about a statement: what is wrong with a request, and what the comparison shows."""

from collections.abc import Mapping

from app.policy.statements.model import Group, Why
from app.policy.statements.request import Lack
from app.wording.phrases import count
from app.wording.tables import require_complete

NO_SUCH = (
    "There is no such statement. A preview is kept for a day, and one that was applied is kept "
    "until retention removes it."
)
DEFAULT_REASON = "Reconciled with a statement."
# For each, the field that it is about and its sentence.
LACKS = {
    Lack.ADAPTER_HAS_NO_EFFECTS: ("adapter", "It makes no effect that a statement could list."),
    Lack.KEY_OR_MATCH: (
        "key",
        "Name either the column that holds the keys (--key), or the columns that hold the steps' "
        "values (--match).",
    ),
    Lack.MATCH_FIELD: ("match", "Write each as input.FIELD=COLUMN, or as run.id=COLUMN."),
    Lack.REFERENCE_NEEDED: (
        "reference",
        "Name the column that holds the destination's id for each effect (--reference).",
    ),
    Lack.ONLY_OR_EVERY_ROW: (
        "only",
        "Statements also list fees, returns and refusals. Say either which rows are effects "
        "(--only COLUMN=VALUE), or that all of them are (--every-row).",
    ),
    Lack.COMPLETE_FROM_NEEDED: (
        "complete_from",
        "Give the time from which the file is complete (--complete-from). Matching by values and "
        "showing absence need both ends of that interval.",
    ),
    Lack.COMPLETE_TO_NEEDED: (
        "complete_to",
        "Give the time up to which the file is complete (--complete-to).",
    ),
    Lack.COMPLETE_TO_TOO_EARLY: ("complete_to", "The interval must end after it begins."),
    Lack.COMPLETE_TO_IN_FUTURE: (
        "complete_to",
        "This is in the future, so no file can be complete up to it. Check its time zone, or give "
        "the time of the export.",
    ),
    Lack.SETTLES_WITHIN_NEEDED: (
        "settles_within",
        "Say how long an effect can take to appear in a statement (--settles-within, such as 1d). "
        "The adapter has no `absent_after` to use instead.",
    ),
}
# For each group: what it counts, what it means, and what applying does.
_GROUPS = {
    Group.MISSING: (
        "step",
        "succeeded inside the interval, but not in the statement",
        "No step can be shown absent. Check the file's account, dates and columns first, and then "
        "ask the destination.",
    ),
    Group.DUPLICATED: (
        "step",
        "in the statement under two or more references",
        "Applying records the references that are new, and the step becomes duplicated.",
    ),
    Group.FOUND: (
        "step",
        "with no known effect, but in the statement",
        "Applying records a receipt that names the file's digest and the row.",
    ),
    Group.ABSENT: (
        "step",
        "in doubt, and not in a statement that would have to list the effect",
        "Applying records a receipt of absence. Nothing is sent until someone retries.",
    ),
    Group.UNDECIDED: ("step", "in doubt, and not settled by this statement", "Nothing changes."),
    Group.AMBIGUOUS: ("row", "that could not be taken as evidence", "Nothing changes."),
    Group.FOREIGN: ("row", "that no step of this adapter accounts for", "Nothing changes."),
    Group.CONFIRMED: ("step", "in the statement with the same reference", "Nothing changes."),
}
WHY = {
    Why.SEVERAL_STEPS: "The row fits several steps.",
    Why.SEVERAL_ROWS: "Several rows have the step's values.",
    Why.OTHER_REFERENCE: "The step's only row has another reference than the one on record.",
    Why.NO_REFERENCE: "The row has no reference.",
    Why.DAMAGED_REFERENCE: (
        "The row's reference cannot be trusted: it is rounded, cut or not text, or the row has "
        "more cells than there are headings. Export the file again, and do not edit it."
    ),
    Why.SHARED_REFERENCE: "The row's reference also belongs to another step.",
    Why.REFUSED_REFERENCE: "The destination is on record as having refused the row's reference.",
    Why.REFERENCES_DISAGREE: (
        "No success is listed with the reference that is on record. The reference column or the "
        "account is probably the wrong one."
    ),
    Why.OUTSIDE_INTERVAL: "The row has the values of a step that was sent outside the interval.",
    Why.ROW_LEFT_OUT: "The step has a row that does not count as an effect, such as a pending one.",
    Why.IN_FLIGHT: "A write of the step is in flight.",
    Why.ROW_AMBIGUOUS: "An ambiguous row could be the step's.",
    Why.ROW_SIMILAR: "A row resembles the step's key or values, and could be its effect.",
    Why.HAS_EFFECT: "The step has one known effect, and a statement cannot rule out a second.",
    Why.UNTRACEABLE: (
        "The write in doubt may have had another key, request or account than the step has now."
    ),
    Why.NO_VALUES: "The step's input lacks a matched field, or has been removed.",
    Why.NO_INTERVAL: "No interval was stated for which the file is complete.",
    Why.NEEDS_ADMIN: "Only an admin can state that a file is complete enough to show absence.",
    Why.SENT_BEFORE: "A write in doubt began before the interval.",
    Why.NOT_SETTLED: "A write in doubt ended too late to have settled by the end of the interval.",
    Why.CUT_SHORT: "The file ends in the middle of a row.",
    Why.SUCCESS_MISSING: "The file lacks a success from the interval, so it may lack this too.",
    Why.NO_LATER_EFFECT: (
        "The file lists no effect of ours that was sent after the step's last write, so it may "
        "stop too early. Use a later statement."
    ),
    Why.OTHER_INTERVAL: (
        "The file lists no effect of ours that was sent by the end of the interval, so it may be a "
        "later day's. Check the file, and state the whole interval that it covers."
    ),
    Why.NO_EARLIER_EFFECT: (
        "The file runs from newest to oldest, and lists no effect of ours from before the step's "
        "write, so it may be cut. Export it oldest first, or from an earlier day."
    ),
    Why.OTHER_ACCOUNT: (
        "The file lists no effect of ours that was sent to the same place with the same secrets, "
        "so it may be another account's."
    ),
    Why.ALREADY_KNOWN: "All of these references are on record already.",
}
require_complete(LACKS, Lack)
require_complete(_GROUPS, Group)
require_complete(WHY, Why)


def of_group(group: Group, size: int) -> tuple[str, str]:
    """Return what the group holds, and what applying it does."""
    noun, meaning, applying = _GROUPS[group]
    return f"{count(size, noun)} {meaning}.", applying


def headline(adapter: str, name: str, rows: int, counts: Mapping[Group, int]) -> str:
    said = ", ".join(f"{counts[group]:,} {group}" for group in Group if counts.get(group))
    return (
        f"{name} has {count(rows, 'row')}. Compared with {adapter}: {said or 'nothing to report'}."
    )


def left_out(rows: int, of: int) -> str | None:
    if rows and rows == of:
        return "No row counts as an effect. Check the values that were given for `only`."
    return f"Not counted as effects: {count(rows, 'row')}." if rows else None


def source(name: str, digest: str) -> str:
    return f"statement {name} ({digest})"


def no_column(name: str, lacking: str, columns: str) -> str:
    return f"{name} has no column {lacking}. Its columns are {columns}."


def no_such_field(field: str) -> str:
    return f"No step that could be in this statement has a text or a number at {field}."


def sensitive_field(field: str) -> str:
    return f"{field} is sensitive, so only an admin can match on it."
