"""Decides from a probe's record whether each guarantee held, broke or is untested."""

from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.probe.record import (
    WRITTEN,
    Fate,
    Halt,
    Record,
    Sent,
    Trial,
    Undo,
    duplicates,
    effects,
    may_hide_an_effect,
    names_effects,
    planned,
    refused,
    repeats_for,
    strays,
    to_withdraw,
    withdrawal_of,
)
from app.probe.results import OUT_OF_REACH, Check, CheckResult, CheckStatus, Result, ResultCode

# The allowed delay, in seconds, for a lookup that is scheduled for the end of `absent_after`.
_ALLOWED_DELAY = 1.0


def judge(record: Record) -> dict[Check, CheckResult]:
    contract, lookup = record.contract, record.contract.lookup
    is_keyed = repeats_for(contract) is not None
    rules = {
        Check.REFERENCE: (True, _reference),
        Check.REJECTION: (record.declares_rejections, _rejection),
        Check.REPEAT: (is_keyed, lambda r: _one_effect(r, Trial.REPEAT)),
        Check.CONCURRENT_REPEATS: (is_keyed, lambda r: _one_effect(r, Trial.CONCURRENT)),
        Check.DROPPED_REPLY: (is_keyed or bool(lookup), _dropped_reply),
        Check.KEY_LIFETIME: (is_keyed, _key_lifetime),
        Check.LOOKUP: (bool(lookup), _lookup),
        Check.LOOKUP_LAG: (bool(lookup and lookup.absent_after is not None), _lookup_lag),
        Check.PROGRESS: (contract.poll_every is not None, _progress),
        Check.CALLBACK: (contract.calls_back, lambda _: CheckResult(ResultCode.NEEDS_A_SERVER)),
        Check.WITHDRAWAL: (record.undo is not Undo.NONE, _withdrawal),
    }
    return {
        check: rule(record) if is_declared else CheckResult(ResultCode.NOT_DECLARED)
        for check, (is_declared, rule) in rules.items()
    }


def result_of(record: Record, verdicts: dict[Check, CheckResult]) -> Result:
    found = {v.status for v in verdicts.values() if v.code not in OUT_OF_REACH}
    if CheckStatus.BROKE in found:
        return Result.BROKE
    if record.halt is Halt.INTERRUPTED:
        return Result.INTERRUPTED
    return Result.INCONCLUSIVE if record.halt or CheckStatus.UNTESTED in found else Result.HELD


def _not_tried(record: Record) -> CheckResult:
    if record.halt:
        return CheckResult(ResultCode.HALTED)
    return CheckResult(
        ResultCode.SPARED if record.made(Trial.REPEAT) else ResultCode.NO_FIRST_EFFECT
    )


def _why_no_success(record: Record, calls: list[Sent]) -> CheckResult:
    """Explain why calls did not succeed.

    An unreadable reply is the definition's fault and breaks the check. An outage does not.
    """
    if not calls:
        return _not_tried(record)
    observation = calls[-1].observation
    is_misread = observation.code in (ErrorCode.NO_REFERENCE, ErrorCode.AMBIGUOUS_REPLY) or (
        observation.code is ErrorCode.REPLY_UNREADABLE and observation.status is not None
    )
    return CheckResult(
        ResultCode.UNREADABLE if is_misread else ResultCode.NO_SUCCESS, observation=observation
    )


def _reference(record: Record) -> CheckResult:
    if made := record.made(Trial.REPEAT):
        return CheckResult(
            ResultCode.AS_PROMISED, made[:1], observation=record.writes(Trial.REPEAT)[0].observation
        )
    return _why_no_success(record, record.of(Trial.REPEAT, Kind.WRITE))


def _rejection(record: Record) -> CheckResult:
    writes = record.writes(Trial.REPEAT)
    if not writes or writes[0].observation.outcome is not Outcome.REJECTED:
        return CheckResult(ResultCode.NOT_PROVOKED)
    if listed := record.listed(Trial.REPEAT):
        return CheckResult(ResultCode.REJECTED_YET_MADE, listed)
    lookup = record.contract.lookup
    if lookup and _ruled_out(record, writes[0]) and not strays(record):
        return CheckResult(ResultCode.AS_PROMISED, observation=writes[0].observation)
    return CheckResult(ResultCode.CANNOT_COUNT)


def _one_effect(record: Record, trial: Trial) -> CheckResult:
    writes, made = record.writes(trial), record.made(trial)
    if references := duplicates(record, trial):
        return CheckResult(ResultCode.DUPLICATED, references)
    if not made:
        is_first = trial is Trial.REPEAT
        return (
            _not_tried(record)
            if is_first
            else _why_no_success(record, record.of(trial, Kind.WRITE))
        )
    if replay := next((write for write in writes if write.observation.replayed), None):
        return CheckResult(ResultCode.NOT_THE_FIRST_RESULT, observation=replay.observation)
    if len(writes) < 2:
        return CheckResult(ResultCode.HALTED if record.halt else ResultCode.NOT_REPEATED)
    if trial is not Trial.CONCURRENT and not writes[-1].succeeded:
        observation = writes[-1].observation
        is_answer = (
            observation.outcome is Outcome.REJECTED or 200 <= (observation.status or 0) < 500
        )
        is_final = is_answer and not record.halt
        return CheckResult(
            ResultCode.NOT_THE_FIRST_RESULT if is_final else ResultCode.NO_SUCCESS,
            observation=observation,
        )
    if may_hide_an_effect(record, trial) or not names_effects(record, trial):
        return CheckResult(ResultCode.HALTED if record.halt else ResultCode.CANNOT_COUNT)
    return CheckResult(ResultCode.AS_PROMISED, made, writes[-1].began_at - writes[0].began_at)


