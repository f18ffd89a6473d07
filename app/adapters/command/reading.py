"""Reads the exit of a command as the reply to a call."""

from typing import Any, ClassVar

from app.adapters.call import Clock
from app.adapters.command.render import Exit
from app.adapters.rendering import Request
from app.adapters.replies.reading import Reading, joined
from app.policy.classify.command import classify_call_exit, why_exit_is_no_answer
from app.policy.classify.http import Classification
from app.policy.model import trace_context
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Kind, Outcome


class ExitReading(Reading):
    TRACEPARENT: ClassVar = trace_context.VARIABLE

    reply: Exit

    @staticmethod
    def finish_request(request: Request, kind: Kind, clock: Clock) -> Request:
        return request

    @property
    def status(self) -> None:
        return None

    def classify_write(self) -> Classification:
        return classify_call_exit(
            self.reply.status, self.reply.declared, self.call.attempt.harmless
        )

    def why_no_answer(self, succeeded: Any) -> Classification | None:
        return why_exit_is_no_answer(self.reply.status, self.reply.declared, self.reply.is_web_page)

    def failure(self, outcome: Outcome, code: ErrorCode | None, detail: str | None) -> Observation:
        if not (detail and outcome is Outcome.REJECTED):
            detail = joined(detail, self.reply.describe(self.call.secrets))
        return super().failure(outcome, code, detail)
