"""What a person is told of their own command."""

from app.policy.access import role_for
from app.policy.model.enums import ActionName
from app.wording.timeline import COMMANDS

NOT_APPLIED = "Your action was not applied."
PENDING = "Accepted. It has yet to be carried out."


def recorded(actor: str, action: ActionName) -> str:
    return f"Recorded: {actor} {COMMANDS[action]}."


def forbidden(action: ActionName) -> str:
    is_confirm = action is ActionName.CONFIRM
    who = "the run's initiator" if is_confirm else f"the role {role_for(action)}"
    return f"{NOT_APPLIED} It is for {who}."


def unavailable(reason: str | None) -> str:
    """None, if the cause has passed since."""
    return f"{NOT_APPLIED} {reason or 'It was not available then.'}"


def overtaken(state: str, command: tuple[str, ActionName] | None) -> str:
    """`command` is who came first, and with what."""
    if command:
        change = f"{command[0]} {COMMANDS[command[1]]}. {state}"
    else:
        change = f"t{state[1:]}" if state.startswith("The ") else f"it changed. {state}"
    return f"{NOT_APPLIED} While you were reading, {change}"
