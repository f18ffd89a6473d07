"""Sentences that tell a person the outcome of their command."""

from app.policy.model.enums import ActionName
from app.wording.actions.table import WORDING

NOT_APPLIED = "Your action was not applied."
PENDING = "Accepted. It has yet to be carried out."


def recorded(actor: str, action: ActionName) -> str:
    return f"Recorded: {actor} {WORDING[action].past}."


def needs_review(claim: str) -> str:
    return f"{claim} This needs review."


def other_basis(action: ActionName) -> str:
    """Explain a refusal for a change that did not move the revision."""
    is_adoption = action is ActionName.ADOPT
    change = "the definitions changed" if is_adoption else "a step of the run moved on"
    return f"{NOT_APPLIED} While you were reading, {change}. Read what it will do again."


def unavailable(reason: str | None) -> str:
    """Explain that the action was unavailable. `reason` is None if it no longer applies."""
    return f"{NOT_APPLIED} {reason or 'It was not available then.'}"


def stale(state: str, command: tuple[str, ActionName] | None) -> str:
    """Explain a stale revision. `command` names the person who acted first, and their action."""
    if command:
        change = f"{command[0]} {WORDING[command[1]].past}. {state}"
    else:
        change = f"t{state[1:]}" if state.startswith("The ") else f"it changed. {state}"
    return f"{NOT_APPLIED} While you were reading, {change}"
