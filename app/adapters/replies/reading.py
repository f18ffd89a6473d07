"""Makes one exchange, and evaluates the contract's expressions on its reply."""

from typing import Any, ClassVar, Self

from app import values
from app.adapters.call import AttemptResult, Call, Clock
from app.adapters.http.signing import ToSign
from app.adapters.rendering import Request
from app.adapters.replies.evaluation import evaluate
from app.adapters.transport import Failure, Gate, Reply, Transport
from app.definitions.expressions.templates import RenderError, Scope, as_text, truth_of, value_of
from app.policy.classify import named_times, tokens
from app.policy.classify.bodies import Integrity
from app.policy.classify.http import (
    STAND_IN_BODIES,
    Classification,
    Test,
    Tests,
    classify_reply,
    counts_when_cut,
    outcome_of_failure,
    stand_in_status,
    why_no_answer,
)
from app.policy.model import trace_context
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.policy.model.frozen import frozen, replace
from app.policy.privacy import redaction

_NO_CACHE = {"Cache-Control": "no-cache", "Pragma": "no-cache"}


@frozen
class Reading:
    """An HTTP reply to a call. A type whose replies mean something else subclasses this."""

    TRACEPARENT: ClassVar = trace_context.HEADER

    call: Call
    reply: Reply
    now: float

    @classmethod
    async def exchange(
        cls, call: Call, request: Request, transport: Transport, gate: Gate, clock: Clock
    ) -> Self | Observation:
        """Send the request. Return its reply for reading, or an observation if there is none."""
        request = with_token(cls.finish_request(request, call.attempt.kind, clock), call.token)
        if call.traceparent and call.adapter.sends_traceparent:
            request = _with_defaults(request, {cls.TRACEPARENT: call.traceparent})
        answer = await transport.exchange(request, call.attempt.timeout, gate)
        now = clock()
        if not isinstance(answer, Failure):
            return cls(call.unpacked(), answer, now)
        if answer.status is not None and (
            counts_when_cut(answer.status) or tokens.is_refusal(answer.status, bool(call.token))
        ):
            head = Reply(answer.status, answer.headers or {}, b"", integrity=Integrity.UNREADABLE)
            return cls(call.unpacked(), head, now)
        return Observation(
            outcome_of_failure(answer.code, gate.passed),
            now,
            answer.code,
            answer.status,
            retry_at=named_times.retry_after(answer.headers or {}, now),
            detail=redaction.excerpt(answer.detail, call.secrets),
        )

    @staticmethod
    def finish_request(request: Request, kind: Kind, clock: Clock) -> Request:
        """Add the headers that are not stored: the signature, and no-cache for a query."""
        if type(request) is ToSign:
            request = request.signed(clock())
        return request if kind is Kind.WRITE else _with_defaults(request, _NO_CACHE)

    @property
    def status(self) -> int | None:
        """The HTTP status to store with the observation."""
        return self.reply.status

    def classify_write(self) -> Classification:
        adapter = self.call.adapter
        tests = Tests(
            self.test("succeeded", adapter.succeeded),
            self.test("rejected", adapter.rejected),
            self.test("rate_limit.when", adapter.rate_limited),
            self.test("retryable", adapter.retryable),
        )
        if tokens.is_refusal(self.reply.status, bool(self.call.token)):
            return tokens.classify_refusal(tests.succeeded)
        return classify_reply(self.reply.status, tests, self.reply.whole_request_sent)

    def why_no_answer(self, succeeded: Any) -> Classification | None:
        reply = self.reply
        if tokens.is_refusal(reply.status, bool(self.call.token)):
            return tokens.classify_refusal()
        tests = Tests(
            self.test("succeeded", succeeded),
            rate_limited=self.test("rate_limit.when", self.call.adapter.rate_limited),
        )
        return why_no_answer(reply.status, tests, reply.whole_request_sent, reply.is_web_page)

    def value(self, tree: Any) -> Any:
        return value_of(tree, self._scope(self.reply))

    def truth(self, tree: Any) -> bool:
        return truth_of(tree, self._scope(self.reply))

    def test(self, name: str, tree: Any) -> Test | None:
        """Evaluate a test. If it matches, check whether it would also match a gateway's reply."""
        if tree is None:
            return None

        def on(reply: Reply) -> Test:
            return evaluate(name, tree, self._scope(reply))

        reply = self.reply
        if not (found := on(reply)).matched:
            return found
        return Test(
            matched=True,
            any_body=any(on(reply.with_text(text)).matched for text in STAND_IN_BODIES),
            any_status=on(reply.with_status(stand_in_status(reply.status))).matched,
        )

    def text_or_none(self, tree: Any) -> str | None:
        try:
            return None if tree is None else as_text(self.value(tree))
        except RenderError:
            return None

    def redacted(self, text: str) -> str:
        return str(redaction.scrub_value(text, self.call.secrets))

    def failure(self, outcome: Outcome, code: ErrorCode | None, detail: str | None) -> Observation:
        secrets = self.call.secrets
        retry_at = named_times.retry_after(self.reply.headers, self.now)
        if outcome is Outcome.RATE_LIMITED:
            try:
                retry_at = max(filter(None, (retry_at, self._limited_until())), default=None)
            except RenderError as error:
                detail = joined(str(error.within("rate_limit.until")), detail)
        return Observation(
            outcome,
            self.now,
            code,
            self.status,
            retry_at=retry_at,
            detail=detail and redaction.excerpt(detail, secrets),
            excerpt=redaction.excerpt(self.reply.rough_text, secrets) or None,
        )

    def success(self, references: tuple[str, ...], mapping: Any) -> AttemptResult:
        """Build a success. If the result cannot be mapped, the observation's detail says why."""
        observation = Observation(Outcome.SUCCEEDED, self.now, None, self.status, references)
        if mapping is None:
            return AttemptResult(observation)
        try:
            result = redaction.scrub_value(self.value(mapping), self.call.secrets)
            for path, flaw in values.flaws(result):
                raise RenderError(flaw, path.lstrip("."))
        except RenderError as error:
            detail = redaction.excerpt(str(error.within("result")), self.call.secrets)
            return AttemptResult(replace(observation, detail=detail))
        return AttemptResult(replace(observation, result=values.digest(result)), result)

    def _limited_until(self) -> float | None:
        if (value := self.value(self.call.adapter.limited_until)) is None:
            return None
        text = as_text(value)
        if named_times.time_in(text, self.now) is None:
            raise RenderError(f"this gave neither a number of seconds nor a time: {text}")
        return named_times.named_time(text, self.now)

    def _scope(self, reply: Reply) -> Scope:
        return {**self.call.scope, "reply": reply}


def with_token(request: Request, token: str | None) -> Request:
    if token is None or "authorization" in map(str.lower, request.headers):
        return request
    return request.with_headers({"Authorization": f"Bearer {token}"})


def _with_defaults(request: Request, headers: dict[str, str]) -> Request:
    """Add the headers that the adapter does not declare itself."""
    given = {name.lower() for name in request.headers}
    added = {name: value for name, value in headers.items() if name.lower() not in given}
    return request.with_headers(added)


def joined(first: str | None, second: str | None) -> str:
    return " ".join(filter(None, (first and f"{first.rstrip('.')}.", second)))
