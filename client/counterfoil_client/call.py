"""The one call that a guard has allowed, and the job's report of it."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NoReturn, Self
from uuid import UUID

from counterfoil_client import exact_json

Json = dict[str, Any]
_REFERENCE_LENGTH, _REASON_LENGTH, _RESULT_BYTES = 512, 2000, 1024 * 1024
log = logging.getLogger("counterfoil_client")


@dataclass(frozen=True)
class Receipt:
    run: str
    step: str
    reference: str
    references: tuple[str, ...]  # More than one is a duplicate.
    result: Any
    state: str  # `accepted` means only queued.
    is_new: bool  # False if an earlier delivery made the call.

    @classmethod
    def of(cls, answer: Json, is_new: bool) -> Self:
        found = tuple(answer["references"])
        run, step, result, state = (answer[name] for name in ("run", "step", "result", "state"))
        return cls(run, step, found[0], found, result, state, is_new)


class Leaving(BaseException):
    """Ends a guarded block, so that no request can follow a report that there is no effect."""


class Call:
    """Make one request, with `input`, under `key`, within `timeout`. Then say how it went."""

    receipt: Receipt  # Set once the block has ended.

    def __init__(self, answer: Json) -> None:
        self.key: str = answer["key"]
        self.key_uuid: str = answer["call"]["key_uuid"]
        self.input: Any = answer["call"]["input"]
        self.timeout: float = answer["call"]["timeout"]
        self.attempt: int = answer["call"]["attempt"]
        self._report: Json | None = None
        self._second: Json | None = None
        self._leaving = Leaving()
        self._is_over = False

    def succeeded(self, reference: str | int | UUID, result: Any = None) -> None:
        """Report success.

        `reference` is the destination's name for the effect. `result` is any JSON to keep.
        """
        is_a_name = isinstance(reference, str | int | UUID) and not isinstance(reference, bool)
        if not is_a_name or not 0 < len(str(reference).strip()) <= _REFERENCE_LENGTH:
            raise ValueError("A reference is an integer, a UUID, or text of 1 to 512 characters.")
        self._say(outcome="succeeded", reference=_text(reference), result=self._as_json(result))

    def rejected(self, reason: str) -> NoReturn:
        """Report that the destination refused for good and made nothing. This ends the block."""
        self._say(outcome="rejected", reason=_text(reason))
        raise self._leaving

    def rate_limited(
        self, retry_after: float | str | datetime | timedelta | None = None
    ) -> NoReturn:
        """Report a rate limit, under which nothing was made. This ends the block.

        `retry_after` is seconds, a time, a duration or the value of a Retry-After header.
        """
        if isinstance(retry_after, timedelta):
            retry_after = retry_after.total_seconds()
        if isinstance(retry_after, datetime):
            retry_after = retry_after.astimezone().isoformat()
        elif isinstance(retry_after, float):
            retry_after = f"{retry_after:.3f}"
        named = None if retry_after is None else _text(retry_after)[:100]
        self._say(outcome="rate_limited", retry_after=named)
        raise self._leaving

    def not_sent(self, reason: str) -> NoReturn:
        """Report that no byte was sent. This ends the block.

        That is true of a refused connection, but not of a timeout.
        """
        self._say(outcome="not_sent", reason=_text(reason))
        raise self._leaving

    def unknown(self, reason: str) -> NoReturn:
        """Report that the effect may exist. This ends the block."""
        self._say(outcome="unclear", reason=_text(reason))
        raise self._leaving

    def _say(self, **report: Any) -> None:
        if self._report is not None or self._is_over:
            if not (self._second and self._second.get("reference")):
                self._second = report
            rule = "A guard covers one call. Report it once, inside the block."
            raise RuntimeError(f"{rule} This block also {in_words(report)}.")
        self._report = report

    def _end(self, error: BaseException | None) -> Json:
        """Return the report.

        It names only an exception's type, since its text can hold a secret.
        """
        self._is_over = True
        if self._report is None:
            cause = f"raised {type(error).__qualname__}" if error else "ended without saying"
            return {"outcome": "unclear", "reason": f"The block {cause}."}
        if self._report["outcome"] == "succeeded" or (error is self._leaving and not self._second):
            return self._report
        # A block that caught `Leaving` may have made a second request, whatever it raised later. So
        # may a task group that wrapped it, since the tasks that it cancelled leave no trace.
        then = f", and then {in_words(self._second)}" if self._second else ""
        reason = f"The block {in_words(self._report)}{then}, but that did not end it."
        advice = "Report outside any task group, and let no `except` or `finally` replace the exit."
        log.warning("%s So %s is in doubt. %s", reason, self.key, advice)
        return {"outcome": "unclear", "reason": reason}

    def _is_only_leaving(self, error: BaseException | None) -> bool:
        if isinstance(error, BaseExceptionGroup):
            return all(map(self._is_only_leaving, error.exceptions))
        return error is self._leaving

    def _as_json(self, result: Any) -> Any:
        """Return the result as JSON. Drop one that cannot be kept, so the reference still is."""
        try:
            if len(text := exact_json.dumps(result)) > 6 * _RESULT_BYTES:
                raise ValueError("it is over 1 MiB")
            return exact_json.loads(text)
        except (TypeError, ValueError, RecursionError) as error:
            log.warning("The result of %s is not kept, since it is not JSON: %s", self.key, error)
            return None


def in_words(report: Json) -> str:
    reference = report.get("reference")
    return f"succeeded as {reference}" if reference else f"reported `{report['outcome']}`"


def _text(value: object) -> str:
    text = str(value).replace("\x00", "\\x00").encode(errors="backslashreplace").decode()
    return text[:_REASON_LENGTH]
