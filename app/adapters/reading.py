"""One exchange, and the contract's expressions evaluated on its reply."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from jinja2 import UndefinedError

from app import values
from app.adapters.call import Call, Finding
from app.adapters.invocation import Exit
from app.adapters.request import Request
from app.adapters.signing import ToSign
from app.adapters.transport import Failure, Gate, Reply, Transport
from app.definitions.expressions import RenderError, as_text, truth_of, value_of
from app.policy import exits, redaction, replies
from app.policy.attempt import Observation
from app.policy.frozen import frozen
from app.policy.vocabulary import ErrorCode, Outcome

Clock = Callable[[], float]


@frozen
class Reading:
    call: Call
    reply: Reply
    now: float

    @property
    def status(self) -> int | None:
        """The HTTP status, for the record."""
        return self.reply.status

    def verdict(self) -> tuple[Outcome, ErrorCode | None]:
        adapter = self.call.adapter
        tests = replies.Tests(
            self.weigh("succeeded", adapter.succeeded),
            self.weigh("rejected", adapter.rejected),
            self.weigh("rate_limit.when", adapter.rate_limited),
            self.weigh("retryable", adapter.retryable),
        )
        return replies.of_reply(self.reply.status, tests)

    def why_no_answer(self, succeeded: Any) -> ErrorCode | None:
        status = self.reply.status
        if replies.query_answered(status, self.test(succeeded)):
            return None
        return ErrorCode.RATE_LIMITED if status == 429 else ErrorCode.UNDECLARED_STATUS

    def value(self, tree: Any) -> Any:
        return value_of(tree, {**self.call.scope, "reply": self.reply})

    def truth(self, tree: Any) -> bool:
        return truth_of(tree, {**self.call.scope, "reply": self.reply})

    def test(self, tree: Any) -> bool | None:
        """An expression that fails on a reply proves nothing."""
        try:
            return None if tree is None else self.truth(tree)
        except RenderError:
            return False

    def weigh(self, name: str, tree: Any) -> replies.Test | None:
        if tree is None:
            return None
        reply = self.reply
        try:
            if not self.truth(tree):
                return replies.Test()
        except RenderError as error:
            is_missing = isinstance(error.__context__, UndefinedError) or reply.status == 204
            return replies.Test(error=None if is_missing else str(error.within(name)))
        bodies = (replace(reply, body=body.encode()) for body in replies.STAND_IN_BODIES)
        other = replace(reply, status=replies.stand_in_status(reply.status))
        return replies.Test(
            matched=True,
            any_body=any(replace(self, reply=each).test(tree) for each in bodies),
            any_status=bool(replace(self, reply=other).test(tree)),
        )

    def words(self, tree: Any) -> str | None:
        try:
            return None if tree is None else as_text(self.value(tree))
        except RenderError:
            return None

    def safe(self, text: str) -> str:
        return str(redaction.scrub_value(text, self.call.secrets))

    def setback(self, outcome: Outcome, code: ErrorCode | None, detail: str | None) -> Observation:
        secrets = self.call.secrets
        return Observation(
            outcome,
            self.now,
            code,
            self.status,
            retry_at=replies.retry_after(self.reply.headers, self.now),
            detail=detail and redaction.excerpt(detail, secrets),
            excerpt=redaction.excerpt(self.reply.text, secrets) or None,
        )

    def success(self, references: tuple[str, ...], mapping: Any) -> Finding:
        """A result that cannot be mapped takes nothing away from the proof of the effect."""
        seen = Observation(Outcome.SUCCEEDED, self.now, None, self.status, references)
        if mapping is None:
            return Finding(seen)
        try:
            result = redaction.scrub_value(self.value(mapping), self.call.secrets)
            for path, flaw in values.flaws(result):
                raise RenderError(flaw, path.lstrip("."))
        except RenderError as error:
            detail = redaction.excerpt(str(error.within("result")), self.call.secrets)
            return Finding(replace(seen, detail=detail))
        return Finding(replace(seen, result=values.digest(result)), result)


@frozen
class ExitReading(Reading):
    reply: Exit

    @property
    def status(self) -> None:
        return None

    def verdict(self) -> tuple[Outcome, ErrorCode | None]:
        return exits.of_exit(self.reply.status, self.reply.declared)

    def why_no_answer(self, succeeded: Any) -> ErrorCode | None:
        return self.verdict()[1]

    def setback(self, outcome: Outcome, code: ErrorCode | None, detail: str | None) -> Observation:
        if not (detail and outcome is Outcome.REJECTED):
            said = (detail and f"{detail.rstrip('.')}.", self.reply.account(self.call.secrets))
            detail = " ".join(filter(None, said))
        return super().setback(outcome, code, detail)


async def exchange(
    call: Call, request: Request, transport: Transport, gate: Gate, clock: Clock
) -> Reading | Observation:
    if type(request) is ToSign:
        request = request.signed(clock())
    answer = await transport.exchange(request, call.attempt.timeout, gate)
    now = clock()
    if not isinstance(answer, Failure):
        return (
            ExitReading(call, answer, now) if type(answer) is Exit else Reading(call, answer, now)
        )
    return Observation(
        replies.of_failure(gate.passed),
        now,
        answer.code,
        answer.status,
        retry_at=replies.retry_after(answer.headers or {}, now),
        detail=redaction.excerpt(answer.detail, call.secrets),
    )


def unanswered(reading: Reading, succeeded: Any) -> Observation | None:
    code = reading.why_no_answer(succeeded)
    return reading.setback(Outcome.UNCLEAR, code, None) if code else None
