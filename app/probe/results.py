"""The probe's checks, and the result codes that say why each held, broke or is untested."""

from dataclasses import dataclass
from enum import StrEnum, auto

from app.policy.model.attempt import Observation


class Check(StrEnum):
    REFERENCE = auto()
    REJECTION = auto()
    REPEAT = auto()
    CONCURRENT_REPEATS = auto()
    DROPPED_REPLY = auto()
    KEY_LIFETIME = auto()
    LOOKUP = auto()
    LOOKUP_LAG = auto()
    PROGRESS = auto()
    CALLBACK = auto()
    WITHDRAWAL = auto()


class CheckStatus(StrEnum):
    HELD = auto()
    BROKE = auto()
    UNTESTED = auto()
    NOT_DECLARED = auto()


class ResultCode(StrEnum):
    """The reason for a check's status. A code that is not in `_STATUSES` means untested."""

    AS_PROMISED = auto()
    NOT_DECLARED = auto()
    DUPLICATED = auto()
    NOT_THE_FIRST_RESULT = auto()
    UNREADABLE = auto()
    REJECTED_YET_MADE = auto()
    LISTS_STRANGERS = auto()
    OTHER_REFERENCE = auto()
    RULED_OUT_WRONGLY = auto()
    WITHDRAWAL_REFUSED = auto()
    NO_SUCCESS = auto()
    NO_FIRST_EFFECT = auto()
    SPARED = auto()
    NOT_REPEATED = auto()
    CANNOT_COUNT = auto()
    SAME_INPUT = auto()
    NOT_FOUND = auto()
    FOUND_LATE = auto()
    STILL_QUEUED = auto()
    NEEDS_A_RUN = auto()
    NOTHING_TO_WITHDRAW = auto()
    HALTED = auto()
    OUTLASTS_THE_PROBE = auto()
    NOT_PROVOKED = auto()
    NEEDS_A_SERVER = auto()


_STATUSES = {
    ResultCode.AS_PROMISED: CheckStatus.HELD,
    ResultCode.NOT_DECLARED: CheckStatus.NOT_DECLARED,
    ResultCode.DUPLICATED: CheckStatus.BROKE,
    ResultCode.NOT_THE_FIRST_RESULT: CheckStatus.BROKE,
    ResultCode.UNREADABLE: CheckStatus.BROKE,
    ResultCode.REJECTED_YET_MADE: CheckStatus.BROKE,
    ResultCode.LISTS_STRANGERS: CheckStatus.BROKE,
    ResultCode.OTHER_REFERENCE: CheckStatus.BROKE,
    ResultCode.RULED_OUT_WRONGLY: CheckStatus.BROKE,
    ResultCode.WITHDRAWAL_REFUSED: CheckStatus.BROKE,
}
OUT_OF_REACH = (ResultCode.OUTLASTS_THE_PROBE, ResultCode.NOT_PROVOKED, ResultCode.NEEDS_A_SERVER)


@dataclass(frozen=True)
class CheckResult:
    code: ResultCode
    references: tuple[str, ...] = ()
    seconds: float | None = None
    observation: Observation | None = None

    @property
    def status(self) -> CheckStatus:
        return _STATUSES.get(self.code, CheckStatus.UNTESTED)


class Result(StrEnum):
    HELD = auto()
    BROKE = auto()
    INCONCLUSIVE = auto()
    INTERRUPTED = auto()