def _dropped_reply(record: Record) -> CheckResult:
    trial = Trial.DROPPED_REPLY
    if repeats_for(record.contract) is not None:
        return _one_effect(record, trial)
    return _found(record, trial)


def _key_lifetime(record: Record) -> CheckResult:
    if Trial.KEY_LIFETIME not in planned(record):
        return CheckResult(ResultCode.OUTLASTS_THE_PROBE, seconds=record.contract.holds_for)
    return _one_effect(record, Trial.KEY_LIFETIME)


def _lookup(record: Record) -> CheckResult:
    found = _found(record, Trial.REPEAT)
    control = record.of(Trial.UNUSED_KEY, Kind.LOOKUP)
    if found.status is CheckStatus.HELD and not any(map(_is_answer, control)):
        return _why_no_success(record, control)
    return found


def _found(record: Record, trial: Trial) -> CheckResult:
    if references := strays(record):
        code = ResultCode.LISTS_STRANGERS if record.lookups_differ else ResultCode.SAME_INPUT
        return CheckResult(code, references)
    write = next((each for each in record.writes(trial) if each.succeeded), None)
    if write is None:
        is_first = trial is Trial.REPEAT
        return (
            _not_tried(record)
            if is_first
            else _why_no_success(record, record.of(trial, Kind.WRITE))
        )
    looks = record.of(trial, Kind.LOOKUP)
    for look in looks:
        if write.observation.references[0] in look.observation.references:
            lag = look.observation.ended_at - write.observation.ended_at
            return CheckResult(ResultCode.AS_PROMISED, write.observation.references, lag)
    if listed := record.listed(trial):
        return CheckResult(ResultCode.OTHER_REFERENCE, (*write.observation.references, *listed))
    if not any(map(_is_answer, looks)):
        return _why_no_success(record, looks)
    return CheckResult(
        ResultCode.NOT_FOUND, seconds=looks[-1].began_at - write.observation.ended_at
    )


def _lookup_lag(record: Record) -> CheckResult:
    for trial in WRITTEN:
        write = next((each for each in record.writes(trial) if each.succeeded), None)
        if write and not refused(record, trial) and (look := _ruled_out(record, write)):
            lag = look.began_at - write.observation.ended_at
            return CheckResult(ResultCode.RULED_OUT_WRONGLY, write.observation.references, lag)
    found = _found(record, Trial.REPEAT)
    if found.status is not CheckStatus.HELD:
        return (
            found if found.status is CheckStatus.UNTESTED else CheckResult(ResultCode.CANNOT_COUNT)
        )
    look = next(
        each for each in record.of(Trial.REPEAT, Kind.LOOKUP) if each.observation.references
    )
    due_at = absent_from(record, record.writes(Trial.REPEAT)[0]) or 0.0
    is_late = look.began_at > due_at + _ALLOWED_DELAY
    return CheckResult(ResultCode.FOUND_LATE, seconds=found.seconds) if is_late else found


def absent_from(record: Record, write: Sent) -> float | None:
    lookup = record.contract.lookup
    if lookup is None or lookup.absent_after is None:
        return None
    return write.observation.ended_at + lookup.absent_after


def _ruled_out(record: Record, write: Sent) -> Sent | None:
    """Return the first lookup from which a worker would conclude absence (evidence rule 5)."""
    due_at = absent_from(record, write)
    for look in record.of(write.trial, Kind.LOOKUP):
        is_empty = (
            _is_answer(look) and look.observation.complete and not look.observation.references
        )
        if due_at is not None and look.began_at - look.observation.age >= due_at and is_empty:
            return look
    return None


def _is_answer(look: Sent) -> bool:
    return look.observation.outcome is Outcome.ANSWERED


def _progress(record: Record) -> CheckResult:
    polls = record.of(Trial.REPEAT, Kind.POLL)
    if done := next((poll for poll in polls if poll.succeeded), None):
        return CheckResult(ResultCode.AS_PROMISED, (done.target or "",))
    if polls and _is_answer(polls[-1]):
        return CheckResult(ResultCode.HALTED if record.halt else ResultCode.STILL_QUEUED)
    return _why_no_success(record, polls)


def _withdrawal(record: Record) -> CheckResult:
    if record.undo is Undo.NEEDS_A_RUN:
        return CheckResult(ResultCode.NEEDS_A_RUN)
    targets = [reference for _, reference in to_withdraw(record)]
    if not targets:
        return CheckResult(ResultCode.HALTED if record.halt else ResultCode.NOTHING_TO_WITHDRAW)
    fates = {effect.reference: effect.fate for effect in effects(record)}
    verdicts = [
        _not_withdrawn(record, withdrawal_of(record, target))
        for target in targets
        if fates.get(target) is not Fate.WITHDRAWN
    ]
    worst = sorted(verdicts, key=lambda verdict: verdict.status is not CheckStatus.BROKE)
    return worst[0] if worst else CheckResult(ResultCode.AS_PROMISED, tuple(targets))


def _not_withdrawn(record: Record, calls: list[Sent]) -> CheckResult:
    if calls and calls[-1].observation.outcome is Outcome.REJECTED:
        return CheckResult(
            ResultCode.WITHDRAWAL_REFUSED,
            (calls[-1].target or "",),
            observation=calls[-1].observation,
        )
    if calls and (calls[-1].succeeded or _is_answer(calls[-1])):
        return CheckResult(ResultCode.STILL_QUEUED)
    return _why_no_success(record, calls)
