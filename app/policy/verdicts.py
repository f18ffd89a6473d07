"""Which of a contract's guarantees a probe saw hold, or break. Anything less is untested."""

from app.policy import probing
from app.policy.grounds import OUT_OF_REACH, Check, Ground, Result, Standing, Verdict
from app.policy.probing import Fate, Halt, Record, Sent, Trial, Undo
from app.policy.vocabulary import ErrorCode, Kind, Outcome

# A lookup that is meant for the very end of `absent_after` begins a moment later.
_PUNCTUAL = 1.0


def judge(record: Record) -> dict[Check, Verdict]:
    contract, lookup = record.contract, record.contract.lookup
    is_keyed = probing.repeats_for(contract) is not None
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
        Check.CALLBACK: (contract.calls_back, lambda _: Verdict(Ground.NEEDS_A_SERVER)),
        Check.WITHDRAWAL: (record.undo is not Undo.NONE, _withdrawal),
    }
    return {
        check: rule(record) if is_declared else Verdict(Ground.NOT_DECLARED)
        for check, (is_declared, rule) in rules.items()
    }


def result_of(record: Record, verdicts: dict[Check, Verdict]) -> Result:
    found = {v.standing for v in verdicts.values() if v.ground not in OUT_OF_REACH}
    if Standing.BROKE in found:
        return Result.BROKE
    if record.halt is Halt.INTERRUPTED:
        return Result.INTERRUPTED
    return Result.INCONCLUSIVE if record.halt or Standing.UNTESTED in found else Result.HELD


def _not_tried(record: Record) -> Verdict:
    if record.halt:
        return Verdict(Ground.HALTED)
    return Verdict(Ground.SPARED if record.made(Trial.REPEAT) else Ground.NO_FIRST_EFFECT)


def _fruitless(record: Record, calls: list[Sent]) -> Verdict:
    """A reply that the definition cannot read is its fault. An outage is nobody's."""
    if not calls:
        return _not_tried(record)
    seen = calls[-1].seen
    is_misread = seen.code in (ErrorCode.NO_REFERENCE, ErrorCode.AMBIGUOUS_REPLY) or (
        seen.code is ErrorCode.REPLY_UNREADABLE and seen.status is not None
    )
    return Verdict(Ground.UNREADABLE if is_misread else Ground.NO_SUCCESS, seen=seen)


def _reference(record: Record) -> Verdict:
    if made := record.made(Trial.REPEAT):
        return Verdict(Ground.AS_PROMISED, made[:1], seen=record.writes(Trial.REPEAT)[0].seen)
    return _fruitless(record, record.of(Trial.REPEAT, Kind.WRITE))


def _rejection(record: Record) -> Verdict:
    writes = record.writes(Trial.REPEAT)
    if not writes or writes[0].seen.outcome is not Outcome.REJECTED:
        return Verdict(Ground.NOT_PROVOKED)
    if listed := record.listed(Trial.REPEAT):
        return Verdict(Ground.REJECTED_YET_MADE, listed)
    lookup = record.contract.lookup
    if lookup and _ruled_out(record, writes[0]) and not probing.strays(record):
        return Verdict(Ground.AS_PROMISED, seen=writes[0].seen)
    return Verdict(Ground.CANNOT_COUNT)


def _one_effect(record: Record, trial: Trial) -> Verdict:
    writes, made = record.writes(trial), record.made(trial)
    if duplicates := probing.duplicates(record, trial):
        return Verdict(Ground.DUPLICATED, duplicates)
    if not made:
        is_first = trial is Trial.REPEAT
        return _not_tried(record) if is_first else _fruitless(record, record.of(trial, Kind.WRITE))
    if replay := next((write for write in writes if write.seen.replayed), None):
        return Verdict(Ground.NOT_THE_FIRST_RESULT, seen=replay.seen)
    if len(writes) < 2:
        return Verdict(Ground.HALTED if record.halt else Ground.NOT_REPEATED)
    if trial is not Trial.CONCURRENT and not writes[-1].succeeded:
        seen = writes[-1].seen
        is_answer = seen.outcome is Outcome.REJECTED or 200 <= (seen.status or 0) < 500
        is_final = is_answer and not record.halt
        return Verdict(Ground.NOT_THE_FIRST_RESULT if is_final else Ground.NO_SUCCESS, seen=seen)
    if probing.may_hide_an_effect(record, trial) or not probing.names_effects(record, trial):
        return Verdict(Ground.HALTED if record.halt else Ground.CANNOT_COUNT)
    return Verdict(Ground.AS_PROMISED, made, writes[-1].began_at - writes[0].began_at)


def _dropped_reply(record: Record) -> Verdict:
    trial = Trial.DROPPED_REPLY
    if probing.repeats_for(record.contract) is not None:
        return _one_effect(record, trial)
    return _found(record, trial)


