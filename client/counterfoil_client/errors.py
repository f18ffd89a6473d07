"""The client's exceptions. Each can be rebuilt from its message alone, as job queues expect."""

from collections.abc import Mapping
from datetime import datetime
from typing import Self

from counterfoil_client.call import Json, Receipt


class CounterfoilError(Exception):
    pass


class Unreachable(CounterfoilError):
    """No answer came. A guard did not run its block, and a start is safe to repeat."""


class Refused(CounterfoilError):
    """Counterfoil would not take the request, and would not if it were sent again."""

    status: int
    code: str
    errors: Mapping[str, list[str]]

    @classmethod
    def of(cls, status: int, problem: Json) -> Self:
        error = cls(problem.get("detail") or f"The answer was HTTP {status}.")
        error.status, error.code = status, problem.get("code", "")
        error.errors = problem.get("errors", {})
        return error


class StillMoving(CounterfoilError, TimeoutError):
    """The wait timed out. The run continues."""


class NotRecorded(CounterfoilError):
    """The block ran, and its report was not acknowledged. The step may now be `unknown`."""

    reference: str | None = None


class Verdict(CounterfoilError):
    """The guard produced no new effect. Each subclass gives a reason."""

    run: str
    step: str
    key: str
    state: str
    reason: str | None  # A stable code, such as `needs_approval`.
    in_doubt: bool  # Whether an effect may exist that nobody has a reference for.

    @classmethod
    def of(cls, answer: Json) -> Self:
        error = cls(f"{answer['run']}/{answer['step']}: {answer['message']}")
        for name in ("run", "step", "key", "state", "reason", "in_doubt"):
            setattr(error, name, answer[name])
        error._read(answer)
        return error

    def _read(self, answer: Json) -> None:
        pass


class AlreadyDone(Verdict):
    """An earlier delivery made the call. It is raised because only that skips a `with` block."""

    receipt: Receipt

    def _read(self, answer: Json) -> None:
        self.receipt = Receipt.of(answer, is_new=False)


class WaitUntil(Verdict):
    """Try again at `until`, after a rate limit, a backoff, another delivery or a lookup."""

    until: datetime
    seconds: float

    def _read(self, answer: Json) -> None:
        self.until, self.seconds = datetime.fromisoformat(answer["until"]), answer["wait"]


class OutcomeUnknown(Verdict):
    """The effect may exist, and nothing automatic can find out. Do not treat it as a failure."""


class Rejected(Verdict):
    """The destination refused for good. No effect exists."""

    rejection: str | None

    def _read(self, answer: Json) -> None:
        self.rejection = answer["rejection"]


class Blocked(Verdict):
    """No effect exists, and a person must act before the call is allowed."""


class Ended(Verdict):
    """The step was stopped, waived or withdrawn. The call will not be allowed again."""


def of_verdict(answer: Json) -> Verdict:
    kinds: dict[str, type[Verdict]] = {
        "done": AlreadyDone,
        "wait": WaitUntil,
        "unknown": OutcomeUnknown,
        "rejected": Rejected,
        "blocked": Blocked,
        "ended": Ended,
    }
    return kinds.get(answer["verdict"], Verdict).of(answer)
