"""A write, a lookup or a poll, by HTTP or by a command, read by the contract's expressions."""

import asyncio

from app import values
from app.adapters.call import AttemptResult, Call, crashed, interrupted
from app.adapters.replies.artifact import with_artifact
from app.adapters.replies.lookup import look_up
from app.adapters.replies.reading import Clock, Reading, exchange
from app.adapters.transport import Gate, Transport
from app.definitions.expressions.templates import RenderError
from app.definitions.model import ProgressQuery
from app.policy.classify import lookup
from app.policy.classify.http import Tests, as_reference, classify_result
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Kind, Mode, Outcome
from app.policy.model.frozen import replace


async def perform(call: Call, transport: Transport, gate: Gate, clock: Clock) -> AttemptResult:
    """Always returns, even when cancelled, since an attempt must not end unrecorded."""
    adapter, request = call.adapter, call.rendered.request
    try:
        if call.attempt.kind is Kind.LOOKUP and adapter.lookup:
            observation = await look_up(call, adapter.lookup, transport, gate, clock)
            if call.under_old_key and observation.outcome is Outcome.ANSWERED:
                second = await look_up(call.under_old_key, adapter.lookup, transport, gate, clock)
                observation = lookup.under_both_keys(observation, second)
            return AttemptResult(observation)
        answer = await exchange(call, request, transport, gate, clock)
        if isinstance(answer, Observation):
            return AttemptResult(answer)
        if call.attempt.kind is Kind.POLL and adapter.progress:
            return _read_progress(answer, adapter.progress)
        return _read_write(answer)
    except asyncio.CancelledError:
        return AttemptResult(interrupted(gate.passed, clock()))
    except Exception as error:
        return AttemptResult(crashed(error, gate.passed, clock()))


def _read_write(reading: Reading) -> AttemptResult:
    adapter = reading.call.adapter
    outcome, code, why = reading.classify_write()
    if outcome is Outcome.SUCCEEDED:
        return _read_success(reading)
    observation = reading.failure(outcome, code, why or reading.words(adapter.reason))
    if outcome is Outcome.REJECTED and (test := reading.test("replayed", adapter.replayed)):
        return AttemptResult(replace(observation, replayed=test.matched))
    return AttemptResult(observation)


def _read_success(reading: Reading) -> AttemptResult:
    adapter = reading.call.adapter
    try:
        references = () if adapter.reference is None else (_reference(reading),)
    except RenderError as error:
        detail = str(error.within("reference"))
        return AttemptResult(reading.failure(Outcome.UNCLEAR, ErrorCode.NO_REFERENCE, detail))
    if adapter.reference is None and adapter.result is None:
        try:
            reading.reply.check_whole()  # The body itself is the output.
        except RenderError as error:
            return AttemptResult(
                reading.failure(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, str(error))
            )
    attempt_result = reading.success(references, adapter.result)
    observation = attempt_result.observation
    if reading.call.attempt.harmless and observation.detail:
        # The output is all that a read or a computation is for.
        return AttemptResult(
            reading.failure(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, observation.detail)
        )
    if not references:
        output = observation.result or values.digest_of_bytes(reading.reply.body)
        attempt_result = replace(
            attempt_result, observation=replace(observation, references=(output,))
        )
    return (
        with_artifact(attempt_result, reading)
        if adapter.contract.mode is Mode.COMPUTE
        else attempt_result
    )


def _reference(reading: Reading) -> str:
    reference = as_reference(reading.value(reading.call.adapter.reference))
    if reference is None:
        raise RenderError("this gave neither an integer nor text of 1 to 512 characters")
    return reading.safe(reference)


def _read_progress(reading: Reading, query: ProgressQuery) -> AttemptResult:
    if no_answer := reading.why_no_answer(query.succeeded):
        return AttemptResult(reading.failure(*no_answer))
    done = reading.test("progress.done", query.done)
    rejected = reading.test("progress.rejected", query.rejected)
    outcome, code, why = classify_result(Tests(done, rejected))
    if outcome is Outcome.SUCCEEDED:
        return reading.success((), query.result)
    if outcome is not Outcome.ANSWERED:
        return AttemptResult(reading.failure(outcome, code, why or reading.words(query.reason)))
    try:
        reading.truth(query.done)  # An answer that lacks this field does not say "still queued".
    except RenderError as error:
        detail = str(error.within("progress.done"))
        return AttemptResult(reading.failure(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, detail))
    return AttemptResult(replace(reading.failure(outcome, code, None), excerpt=None))
