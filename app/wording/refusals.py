"""The messages with which the server refuses a sign-in, a form or a page."""

import math

from app.policy.sign_in import Barred
from app.wording.phrases import count
from app.wording.tables import require_complete

WRONG_PASSWORD = "The name or the password is wrong, or the account is disabled."
LINK_SPENT = "This link has been used, has expired or was replaced by a newer one."
FORM_OUT_OF_DATE = "Nothing was changed, because this page is from another sign-in. Reload it."
PROVIDER_UNREACHABLE = "The sign-in provider could not be reached, or its answer could not be used."
PROVIDER_DECLINED = "The sign-in provider did not sign you in."
SIGN_IN_OUT_OF_DATE = "This sign-in began in another browser, was already used or has expired."
UNEXPECTED_HOST = (
    "This server does not answer to the name {name}. If that name is yours, start "
    "`counterfoil serve` with `--allow-host {name}`, or use the server's IP address."
)
UNREADABLE_HOST = "The Host header is neither a name nor an address."
BARRED = {
    Barred.WRONG_PASSWORD: "The password was wrong.",
    Barred.UNKNOWN_NAME: "No account has the name that was typed.",
    Barred.DISABLED: "The account is disabled.",
    Barred.NO_GROUP: "None of the account's groups has a role in Counterfoil.",
    Barred.NAME_TAKEN: "Another account in Counterfoil already has that name.",
    Barred.NAME_UNUSABLE: "The provider gave no valid account name.",
    Barred.ADDRESS_UNVERIFIED: (
        "The provider did not say that the email address is verified, so the address cannot name "
        "an account or give it a role."
    ),
    Barred.GROUPS_WITHHELD: (
        "The provider left the list of groups out, as Microsoft Entra does for a member of too "
        "many groups (over 200). No role was changed. Have the provider send only the groups that "
        "are assigned to this application, or use application roles."
    ),
}
require_complete(BARRED, Barred)

_PAGES = {
    "forbidden": (
        "Your role cannot open this page",
        "If you need it, ask an admin to change your role.",
    ),
    "not_found": (
        "There is nothing here",
        "Check the address. A request is shown only to its initiator and to operators.",
    ),
    "csrf": (
        "That form was out of date",
        "Go back, reload the page and send it again. Cookies must be allowed.",
    ),
    "link_spent": (
        "This link no longer works",
        "Sign in with a password, or start the server again for a new link.",
    ),
    "invitation_spent": (
        "This link no longer works",
        "If you have chosen a password, sign in with it. Otherwise ask an admin for a new link.",
    ),
    "sign_in_refused": (
        "Your sign-in was refused",
        "If you need access, ask whoever runs this server.",
    ),
    "sign_in_failed": (
        "The sign-in did not finish",
        "Try again. If it happens again, the server's log may have the details.",
    ),
    "store_unavailable": ("The database is unavailable", "Reload this page in a moment."),
}
_ANY_OTHER = ("This page cannot be shown", "If it happens again, the server's log has the details.")


def of_page(code: str) -> tuple[str, str]:
    """Return the heading and the advice of the error page for a problem's code."""
    return _PAGES.get(code, _ANY_OTHER)


def too_many_attempts(seconds: float) -> str:
    wait = count(math.ceil(seconds / 60), "minute")
    return f"There have been too many wrong attempts. Try again in {wait}."
