"""Discards the replies that a test wants lost. The request itself is really sent."""

import threading
from pathlib import Path

from app.adapters.call import AttemptResult, Call, Clock
from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.policy.classify.http import outcome_without_reply
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.policy.model.keys import steps_named_by
from app.values import Json
from app.wording.throwaway import LOST_REPLY


class LostReplies:
    """The replies that are still to be lost. Each is named as RUN/STEP, or as STEP for any run."""

    def __init__(self) -> None:
        self.pending: list[str] = []
        self._guards: dict[str, str] = {}  # The key of each guard that was told to send.
        self._lock = threading.Lock()

    def take(self, key: str) -> bool:
        """Return whether the reply to the write under this key is to be lost, and count it."""
        named = steps_named_by(key)
        names = [*(f"{run}/{step}" for run, step in named), *(step for _, step in named)]
        with self._lock:
            found = next((name for name in names if name in self.pending), None)
            if found is not None:
                self.pending.remove(found)
        return found is not None

    def note_guard(self, guard: str, answer: Json) -> None:
        if answer.get("verdict") == "send":
            self._guards[guard] = answer["key"]

    def instead_of(self, guard: str, report: Json) -> Json | None:
        """Return what the job would have reported without a reply, if it is to lose this one."""
        key = self._guards.pop(guard, None)
        if key is None or report.get("outcome") == Outcome.NOT_SENT or not self.take(key):
            return None
        of_run: Json = {
            name: report[name] for name in ("run", "workflow", "input") if name in report
        }
        return {**of_run, "outcome": Outcome.UNCLEAR, "reason": LOST_REPLY}


class LosingSender(Sender):
    def __init__(self, folder: Path, lost: LostReplies) -> None:
        super().__init__(folder)
        self._lost = lost

    async def perform(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        result = await super().perform(call, gate, clock)
        was_sent = gate.passed and result.observation.outcome is not Outcome.NOT_SENT
        if not (call.attempt.kind is Kind.WRITE and was_sent and self._lost.take(call.attempt.key)):
            return result
        outcome = outcome_without_reply(may_have_sent=True)
        lost = Observation(outcome, clock(), ErrorCode.CONNECTION_LOST, detail=LOST_REPLY)
        return AttemptResult(lost)
