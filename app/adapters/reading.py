"""One exchange, and the contract's expressions evaluated on its reply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app import values
from app.adapters.call import Call, Finding
from app.adapters.request import Request
from app.adapters.transport import Failure, Gate, Reply, Transport
from app.definitions.expressions import RenderError, as_text, truth_of, value_of
from app.policy import redaction, replies
from app.policy.attempt import Observation
from app.policy.frozen import replace
from app.policy.vocabulary import ErrorCode, Outcome

Clock = Callable[[], float]


@dataclass(frozen=True)
class Reading:
    call: Call
    reply: Reply
    now: float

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
            self.reply.status,
            retry_at=replies.retry_after(self.reply.headers, self.now),
            detail=detail and redaction.excerpt(detail, secrets),
            excerpt=redaction.excerpt(self.reply.text, secrets) or None,
        )

    def success(self, references: tuple[str, ...], mapping: Any) -> Finding:
        """A result that cannot be mapped takes nothing away from the proof of the effect."""
        seen = Observation(Outcome.SUCCEEDED, self.now, None, self.reply.status, references)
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


async def exchange(
    call: Call, request: Request, transport: Transport, gate: Gate, clock: Clock
) -> Reading | Observation:
    answer = await transport.exchange(request, call.attempt.timeout, gate)
    now = clock()
    if not isinstance(answer, Failure):
        return Reading(call, answer, now)
    return Observation(
        replies.of_failure(gate.passed),
        now,
        answer.code,
        answer.status,
        retry_at=replies.retry_after(answer.headers or {}, now),
        detail=redaction.excerpt(answer.detail, call.secrets),
    )


def unanswered(reading: Reading, succeeded: Any) -> Observation | None:
    if replies.query_answered(reading.reply.status, reading.test(succeeded)):
        return None
    code = ErrorCode.RATE_LIMITED if reading.reply.status == 429 else ErrorCode.UNDECLARED_STATUS
    return reading.setback(Outcome.UNCLEAR, code, None)
