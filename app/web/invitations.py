"""The page at which someone who has an invitation chooses their password.

The secret is in the link's fragment, and the page's script posts it. Only a new password uses the
invitation up, so a mail scanner can open the link and run the script.
"""

from functools import partial

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from app.api import passwords
from app.api.context import engine
from app.api.problems import Problem
from app.engine.commands.accounts import accept, invitee
from app.policy.accounts import Account
from app.policy.sign_in import PASSWORD_LENGTHS
from app.web.account_pages import errors_in_new_password
from app.web.sign_in import admit, onward, with_password
from app.wording.accounts import INVITATION_SPENT

blueprint = Blueprint("invitations", __name__)


@blueprint.get("/invitation")
def landing() -> str:
    return render_template("invitation.html", account=None)


@blueprint.post("/invitation")
def submit() -> ResponseReturnValue:
    """Show the form for a secret, or set the password that came with it."""
    secret, password = request.form.get("secret", ""), request.form.get("password")
    with engine().read_only() as uow:
        account = invitee(uow, secret)
    if account:
        if password is None:
            return _form(account, {})
        if errors := errors_in_new_password(request.form):
            return _form(account, errors), 422
        if accept(engine(), secret, passwords.hash_of(password), partial(admit, way="link")):
            return onward()
    # The form may have been sent twice, or its answer lost. Then its password is the account's.
    if (name := request.form.get("name")) and password and with_password(name, password):
        return onward()
    raise Problem(410, "invitation_spent", INVITATION_SPENT)


def _form(account: Account, errors: dict[str, str]) -> str:
    least = PASSWORD_LENGTHS[0]
    return render_template("invitation.html", account=account, errors=errors, least=least)
