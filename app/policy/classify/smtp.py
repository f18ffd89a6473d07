"""Decides what a mail server's reply shows (evidence rule 2; RFC 5321, 4.2.1 and 4.2.5)."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from app.policy.model.enums import ErrorCode, Outcome

SmtpOutcome = tuple[Outcome, ErrorCode | None]
KEY_HEADER = "X-Counterfoil-Key"
_TEMPORARY: SmtpOutcome = (Outcome.NOT_SENT, ErrorCode.REFUSED_FOR_NOW)
_PERMANENT: SmtpOutcome = (Outcome.REJECTED, ErrorCode.REJECTED)
_CLOSING, _SIGN_IN_FIRST, _TOO_MANY = 421, 530, 552
_NO_ROOM = 452
_ENHANCED_CODE = re.compile(r"[45]\.(\d{1,3})\.(\d{1,3})\b")


class Stage(Enum):
    """The stages of an SMTP session. A message can have been accepted only in the last one."""

    GREETING = auto()
    TLS = auto()
    SIGN_IN = auto()
    SENDER = auto()
    RECIPIENTS = auto()
    DATA = auto()
    DOT = auto()


# Until the sender is named, a refusal is not about this message, whatever its code.
_BEFORE_THE_MESSAGE = {
    Stage.GREETING: ErrorCode.CONNECTION_FAILED,
    Stage.TLS: ErrorCode.TLS_FAILED,
    Stage.SIGN_IN: ErrorCode.SIGN_IN_FAILED,
}


def key_headers(key: str, declared: Iterable[str]) -> dict[str, str]:
    """Return the header that carries the key, since some servers replace the Message-ID.

    A key of the old form gets none: its mail may be in doubt, and must keep the same bytes.
    """
    is_old_form = "/" in key
    return (
        {} if is_old_form or KEY_HEADER.lower() in map(str.lower, declared) else {KEY_HEADER: key}
    )


def is_positive(code: int) -> bool:
    return 200 <= code < 300


def is_ready_for_message(code: int) -> bool:
    """Tell whether the reply to DATA invites the client to send the message."""
    return code == 354


def is_one_recipients_refusal(code: int) -> bool:
    """Tell whether a reply refuses only this recipient. Other refusals end the session."""
    return 400 <= code < 600 and code not in (_CLOSING, _SIGN_IN_FIRST)


def is_transaction_full(code: int, text: str, accepted: int) -> bool:
    """Tell whether this recipient and the rest must follow in another transaction.

    RFC 5321, 4.5.3.1.10 gives the codes. In RFC 3463, x.5.3 is "too many recipients", and x.1.y and
    x.2.y are about one address. A transaction with no recipient is never full, so the rest shrinks.
    """
    if not accepted or not is_one_recipients_refusal(code):
        return False
    subject, detail = found.groups() if (found := _ENHANCED_CODE.match(text)) else ("", "")
    if code in (_NO_ROOM, _TOO_MANY):
        return subject not in ("1", "2")
    return (subject, detail) == ("5", "3") or "too many recipients" in text.lower()


def classify_refusal(stage: Stage, code: int) -> SmtpOutcome:
    """Classify any reply except the one that would have let the session continue."""
    if stage in _BEFORE_THE_MESSAGE:
        return Outcome.NOT_SENT, _BEFORE_THE_MESSAGE[stage]
    if code == _SIGN_IN_FIRST:
        return Outcome.NOT_SENT, ErrorCode.SIGN_IN_FAILED
    if 400 <= code < 500 or (stage is Stage.RECIPIENTS and code == _TOO_MANY):
        return _TEMPORARY
    if 500 <= code < 600:
        return _PERMANENT
    return Outcome.UNCLEAR if stage is Stage.DOT else Outcome.NOT_SENT, ErrorCode.REPLY_UNREADABLE


def classify_missing_extension(stage: Stage) -> SmtpOutcome:
    """Classify a server that lacks an extension which this stage needs.

    Missing TLS or sign-in is a fault of the connection. Missing SMTPUTF8 rules out this message.
    """
    if stage in _BEFORE_THE_MESSAGE:
        return Outcome.NOT_SENT, _BEFORE_THE_MESSAGE[stage]
    return _PERMANENT


def is_divisible(recipients: int, all_or_none: bool) -> bool:
    """Tell whether a mail can reach some recipients and miss others.

    Only the sender's own report says which. Other evidence shows just that someone got the mail.
    """
    return recipients > 1 and not all_or_none


def is_partial_doubt(outcome: Outcome, some_refused: bool) -> bool:
    """Tell whether a mail is in doubt although some recipients certainly did not get it."""
    return some_refused and outcome is Outcome.UNCLEAR


def sending_blocker(
    accepted: int, refusals: Sequence[int], all_or_none: bool
) -> SmtpOutcome | None:
    """Return the outcome if the recipients' refusals stop the mail, or None if it may be sent.

    The outcome is retryable only if a later attempt could get the mail sent.
    """
    if accepted and not (refusals and all_or_none):
        return None
    may_pass = [classify_refusal(Stage.RECIPIENTS, code) == _TEMPORARY for code in refusals]
    return _TEMPORARY if (all(may_pass) if all_or_none else any(may_pass)) else _PERMANENT


def classify_final_reply(code: int, some_refused: bool) -> SmtpOutcome:
    """Classify the reply to the message. A mail that reached anyone is never sent again."""
    if not is_positive(code):
        return classify_refusal(Stage.DOT, code)
    return Outcome.SUCCEEDED, ErrorCode.PARTLY_REFUSED if some_refused else None


def classify_later_failure(outcome: Outcome) -> SmtpOutcome:
    """Classify a mail of which one transaction succeeded and a later one had this outcome.

    It is never `unknown` or `retryable`, since those can lead to a second send to everyone. Nor
    could a lookup tell the transactions apart.
    """
    is_unclear = outcome is Outcome.UNCLEAR
    code = ErrorCode.PARTLY_UNCONFIRMED if is_unclear else ErrorCode.PARTLY_REFUSED
    return Outcome.SUCCEEDED, code
