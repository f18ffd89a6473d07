"""The sentences of the audit list. Each is filled in from its entry's subject and detail."""

from collections.abc import Mapping
from typing import Any

from app.policy.model.enums import Audited
from app.wording.phrases import series
from app.wording.refusals import BARRED
from app.wording.tables import require_complete

# For each kind of entry: its label in the filter, and its sentence.
_TEXTS = {
    Audited.SIGNED_IN: ("Signed in", "{subject} signed in {way} from {address}."),
    Audited.SIGN_IN_REFUSED: (
        "Sign-in refused",
        "{subject} was refused a sign-in {way} from {address}. {why}",
    ),
    Audited.SIGNED_OUT: ("Signed out", "{subject} signed out."),
    Audited.SIGN_IN_LINK_MADE: ("Sign-in link made", "A single-use link was made for {subject}."),
    Audited.ACCOUNT_CREATED: ("Account created", "The account {subject} was created."),
    Audited.ROLE_CHANGED: ("Role changed", "The role of {subject} went from {before} to {role}."),
    Audited.PASSWORD_SET: ("Password set", "The password of {subject} was set."),
    Audited.PASSWORD_CHANGE_REFUSED: (
        "Password change refused",
        "The password of {subject} was not changed from {address}, since the old one was wrong.",
    ),
    Audited.INVITED: ("Invited", "A link that sets the password of {subject} was made."),
    Audited.INVITATION_CANCELLED: (
        "Invitation cancelled",
        "The link that sets the password of {subject} was cancelled.",
    ),
    Audited.ACCOUNT_DISABLED: ("Account disabled", "The account {subject} was disabled."),
    Audited.ACCOUNT_ENABLED: ("Account enabled", "The account {subject} was enabled."),
    Audited.TOKEN_CREATED: ("Token created", "Token {token} was created for {subject} as {role}."),
    Audited.TOKEN_REVOKED: ("Token revoked", "Token {token} of {subject} was revoked."),
    Audited.REVEALED: ("Value revealed", "The sensitive {field} of {subject} was revealed."),
    Audited.PAUSED: ("Paused", "The {of} {subject} was paused."),
    Audited.RESUMED: ("Resumed", "The {of} {subject} was resumed."),
    Audited.TRIAL_REQUESTED: (
        "Trial requested",
        "A trial write was requested for {subject}, whose circuit breaker was open.",
    ),
    Audited.BULK_CONFIRMED: (
        "Bulk action confirmed",
        "The bulk {action} {subject} was confirmed. Steps: {steps}.",
    ),
    Audited.BULK_CANCELLED: (
        "Bulk action cancelled",
        "The bulk {action} {subject} was cancelled. Steps not submitted: {steps}.",
    ),
    Audited.DEFINITIONS_CHANGED: ("Definitions changed", "Definitions {version} took effect."),
    Audited.BACKED_UP: ("Backed up", "The store was backed up to {subject}."),
    Audited.RESTORED: (
        "Restored",
        "The store was restored from {source}, and has no record from {since} to {until}. "
        "All writes were paused.",
    ),
    Audited.RESTORE_LIFTED: ("Resumed after a restore", "Writes were resumed after the restore."),
    Audited.STORE_MOVED: ("Store moved", "The store was confirmed as moved, and can send again."),
    Audited.STORE_SEPARATED: (
        "Store separated",
        "This copy became a store of its own, and its inherited runs were stopped. "
        "Its tokens and passwords were {access}.",
    ),
    Audited.PURGED: (
        "Data removed",
        "Retention removed the data of runs that had been closed for {after}. Runs: {runs}.",
    ),
    Audited.ERASURE_PREVIEWED: (
        "Erasure previewed",
        "Runs were searched for a person's data, sensitive fields included. Runs found: {runs}.",
    ),
    Audited.ERASED: ("Data erased", "A person's data was erased."),
}
require_complete(_TEXTS, Audited)
# Extra sentences. Each is added if the field of the detail that it is keyed by is not empty.
_EXTRA: dict[str, dict[str, str]] = {
    Audited.ACCOUNT_CREATED: {"role": "Its role in the console is {role}."},
    Audited.TOKEN_CREATED: {
        "workflows": "It is limited to {workflows}.",
        "expires_at": "It expires at {expires_at}.",
    },
    Audited.PAUSED: {"reason": "Reason: {reason}"},
    Audited.BULK_CONFIRMED: {"reason": "Reason: {reason}"},
    Audited.DEFINITIONS_CHANGED: {
        "added": "Added: {added}.",
        "changed": "Changed: {changed}.",
        "removed": "Removed: {removed}.",
    },
    Audited.ERASED: {
        "runs": "Runs: {runs}.",
        "bulk": "Bulk action: {bulk}.",
        "reason": "Reason: {reason}",
    },
    Audited.RESTORED: {"access": "Its tokens and passwords were {access}."},
}
KINDS: dict[str, str] = {kind: label for kind, (label, _) in _TEXTS.items()}
_METHODS = {
    "password": "with a password",
    "link": "by link",
    "provider": "through the provider",
}


def text_of(kind: str, subject: str | None, detail: Mapping[str, Any]) -> str:
    terms = {name: _as_text(value) for name, value in detail.items()}
    if kind in (Audited.SIGNED_IN, Audited.SIGN_IN_REFUSED):
        terms |= {
            "way": _METHODS[detail["way"]],
            "why": BARRED.get(detail.get("why", ""), ""),
        }
    extra = (text for name, text in _EXTRA.get(kind, {}).items() if detail.get(name))
    template = " ".join((_TEXTS[Audited(kind)][1], *extra))
    return template.format_map({**terms, "subject": subject or "Someone"})


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return series(map(str, value))
    return "none" if value is None else str(value)
