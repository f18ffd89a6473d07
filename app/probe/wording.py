"""The messages that a probe prints: its warning, its progress and its results."""

from app.policy.model.attempt import Observation
from app.policy.model.enums import Mode, Outcome
from app.probe.record import Effect, Fate, Halt, Record, Trial, Undo, planned, repeats_for
from app.probe.results import Check, CheckResult, Result, ResultCode
from app.wording.phrases import count, sentence, series, span

_NAMED = 5
_TRIALS = {
    Trial.REPEAT: "Sending the sample",
    Trial.UNUSED_KEY: "Looking up what was never sent",
    Trial.CONCURRENT: "Sending several at once",
    Trial.DROPPED_REPLY: "Dropping a reply",
    Trial.KEY_LIFETIME: "Repeating as late as a worker might",
    Trial.WITHDRAWAL: "Withdrawing an effect",
}
_HELD = {
    Check.REFERENCE: "The sample succeeded, as {references}.",
    Check.REJECTION: "The sample was rejected, and a lookup ruled out an effect.",
    Check.REPEAT: "A repeat gave {references} again.",
    Check.CONCURRENT_REPEATS: "Writes sent at once made one effect, {references}.",
    Check.DROPPED_REPLY: "{dropped}, and {recovery} gave the one effect, {references}.",
    Check.KEY_LIFETIME: "A repeat after {seconds} gave {references} again.",
    Check.LOOKUP: "It listed the effect within {seconds}, and nothing under an unused key.",
    Check.LOOKUP_LAG: "The effect was listed within {seconds}, and never ruled out.",
    Check.PROGRESS: "A poll showed that {references} was done.",
    Check.WITHDRAWAL: "It withdrew {references}.",
}
_NOT_DECLARED = {
    Check.REJECTION: "There is no `rejected` test.",
    Check.DROPPED_REPLY: "With no key and no lookup, a lost reply needs a person.",
    Check.LOOKUP: "There is no `lookup`.",
    Check.LOOKUP_LAG: "There is no `absent_after`, so no lookup rules an effect out.",
    Check.PROGRESS: "There is no `progress`.",
    Check.CALLBACK: "There is no `callback`.",
    Check.WITHDRAWAL: "No step withdraws or releases this adapter's effects.",
}
_REASONS = {
    ResultCode.NOT_DECLARED: "A write in doubt is never repeated, so the probe repeated none.",
    ResultCode.DUPLICATED: "One key made several effects: {references}. {fix}",
    ResultCode.NOT_THE_FIRST_RESULT: "A repeat did not get the first result. {seen}",
    ResultCode.UNREADABLE: "The definition could not read the reply. {seen}",
    ResultCode.REJECTED_YET_MADE: "The sample was rejected, yet a lookup lists {references}. "
    "Narrow `rejected`, or leave such entries out of `references`.",
    ResultCode.LISTS_STRANGERS: "Under a key that did not make them, it listed {references}. "
    "A step in doubt would mistake another step's effect for its own. Filter by the key.",
    ResultCode.OTHER_REFERENCE: "The reply and the lookup disagree: {references}. "
    "One effect would count as two. Make `reference` and `references` read the same field.",
    ResultCode.RULED_OUT_WRONGLY: "{seconds} after {references} was made, a lookup ruled it out, "
    "so a worker would have sent it again. Fix the lookup, or lengthen or remove `absent_after`.",
    ResultCode.WITHDRAWAL_REFUSED: "The withdrawal of {references} was refused. {seen}",
    ResultCode.NO_SUCCESS: "{seen}",
    ResultCode.NO_FIRST_EFFECT: "The sample did not succeed.",
    ResultCode.SPARED: "Skipped after a duplicate, to avoid making more.",
    ResultCode.NOT_REPEATED: "No repeat got through before the key expired.",
    ResultCode.CANNOT_COUNT: "Neither the replies nor a lookup show how many effects were made. "
    "Count them at the destination.",
    ResultCode.SAME_INPUT: "The lookup searches by input, and the writes shared one. "
    "Give five different samples, one on each line.",
    ResultCode.NOT_FOUND: "The effect was still not listed after {seconds}. "
    "Fix the lookup, or raise --max-wait.",
    ResultCode.FOUND_LATE: (
        "It was listed after {seconds}. No lookup was answered in time to say more."
    ),
    ResultCode.STILL_QUEUED: "The work was still queued. --max-wait sets how long to wait.",
    ResultCode.NEEDS_A_RUN: "Its input needs data from a run, and a probe has no run.",
    ResultCode.NOTHING_TO_WITHDRAW: "No reply named an effect that the probe certainly made.",
    ResultCode.HALTED: "{halt}",
    ResultCode.OUTLASTS_THE_PROBE: "The key lasts {lifetime}, longer than --max-wait.",
    ResultCode.NEEDS_A_SERVER: "Callbacks go to a running server. Try one with a test run.",
    ResultCode.NOT_PROVOKED: "The sample was not rejected. To test this, probe with one that is.",
}
_HALTS = {
    None: "",
    Halt.INTERRUPTED: "The probe was interrupted.",
    Halt.RATE_LIMITED: "The destination asked for a longer wait than --max-wait allows.",
}
_OUTCOMES = {
    Outcome.REJECTED: "It was rejected",
    Outcome.RATE_LIMITED: "It was rate limited",
    Outcome.NOT_SENT: "It was not sent, or not accepted",
}
_FATES = {
    Fate.STANDS: "It still exists.",
    Fate.MAY_EXIST: "An effect may exist. Look for it under this key.",
    Fate.WITHDRAWAL_OPEN: "Its withdrawal was sent, and is not known to be done.",
    Fate.WITHDRAWN: "It was withdrawn.",
}
_RESULTS = {
    Result.HELD: "Every guarantee that was tested held in this probe.",
    Result.BROKE: "The contract broke. Fix the definition before a run relies on it.",
    Result.INCONCLUSIVE: "Nothing broke, but some guarantees could not be tested.",
    Result.INTERRUPTED: "The probe was interrupted before its end.",
}
NOTHING_LEFT = "It left no effect behind."
STOPPING = "Sending nothing more, and waiting for the calls in flight. Ctrl-C again cuts them off."


