"""Sentences about a bulk action's preview and progress."""

from app.policy.actions.bulk import SAME_RUN
from app.policy.actions.spec import BulkScope
from app.policy.actions.table import SPECS
from app.policy.model.enums import ActionName, ErrorCode
from app.wording.actions import WORDING
from app.wording.phrases import count
from app.wording.store import RUN_UNREADABLE

UNCHANGED = "Nothing has been changed. A step that changes after this preview is left alone."
NO_SUCH = "There is no such bulk action. A preview that is not used is kept for a day."
# Why a step is left out, when the cause is not that the action is unavailable.
LEFT_OUT: dict[str, str] = {
    SAME_RUN: "A stop covers the whole run, and another step of this run is included.",
    ErrorCode.EXECUTION_FAILED: RUN_UNREADABLE,
}
REFUSALS = {
    "stale_revision": "Changed after the preview.",
    "action_unavailable": "The action was no longer available.",
    "forbidden": "Your role does not allow it.",
    "id_in_use": "Its operation id had been used for another command.",
    "execution_failed": "Counterfoil's own code raised an error on its run.",
}


def headline(action: ActionName, included: int, previewed: int, matched: int) -> str:
    if not matched:
        return "No step matches these filters."
    template = WORDING[action].bulk_headline
    assert template is not None
    said = template.format(
        included=included, runs=count(included, "run"), steps=count(previewed, "step")
    )
    if matched > previewed:
        said += f" These are the oldest of {matched:,}; the rest need another bulk action."
    return said


def only_its_author(author: str) -> str:
    return f"Only {author}, who saw this preview, can carry it out."


def button(action: ActionName, pending: int) -> str:
    noun = "run" if SPECS[action].bulk is BulkScope.EACH_RUN else "step"
    return f"{action.capitalize()} {count(pending, noun)}"


def progress(included: int, pending: int, accepted: int) -> str:
    said = f"{accepted:,} of {included:,} accepted"
    if refused := included - pending - accepted:
        said += f", {refused:,} not applied"
    return f"{said}, {pending:,} still to submit." if pending else f"{said}."


def outlook(moving: int, resolved: int, dead: int) -> str:
    return (
        f"Of those accepted: {resolved:,} resolved, {moving:,} under way, "
        f"{dead:,} waiting for a person."
    )
