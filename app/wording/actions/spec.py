"""`ActionWording`, which holds the sentences of one action, and the parts that actions share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from app.policy.actions.availability import Action
from app.policy.actions.prediction import with_events
from app.policy.actions.recovery import still_waiting
from app.policy.events import Entry
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.privacy.redaction import visible
from app.policy.rules import write_permission
from app.wording.phrases import sentence, span
from app.wording.placeholders import fill, say

RECOVERY_PLAN = "Review recovery plan"
Labels = tuple[str, str]  # An action's label, and the text of the button that submits it.


class Topic(Enum):
    """A section of a review page. reviews.py writes the sentences of each."""

    KNOWN = auto()
    EXISTING_DUPLICATE = auto()
    MAY_EXIST = auto()
    UNVERIFIABLE = auto()
    CHECKED = auto()
    POSSIBLE_DUPLICATE = auto()
    WITHDRAWAL = auto()
    LATER_STEPS_IF_SENT = auto()
    LATER_STEPS_TO_DECIDE = auto()


@dataclass(frozen=True)
class FieldWording:
    label: str | None  # None if the console does not ask for the field.
    help: str  # For the CLI's flag. It follows the words "For ACTION:".
    hint: str = ""
    options: Mapping[str, str] = field(default_factory=dict)  # The labels of a choice or a flag.


@dataclass(frozen=True, kw_only=True)
class ActionWording:
    label: str
    button: str
    # Returns other labels for some steps, and None for the rest.
    other_labels: Callable[[StepContext, Action], Labels | None] | None
    past: str  # It follows a person's name, as in the timeline.
    # What the action will do. A person confirms these sentences.
    will_on_step: Callable[[StepContext], list[str]] | None
    will_on_run: Callable[[Run, GlobalState], list[str]] | None
    fields: Mapping[str, FieldWording]
    review: tuple[Topic, ...]
    bulk_headline: str | None


def withdrawal_limits(ctx: StepContext) -> str:
    undo = ctx.planned.withdraw or ctx.planned.release
    if undo is None:
        return "The workflow declares no withdrawal, so it could not be undone from here."
    limits = f"Its limits: {sentence(undo.limits)}" if undo.limits else "No limits are declared."
    return (
        f"{'A withdrawal' if ctx.planned.withdraw else 'A release'} calls {undo.adapter}. {limits}"
    )


def of_effect(reference: str, standing: str, origin: str) -> str:
    return visible(f"{reference}: {standing}. {origin}".rstrip())


def held_back(ctx: StepContext, entries: list[Entry]) -> list[str]:
    """Play an action's events, and say what would then delay the write of the step they change."""
    name, _ = entries[-1]
    assert name is not None
    after = context_of(with_events(ctx.run, entries, ctx.global_state), name, ctx.global_state)
    why = write_permission.not_yet(after) or write_permission.block(after)
    has_rules = after.step.input is None and after.step.adapter in ctx.global_state.rules
    if why is Reason.UNSCREENED or (why is None and has_rules):
        return ["The policy is checked first, and may hold it back."]
    why = why or still_waiting(after)
    return [f"It is not sent yet. {say(why, after)}"] if why else []


def says(template: str) -> Callable[[StepContext], list[str]]:
    return lambda ctx: [fill(template, ctx)]


def if_external(ctx: StepContext) -> list[str]:
    """Return what an action that sends must add when the user's own job makes the call."""
    within = ctx.contract.job_within
    if within is None:
        return []
    said = ["Counterfoil does not make this call. Deliver your own job again to make it."]
    expiry = f"If no job comes within {span(within)}, this permission expires."
    return [*said, expiry] if ctx.step.evidence.in_doubt else said


REASON_HELP = "why you take the action. It is required when you accept a risk"
OPTIONAL_REASON = {"reason": FieldWording(None, REASON_HELP)}
REFERENCE_HELP = "the destination's name for the effect"
PROCEED = FieldWording(
    "What happens to later steps?",
    "whether later steps proceed",
    options={"false": "They are stopped for good", "true": "They proceed"},
)
ABOUT_THE_DOUBT = (Topic.MAY_EXIST, Topic.UNVERIFIABLE, Topic.CHECKED)


def reason_field(label: str) -> FieldWording:
    return FieldWording(label, REASON_HELP, "It stays on the record, with your name.")