def _key_lifetime(record: Record) -> Verdict:
    if Trial.KEY_LIFETIME not in probing.planned(record):
        return Verdict(Ground.OUTLASTS_THE_PROBE, seconds=record.contract.holds_for)
    return _one_effect(record, Trial.KEY_LIFETIME)


def _lookup(record: Record) -> Verdict:
    found = _found(record, Trial.REPEAT)
    control = record.of(Trial.UNUSED_KEY, Kind.LOOKUP)
    if found.standing is Standing.HELD and not any(map(_is_answer, control)):
        return _fruitless(record, control)
    return found


def _found(record: Record, trial: Trial) -> Verdict:
    if strays := probing.strays(record):
        ground = Ground.LISTS_STRANGERS if record.lookups_differ else Ground.SAME_INPUT
        return Verdict(ground, strays)
    write = next((each for each in record.writes(trial) if each.succeeded), None)
    if write is None:
        is_first = trial is Trial.REPEAT
        return _not_tried(record) if is_first else _fruitless(record, record.of(trial, Kind.WRITE))
    looks = record.of(trial, Kind.LOOKUP)
    for look in looks:
        if write.seen.references[0] in look.seen.references:
            lag = look.seen.ended_at - write.seen.ended_at
            return Verdict(Ground.AS_PROMISED, write.seen.references, lag)
    if listed := record.listed(trial):
        return Verdict(Ground.OTHER_REFERENCE, (*write.seen.references, *listed))
    if not any(map(_is_answer, looks)):
        return _fruitless(record, looks)
    return Verdict(Ground.NOT_FOUND, seconds=looks[-1].began_at - write.seen.ended_at)


def _lookup_lag(record: Record) -> Verdict:
    for trial in probing.WRITTEN:
        write = next((each for each in record.writes(trial) if each.succeeded), None)
        if write and not probing.refused(record, trial) and (look := _ruled_out(record, write)):
            lag = look.began_at - write.seen.ended_at
            return Verdict(Ground.RULED_OUT_WRONGLY, write.seen.references, lag)
    found = _found(record, Trial.REPEAT)
    if found.standing is not Standing.HELD:
        return found if found.standing is Standing.UNTESTED else Verdict(Ground.CANNOT_COUNT)
    look = next(each for each in record.of(Trial.REPEAT, Kind.LOOKUP) if each.seen.references)
    due_at = absent_from(record, record.writes(Trial.REPEAT)[0]) or 0.0
    is_late = look.began_at > due_at + _PUNCTUAL
    return Verdict(Ground.FOUND_LATE, seconds=found.seconds) if is_late else found


def absent_from(record: Record, write: Sent) -> float | None:
    lookup = record.contract.lookup
    if lookup is None or lookup.absent_after is None:
        return None
    return write.seen.ended_at + lookup.absent_after


def _ruled_out(record: Record, write: Sent) -> Sent | None:
    """Rule 5: the first lookup from which a worker would conclude that the write made nothing."""
    due_at = absent_from(record, write)
    for look in record.of(write.trial, Kind.LOOKUP):
        is_empty = _is_answer(look) and look.seen.complete and not look.seen.references
        if due_at is not None and look.began_at - look.seen.age >= due_at and is_empty:
            return look
    return None


def _is_answer(look: Sent) -> bool:
    return look.seen.outcome is Outcome.ANSWERED


def _progress(record: Record) -> Verdict:
    polls = record.of(Trial.REPEAT, Kind.POLL)
    if done := next((poll for poll in polls if poll.succeeded), None):
        return Verdict(Ground.AS_PROMISED, (done.target or "",))
    if polls and _is_answer(polls[-1]):
        return Verdict(Ground.HALTED if record.halt else Ground.STILL_QUEUED)
    return _fruitless(record, polls)


def _withdrawal(record: Record) -> Verdict:
    if record.undo is Undo.NEEDS_A_RUN:
        return Verdict(Ground.NEEDS_A_RUN)
    targets = [reference for _, reference in probing.to_withdraw(record)]
    if not targets:
        return Verdict(Ground.HALTED if record.halt else Ground.NOTHING_TO_WITHDRAW)
    fates = {effect.reference: effect.fate for effect in probing.effects(record)}
    verdicts = [
        _not_withdrawn(record, probing.withdrawal_of(record, target))
        for target in targets
        if fates.get(target) is not Fate.WITHDRAWN
    ]
    worst = sorted(verdicts, key=lambda verdict: verdict.standing is not Standing.BROKE)
    return worst[0] if worst else Verdict(Ground.AS_PROMISED, tuple(targets))


def _not_withdrawn(record: Record, calls: list[Sent]) -> Verdict:
    if calls and calls[-1].seen.outcome is Outcome.REJECTED:
        return Verdict(Ground.WITHDRAWAL_REFUSED, (calls[-1].target or "",), seen=calls[-1].seen)
    if calls and (calls[-1].succeeded or _is_answer(calls[-1])):
        return Verdict(Ground.STILL_QUEUED)
    return _fruitless(record, calls)