def warning(record: Record, request: str, undone_by: str | None, limits: str | None) -> list[str]:
    contract = record.contract
    if contract.mode is not Mode.WRITE:
        return [f"The probe makes one real call: {request}"]
    number = len(planned(record))
    times = "once" if number == 1 else count(number, "time")
    said = [f"The probe makes real effects: {contract.effect}, {times}, by {request}"]
    if repeats_for(contract) is not None:
        said.append("If the destination does not honour its key, there will be more.")
    if record.undo in (Undo.READY, Undo.QUEUES):
        return [*said, f"It then withdraws what it made, with {undone_by}. {limits or ''}".rstrip()]
    return [*said, "It cannot withdraw what it makes."]


def doubtful_withdrawal(fault: str) -> str:
    return f"The withdrawal may not be sent, since a dry run of it failed: {fault}."


def doing(trial: Trial, key: str) -> str:
    return f"{_TRIALS[trial]}, under the key {key}"


def waiting(seconds: float) -> str:
    return f"Waiting {_seconds(seconds)}."


def reason(record: Record, check: Check, verdict: CheckResult) -> str:
    own = {ResultCode.AS_PROMISED: _HELD, ResultCode.NOT_DECLARED: _NOT_DECLARED}.get(
        verdict.code, {}
    )
    is_keyed = repeats_for(record.contract) is not None
    hung_up = any(each.hung_up for each in record.sent)
    named, more = verdict.references[:_NAMED], len(verdict.references) - _NAMED
    text = (own.get(check) or _REASONS[verdict.code]).format(
        references=series([*named, *[f"{more} more"] * (more > 0)]),
        seconds=_seconds(verdict.seconds or 0.0),
        lifetime=span(record.contract.holds_for or 0.0),
        seen=_seen(verdict.observation) if verdict.observation else "",
        halt=_HALTS[record.halt],
        fix=f"{'Shorten `holds_for`' if check is Check.KEY_LIFETIME else 'Remove `idempotency`'}, "
        "or send the key as the destination expects it.",
        dropped="The probe hung up on a write" if hung_up else "A reply was ignored",
        recovery="a repeat" if is_keyed else "a lookup",
    )
    if check is Check.REFERENCE and verdict.code is ResultCode.AS_PROMISED and verdict.observation:
        return f"{text} {verdict.observation.detail or ''}".rstrip()
    return text


def fate(effect: Effect) -> str:
    named = f" The withdrawal is {effect.withdrawal}." if effect.withdrawal else ""
    return _FATES[effect.fate] + named


def not_declared(checks: list[str]) -> str:
    return f"Not declared, and so not tried: {series(checks)}."


def conclusion(record: Record, result: Result) -> str:
    halt = "" if result is Result.INTERRUPTED else _HALTS[record.halt]
    return f"{_RESULTS[result]} {halt}".rstrip()


def _seen(observation: Observation) -> str:
    lead = _OUTCOMES.get(observation.outcome, "Its outcome is unknown")
    status = f", with status {observation.status}" if observation.status else ""
    said = sentence(
        f"{lead}{status}: {observation.detail}" if observation.detail else f"{lead}{status}"
    )
    is_explained = observation.detail and observation.outcome is Outcome.REJECTED
    return (
        said
        if is_explained or not observation.excerpt
        else f"{said} The reply was: {observation.excerpt}"
    )


def _seconds(seconds: float) -> str:
    return count(max(round(seconds, 2), 0.01), "second")
