"""What the console and the commands say about accounts, invitations and tokens."""

from collections.abc import Iterable

from app.policy.accounts import Account, Change, Obstacle
from app.policy.model.enums import Role
from app.policy.sign_in import LINK_LASTS
from app.wording.phrases import count, series
from app.wording.tables import require_complete

ONLY_INITIATORS = (
    "Only an initiator's token can be limited to workflows. The other roles see and change what "
    "all workflows share."
)
WRONG_OLD_PASSWORD = "This is not your current password."
PASSWORDS_DIFFER = "The two passwords differ."
INVITATION_SPENT = "This link has been used, has expired, or was cancelled or replaced."
LINK_WORKS = f"The link works once, for {count(round(LINK_LASTS / 3600), 'hour')}."
ROLES = {
    Role.INITIATOR: "Initiator: starts requests, and sees only their own",
    Role.VIEWER: "Viewer: sees every run, and changes nothing",
    Role.OPERATOR: "Operator: recovers steps and pauses writes",
    Role.ADMIN: "Admin: also accepts risks and manages accounts",
}
require_complete(ROLES, Role)
_REFUSALS = {
    Obstacle.EXISTS: "{name} exists. Change its role or its password instead.",
    Obstacle.FROM_PROVIDER: "{name} signs in through the provider, whose groups decide the role.",
    Obstacle.TOKENS_ONLY: "No account {name} can sign in. See `user create`.",
    Obstacle.DISABLED: "{name} is disabled. Enable the account first.",
    Obstacle.OWN_PASSWORD: "Changing your own password needs the old one. Do it at /password.",
    Obstacle.NO_PASSWORD: "{name} has no password yet. An admin can make a link that sets one.",
    Obstacle.LAST_ADMIN: (
        "Nothing was changed, because no admin could sign in afterwards. "
        "Add another admin first. An invitation counts once it has been accepted."
    ),
    Obstacle.LAST_ADMIN_TOKEN: (
        "Nothing was changed, because no admin could get in afterwards. "
        "Create another admin token or an admin account first."
    ),
}
require_complete(_REFUSALS, Obstacle)
_LAST_ADMIN = "The only admin who can sign in. Add another before you change or disable this one."
_FROM_PROVIDER = "Their groups at the provider decide the role."
# For each change that the console offers: its label, its dialog's heading, and what it will do.
_CHANGES = {
    Change.ROLE: (
        "Change role",
        "Change the role of {name}",
        "The new role applies at once, in every browser. Tokens keep their own roles.",
    ),
    Change.INVITE: (
        "New invitation",
        "Make a new invitation for {name}",
        "You get a link with which they choose a password.",
        f"{LINK_WORKS} An earlier link stops working.",
    ),
    Change.CANCEL_INVITATION: (
        "Cancel link",
        "Cancel the link of {name}",
        "The link stops working. The account stays as it is.",
    ),
    Change.DISABLE: (
        "Disable",
        "Disable {name}",
        "Its sign-ins and any open link end, and its tokens are refused.",
        "The writes of the runs that it started are held back until it is enabled.",
    ),
    Change.ENABLE: (
        "Enable",
        "Enable {name}",
        "Its password or single sign-on works again, and so do its tokens.",
        "The writes that were held back are sent, if policy still allows them.",
    ),
}
_RESET = (
    "Reset password",
    "Reset the password of {name}",
    "You get a link with which they choose a new password.",
    f"{LINK_WORKS} An earlier link stops working.",
    "The old password works until the link is used. To stop it now, disable the account.",
)


def refusal(obstacle: Obstacle, name: str) -> str:
    return _REFUSALS[obstacle].format(name=name)


def limited_to(workflows: Iterable[str]) -> str:
    return f"This token can be used only for {series(sorted(workflows))}."


def of_change(change: Change, account: Account) -> dict[str, object]:
    is_reset = change is Change.INVITE and account.password_hash
    label, heading, *will = _RESET if is_reset else _CHANGES[change]
    heading = heading.format(name=account.name)
    return {"name": change, "label": label, "heading": heading, "will": will}


def note_on(account: Account, is_last_admin: bool) -> str | None:
    """Say why a change that an admin would look for is not offered."""
    notes = (_FROM_PROVIDER if account.identity else "", _LAST_ADMIN if is_last_admin else "")
    return " ".join(notes).strip() or None
