"""The sentences of the action retract."""

from app.policy.actions.retraction import sent_since
from app.policy.events import WriteHeld
from app.policy.model.context import StepContext
from app.wording.phrases import series


def consequences(ctx: StepContext) -> list[str]:
    said = [
        "The step goes back to what its other evidence supports. "
        "The receipt and your retraction both stay in the history.",
        "Nothing is sent because of this. The step is sent again only if a person asks.",
    ]
    if sent := sent_since(ctx):
        said.append(f"Already sent, and not undone by this: {series(step.name for step in sent)}.")
    if any(step.ending is None for step in ctx.run.steps.values() if step.name != ctx.step.name):
        said.append("Unsent steps that depend on the receipt are held back.")
    return said


def of_hold(held: WriteHeld) -> str:
    lead = (
        "This step's input was built from a receipt that has been retracted."
        if held.stale_input
        else "The retraction of a receipt would have let this step go on."
    )
    return f"{lead} It is sent only if a person asks."
