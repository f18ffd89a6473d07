"""Rules 2, 5 and 9: what a reply, or the lack of one, shows."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from app.policy.frozen import frozen
from app.policy.vocabulary import ErrorCode, Outcome

REFERENCE_LENGTH = 512
_SECONDS = re.compile(r"[0-9]{1,10}(\.[0-9]{1,9})?")
_YEAR_9000 = 221_845_392_000.0
_EPOCH_TIMES_FROM = 1e9


# What a gateway might send in the destination's place. A test that is true of one of these does
# not rest on the destination's own words.
STAND_IN_BODIES = ("", "{}", "<html><body></body></html>")
# With these, the status line is the message, and the body is often a proxy's page or nothing.
_NEED_NO_BODY = (307, 308, 429, 503)

Classification = tuple[Outcome, ErrorCode | None]


@frozen
class Test:
    """What one of a contract's tests made of a reply. A missing field is a plain mismatch."""

    matched: bool = False
    error: str | None = None  # Why it could not be evaluated, such as a body that is not JSON.
    any_body: bool = False  # It also matches this status with one of `STAND_IN_BODIES`.
    any_status: bool = False  # It also matches this body with the `stand_in_status`.

    @property
    def by_words(self) -> bool:
        """Whether it matched because of what the body says."""
        return self.matched and not self.any_body

    @property
    def is_specific(self) -> bool:
        """Whether it matched by the body's words or by naming this very status."""
        return self.matched and not (self.any_body and self.any_status)


@frozen
class Tests:
    """A contract's tests on the reply to a write. None stands for one that is not declared."""

    succeeded: Test | None = None
    rejected: Test | None = None
    rate_limited: Test | None = None
    retryable: Test | None = None

    @property
    def declared(self) -> list[Test]:
        return [*filter(None, (self.succeeded, self.rejected, self.rate_limited, self.retryable))]

    @property
    def error(self) -> str | None:
        return next((test.error for test in self.declared if test.error), None)


def stand_in_status(status: int) -> int:
    """Return an unassigned status of the same class, which only a broad test would match."""
    return status // 100 * 100 + 97


def of_failure(may_have_sent: bool) -> Outcome:
    return Outcome.UNCLEAR if may_have_sent else Outcome.NOT_SENT


def of_reply(status: int, tests: Tests, whole_request_sent: bool = True) -> Classification:
    """Classify the reply to a write. A declared test outranks a default one."""
    if tests.error and status not in _NEED_NO_BODY:
        return Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE
    refusals = _declared_refusals(status, tests)
    succeeded = _shows_success(status, tests.succeeded)
    if len(refusals) + succeeded > 1:
        return Outcome.UNCLEAR, ErrorCode.AMBIGUOUS_REPLY
    if succeeded or (tests.succeeded is None and 200 <= status < 300 and not refusals):
        if tests.error:
            return Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE
        if not whole_request_sent:
            return Outcome.UNCLEAR, ErrorCode.CONNECTION_LOST
        return Outcome.SUCCEEDED, None
    # `status >= 400` is a common test for a rejection, and a 429 is not a durable one.
    if status == 429 and (tests.rate_limited is None or tests.rate_limited.error):
        return Outcome.RATE_LIMITED, ErrorCode.RATE_LIMITED
    if refusals:
        return refusals[0]
    is_redirect = 300 <= status < 400
    return Outcome.UNCLEAR, ErrorCode.REDIRECTED if is_redirect else ErrorCode.UNDECLARED_STATUS


def _shows_success(status: int, test: Test | None) -> bool:
    """A test such as `'ERR' not in reply.text` is also true of a gateway's error page."""
    return test is not None and (test.matched if status < 400 else test.is_specific)


def _declared_refusals(status: int, tests: Tests) -> list[Classification]:
    found: list[Classification] = []
    if shows_no_effect(status, tests.rejected):
        found.append((Outcome.REJECTED, ErrorCode.REJECTED))
    if shows_no_effect(status, tests.retryable, is_temporary=True):
        found.append((Outcome.NOT_SENT, ErrorCode.REFUSED_FOR_NOW))
    if shows_no_effect(status, tests.rate_limited, is_temporary=True):
        found.append((Outcome.RATE_LIMITED, ErrorCode.RATE_LIMITED))
    return found


def shows_no_effect(status: int, test: Test | None, is_temporary: bool = False) -> bool:
    """Decide whether a test that means "nothing was done" can be believed for this status."""
    if test is None:
        return False
    # A gateway can answer with a 5xx after the destination has committed the write.
    if status >= 500:
        return test.is_specific if status == 503 and is_temporary else test.by_words
    # Many servers redirect after a write has run. Only 307 and 308 ask for it to be sent again.
    if 300 <= status < 400:
        return status in (307, 308) and test.is_specific
    return test.matched


def query_answered(status: int, succeeded: bool | None) -> bool:
    return 200 <= status < 300 if succeeded is None else succeeded


def of_progress(done: bool, rejected: bool) -> tuple[Outcome, ErrorCode | None]:
    if done and rejected:
        return Outcome.UNCLEAR, ErrorCode.AMBIGUOUS_REPLY
    if rejected:
        return Outcome.REJECTED, ErrorCode.REJECTED
    return Outcome.SUCCEEDED if done else Outcome.ANSWERED, None


def as_reference(value: object) -> str | None:
    if isinstance(value, bool) or not isinstance(value, str | int):
        return None
    text = str(value)
    return text if text.strip() and len(text) <= REFERENCE_LENGTH else None


def as_listing(value: object) -> tuple[tuple[str, ...], bool]:
    """The references in a lookup's answer, and whether the answer was nothing but references."""
    if not isinstance(value, list):
        return (), False
    found = [as_reference(item) for item in value]
    return tuple(dict.fromkeys(filter(None, found))), None not in found


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    text = headers.get("Retry-After", "").strip()
    if _SECONDS.fullmatch(text):
        return _if_ahead(now + float(text), now)
    named = _http_date(text)
    if named is None:
        return None
    # By the destination's clock or by ours, whichever makes the longer wait.
    theirs = _http_date(headers.get("Date", ""))
    return _if_ahead(named + max(0.0, now - (now if theirs is None else theirs)), now)


def named_time(value: object, now: float) -> float | None:
    """What `rate_limit.until` gave: seconds to wait, seconds since 1970, or a date."""
    text = str(value).strip()
    if _SECONDS.fullmatch(text) or isinstance(value, float):
        seconds = float(text)
        return _if_ahead(seconds if seconds >= _EPOCH_TIMES_FROM else now + seconds, now)
    try:
        moment = _timestamp(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        return retry_after({"Retry-After": text}, now)
    return _if_ahead(moment, now)


def _http_date(text: str) -> float | None:
    try:
        return _timestamp(parsedate_to_datetime(text[:64])) if text else None
    except (ValueError, OverflowError):
        return None


def _timestamp(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _if_ahead(moment: float, now: float) -> float | None:
    return min(moment, _YEAR_9000) if math.isfinite(moment) and moment > now else None
