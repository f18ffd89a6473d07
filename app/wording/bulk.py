"""Sentences about a bulk action's preview and progress."""

from app.policy.actions.bulk import NOT_ASKED_FOR, ROLE_TOO_LOW, SAME_RUN, BulkState
from app.policy.actions.spec import BulkScope
from app.policy.actions.table import SPECS
from app.policy.model.enums import ActionName, ErrorCode
from app.wording.actions.table import WORDING
from app.wording.phrases import count
from app.wording.store import RUN_UNREADABLE

NO_SUCH = "There is no such bulk action. A preview that is not used is kept for a day."
NEEDS_REASON = "Give a reason. It is recorded with each step."
MIXED = "What happens to the other steps of this group differs. Use narrower filters to see it."
# Why a step is left out, when the cause is not that the action is unavailable.
LEFT_OUT: dict[str, str] = {
    SAME_RUN: "A stop covers the whole run, and another step of this run is included.",
    ROLE_TOO_LOW: "For this step, the action needs a higher role than yours.",
    NOT_ASKED_FOR: (
        "The destination rejected this input, and is likely to again. "
        "To retry such steps, filter by the state “Rejected”."
    ),
    ErrorCode.EXECUTION_FAILED: RUN_UNREADABLE,
}
REFUSALS = {
    "stale_revision": "Changed after the preview.",
    "definitions_changed": "The definitions changed after the preview.",
    "action_unavailable": "The action was no longer available.",
    "forbidden": "The author did not have the role that it needs.",
    "cancelled": "The bulk action was cancelled first.",
    "invalid": "The values for this step did not fit its evidence.",
    "id_in_use": "Its operation id had been used for another command.",
    "execution_failed": "Counterfoil's own code raised an error on its run.",
}
_UNCHANGED = "Nothing has been changed. A step that changes after this preview is left alone."
_ENDINGS = {
    BulkState.INTERRUPTED: " It was interrupted before an upgrade, and waits for {author}.",
    BulkState.CANCELLED: " It was cancelled by {by}.",
    BulkState.REFUSED: " It ended early, because {author} no longer had the role.",
}
_ON_RUNS = {name for name, spec in SPECS.items() if spec.bulk is BulkScope.EACH_RUN}


def headline(action: ActionName, included: int, previewed: int, matched: int) -> str:
    if not matched:
        return "No step matches these filters."
    template = WORDING[action].bulk_headline
    assert template is not None
    said = template.format(
        included=included, runs=count(included, "run"), steps=count(previewed, "step")
    )
    if matched > previewed:  # Release 0.3.0 previewed at most 10,000 steps.
        said += f" These are the oldest of {matched:,}; the rest need another bulk action."
    return said


def needs_role(needed: str, held: str) -> str:
    return f"This needs the role {needed}, and yours is {held}."


def only_its_author(author: str, role: str) -> str:
    return f"Only {author}, who saw this preview, can carry it out. It needs the role {role}."


def button(action: str, pending: int) -> str:
    return f"{action.capitalize()} {count(pending, 'run' if action in _ON_RUNS else 'step')}"


def progress(
    state: BulkState, included: int, pending: int, accepted: int, author: str, by: str | None
) -> str:
    """Say how far a bulk action has got. `by` is who cancelled it."""
    if state is BulkState.PREVIEWED:
        return _UNCHANGED
    said = f"{accepted:,} of {included:,} accepted"
    if refused := included - pending - accepted:
        said += f", {refused:,} not applied"
    said += f", {pending:,} still to submit." if pending else "."
    return said + _ENDINGS.get(state, "").format(author=author, by=by)


def outlook(moving: int, resolved: int, dead: int) -> str:
    return (
        f"Of those accepted: {resolved:,} resolved, {moving:,} under way, "
        f"{dead:,} waiting for a person."
    )
