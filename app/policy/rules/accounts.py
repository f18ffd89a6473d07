"""Decides what identifies the account that a call is made under (rule 7)."""

from collections.abc import Mapping


def identity(
    credentials: Mapping[str, str], account: str | None, current_account: str | None
) -> Mapping[str, str]:
    """Return the values that must stay the same for a step in doubt to go on without approval.

    `account` is what the step's own version of the adapter declares. It vouches for today's secrets
    only while the current version declares the same. One that was added later says nothing about
    the secrets that the step was sent with.
    """
    if account is None:
        return credentials
    if account == current_account:
        return {"account:": account}
    return {**credentials, "current account:": current_account or ""}
