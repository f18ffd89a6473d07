"""What the audit list records. A new kind needs a name here and a sentence in app.wording.audit."""

from enum import StrEnum, auto


class Audited(StrEnum):
    SIGNED_IN = auto()
    SIGN_IN_REFUSED = auto()
    SIGNED_OUT = auto()
    SIGN_IN_LINK_MADE = auto()
    ACCOUNT_CREATED = auto()
    ROLE_CHANGED = auto()
    PASSWORD_SET = auto()
    ACCOUNT_DISABLED = auto()
    ACCOUNT_ENABLED = auto()
    TOKEN_CREATED = auto()
    TOKEN_REVOKED = auto()
    REVEALED = auto()
    PAUSED = auto()
    RESUMED = auto()
    DEFINITIONS_CHANGED = auto()
    BACKED_UP = auto()
    RESTORED = auto()
    RESTORE_LIFTED = auto()
    STORE_MOVED = auto()
    STORE_SEPARATED = auto()
    PURGED = auto()
