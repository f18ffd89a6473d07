"""Rule 2 for mail: what a server's reply shows (RFC 5321, sections 4.2.1 and 4.2.5)."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto

from app.policy.model.enums import ErrorCode, Outcome

SmtpOutcome = tuple[Outcome, ErrorCode | None]
KEY_HEADER = "X-Counterfoil-Key"
_FOR_NOW: SmtpOutcome = (Outcome.NOT_SENT, ErrorCode.REFUSED_FOR_NOW)
_FOR_GOOD: SmtpOutcome = (Outcome.REJECTED, ErrorCode.REJECTED)
_CLOSING, _SIGN_IN_FIRST, _TOO_MANY = 421, 530, 552


class Stage(Enum):
    """How far a conversation has come. Only at the last can a message exist."""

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


def is_one_recipients_refusal(code: int) -> bool:
    """Any other answer to a recipient ends the conversation."""
    return 400 <= code < 600 and code not in (_CLOSING, _SIGN_IN_FIRST)


def classify_refusal(stage: Stage, code: int) -> SmtpOutcome:
    """For a reply other than the one that would have let the conversation go on."""
    if stage in _BEFORE_THE_MESSAGE:
        return Outcome.NOT_SENT, _BEFORE_THE_MESSAGE[stage]
    if code == _SIGN_IN_FIRST:
        return Outcome.NOT_SENT, ErrorCode.SIGN_IN_FAILED
    if 400 <= code < 500 or (stage is Stage.RECIPIENTS and code == _TOO_MANY):
        return _FOR_NOW
    if 500 <= code < 600:
        return _FOR_GOOD
    return Outcome.UNCLEAR if stage is Stage.DOT else Outcome.NOT_SENT, ErrorCode.REPLY_UNREADABLE


def sending_blocker(
    accepted: int, refusals: Sequence[int], all_or_none: bool
) -> SmtpOutcome | None:
    """Once every recipient has been answered. It is retried only if that could get it sent."""
    if accepted and not (refusals and all_or_none):
        return None
    may_pass = [classify_refusal(Stage.RECIPIENTS, code) == _FOR_NOW for code in refusals]
    return _FOR_NOW if (all(may_pass) if all_or_none else any(may_pass)) else _FOR_GOOD


def classify_final_reply(code: int, some_refused: bool) -> SmtpOutcome:
    """A message that reached anyone is an effect, and so is never sent again."""
    if not is_positive(code):
        return classify_refusal(Stage.DOT, code)
    return Outcome.SUCCEEDED, ErrorCode.PARTLY_REFUSED if some_refused else None
