"""Decides what a reply, or the lack of one, shows about an effect (evidence rule 2).

The status codes are HTTP's. Commands and callbacks share the rules about tests and references.
"""

from collections.abc import Iterable
from typing import NamedTuple

from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.frozen import frozen

REFERENCE_LENGTH = 512
# These are bodies that a gateway might send instead of the destination. A test that matches one
# of them does not depend on anything that the destination said.
STAND_IN_BODIES = ("", "{}", "<html><body></body></html>")
# These statuses are meaningful without a body, which is often a proxy's page or empty.
_NEED_NO_BODY = (307, 308, 429, 503)


class Classification(NamedTuple):
    outcome: Outcome
    code: ErrorCode | None = None
    why: str | None = None


_SUCCEEDED = Classification(Outcome.SUCCEEDED)
_REJECTED = Classification(Outcome.REJECTED, ErrorCode.REJECTED)
_RETRYABLE = Classification(Outcome.NOT_SENT, ErrorCode.REFUSED_FOR_NOW)
_RATE_LIMITED = Classification(Outcome.RATE_LIMITED, ErrorCode.RATE_LIMITED)
_AMBIGUOUS = Classification(Outcome.UNCLEAR, ErrorCode.AMBIGUOUS_REPLY)
_PARTLY_SENT = Classification(
    Outcome.UNCLEAR,
    ErrorCode.CONNECTION_LOST,
    "The destination answered, but did not take the whole request.",
)
_TOO_BROAD = "A test matched, but would also match a reply from a gateway or a proxy."
_WEB_PAGE = (
    "The reply is an HTML page. If the destination answers that way, declare a `succeeded` test "
    "that finds its words in `reply.text`."
)


@frozen
class Test:
    """The result of one of a contract's tests on a reply. A missing field is a plain mismatch."""

    matched: bool = False
    error: str | None = None  # Why it could not be evaluated, such as a body that is not JSON.
    any_body: bool = False  # It also matches this status with one of `STAND_IN_BODIES`.
    any_status: bool = False  # It also matches this body with the `stand_in_status`.

    @property
    def by_words(self) -> bool:
        """Whether the test matched because of what the body says."""
        return self.matched and not self.any_body

    @property
    def is_specific(self) -> bool:
        """Whether the test matched because of the body, or because it names this exact status."""
        return self.matched and not (self.any_body and self.any_status)


@frozen
class Tests:
    """The results of a contract's tests on one reply. A test that is not declared is None."""

    succeeded: Test | None = None
    rejected: Test | None = None
    rate_limited: Test | None = None
    retryable: Test | None = None

    @property
    def declared(self) -> list[Test]:
        return [*filter(None, (self.succeeded, self.rejected, self.rate_limited, self.retryable))]

    @property
    def error(self) -> str | None:
        for test in self.declared:
            if test.error:
                return test.error
        return None


def any_of(sides: Iterable[Test]) -> Test:
    """Combine the sides of an `or`. An error on any side outranks a match on another."""
    return max(sides, key=lambda test: (test.error is not None, test.matched))


def stand_in_status(status: int) -> int:
    """Return an unassigned status of the same class, which only a broad test would match."""
    return status // 100 * 100 + 97


def outcome_without_reply(may_have_sent: bool) -> Outcome:
    return Outcome.UNCLEAR if may_have_sent else Outcome.NOT_SENT


def outcome_of_failure(code: ErrorCode, gate_passed: bool) -> Outcome:
    """Classify an exchange that gave no usable reply.

    Once the send gate is passed, the effect may exist. The one exception is a program that could
    not be started (see `command.never_started`).
    """
    return outcome_without_reply(gate_passed and code is not ErrorCode.NOT_STARTED)


def counts_when_cut(status: int) -> bool:
    """Decide whether a reply is still classified although its body did not arrive whole."""
    return status == 429


def classify_reply(status: int, tests: Tests, whole_request_sent: bool) -> Classification:
    """Classify the reply to a write. A declared test outranks a default one."""
    if tests.error and status not in _NEED_NO_BODY:
        return unreadable(tests.error)
    refusals = _declared_refusals(status, tests)
    succeeded = _shows_success(status, tests.succeeded)
    if len(refusals) + succeeded > 1:
        return _AMBIGUOUS
    if succeeded or (tests.succeeded is None and 200 <= status < 300 and not refusals):
        if tests.error:
            return unreadable(tests.error)
        return _SUCCEEDED if whole_request_sent else _PARTLY_SENT
    # `status >= 400` is a common test for a rejection, and a 429 is not a durable one.
    if status == 429 and (tests.rate_limited is None or tests.rate_limited.error):
        return _RATE_LIMITED
    if refusals:
        return refusals[0]
    code = ErrorCode.REDIRECTED if 300 <= status < 400 else ErrorCode.UNDECLARED_STATUS
    has_matched = any(test.matched for test in tests.declared)
    return Classification(Outcome.UNCLEAR, code, _TOO_BROAD if has_matched else None)


def _shows_success(status: int, test: Test | None) -> bool:
    """Decide whether the `succeeded` test can be believed for this status.

    A test such as `'ERR' not in reply.text` is also true of a gateway's error page.
    """
    return test is not None and (test.matched if status < 400 else test.is_specific)


def _declared_refusals(status: int, tests: Tests) -> list[Classification]:
    shown = {
        _REJECTED: _shows_no_effect(status, tests.rejected),
        _RETRYABLE: _shows_no_effect(status, tests.retryable, is_temporary=True),
        _RATE_LIMITED: _shows_no_effect(status, tests.rate_limited, is_temporary=True),
    }
    return [refusal for refusal, is_shown in shown.items() if is_shown]


def _shows_no_effect(status: int, test: Test | None, is_temporary: bool = False) -> bool:
    """Decide whether a test that means "nothing was done" can be believed for this status."""
    if test is None:
        return False
    # A gateway can answer with a 5xx after the destination has committed the write.
    if status >= 500:
        return test.matched if status == 503 and is_temporary else test.by_words
    # Many servers redirect after a write has run. Only 307 and 308 ask for it to be sent again.
    if 300 <= status < 400:
        return status in (307, 308) and test.is_specific
    return test.matched


def why_no_answer(
    status: int, tests: Tests, whole_request_sent: bool, is_web_page: bool
) -> Classification | None:
    """Classify a reply to a lookup or a poll, unless it is an answer.

    `tests` holds the query's `succeeded` and the adapter's `rate_limit.when`. The latter was
    written for replies to writes, so it may well fail on an answer, and then it is ignored.
    """
    if status == 429 or _shows_no_effect(status, tests.rate_limited, is_temporary=True):
        return _RATE_LIMITED
    test = tests.succeeded or Test(matched=200 <= status < 300, any_body=True, any_status=True)
    if test.error:
        return unreadable(test.error)
    if not _shows_an_answer(status, test):
        why = _TOO_BROAD if test.matched else None
        return Classification(Outcome.UNCLEAR, ErrorCode.UNDECLARED_STATUS, why)
    if is_web_page and not test.by_words:
        return unreadable(_WEB_PAGE)
    return None if whole_request_sent else _PARTLY_SENT


def _shows_an_answer(status: int, test: Test) -> bool:
    """Decide whether a query's `succeeded` test can be believed for this status.

    A test such as `status < 500` is meant to accept "not found", but not "not signed in".
    """
    if status < 300 or status in (404, 410):
        return test.matched
    return test.by_words if status >= 500 else test.is_specific


def classify_result(tests: Tests) -> Classification:
    """Classify a poll's answer or a callback, in which `succeeded` means that the work is done."""
    if tests.error:
        return unreadable(tests.error)
    done, rejected = (bool(test and test.matched) for test in (tests.succeeded, tests.rejected))
    if rejected:
        return _AMBIGUOUS if done else _REJECTED
    return _SUCCEEDED if done else Classification(Outcome.ANSWERED)


def classify_poll(tests: Tests, done_error: str | None) -> Classification:
    """Classify a poll's answer. One that lacks the `done` field does not say "still queued"."""
    found = classify_result(tests)
    return unreadable(done_error) if done_error and found.outcome is Outcome.ANSWERED else found


def why_success_fails(
    *, reference_error: str | None, body_error: str | None, result_error: str | None, harmless: bool
) -> Classification | None:
    """Classify a reply that passed the success test, unless it does count as a success.

    `body_error` is set if the body itself is the output and may not be whole. A result that cannot
    be mapped does not weaken the proof of a write. It does fail a read or a computation, because
    their output is all that they are for.
    """
    if reference_error:
        return Classification(Outcome.UNCLEAR, ErrorCode.NO_REFERENCE, reference_error)
    why = body_error or (result_error if harmless else None)
    return unreadable(why) if why else None


def unreadable(why: str) -> Classification:
    """A reply that cannot be read as the contract expects shows nothing."""
    return Classification(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, why)


def as_reference(value: object) -> str | None:
    if isinstance(value, bool) or not isinstance(value, str | int):
        return None
    text = str(value)
    return text if text.strip() and len(text) <= REFERENCE_LENGTH else None


def as_listing(value: object) -> tuple[tuple[str, ...], bool]:
    """Return the references in a lookup's answer, and whether every item was a valid one."""
    if not isinstance(value, list):
        return (), False
    found = [as_reference(item) for item in value]
    return tuple(dict.fromkeys(filter(None, found))), None not in found
