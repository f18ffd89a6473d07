"""A write, a lookup or a poll, by HTTP or by a command, read by the contract's expressions."""

import asyncio

from app import values
from app.adapters.artifact import with_artifact
from app.adapters.call import Call, Finding, crashed, interrupted
from app.adapters.lookup import look_up
from app.adapters.reading import Clock, Reading, exchange
from app.adapters.transport import Gate, Transport
from app.definitions.expressions import RenderError
from app.definitions.model import ProgressQuery
from app.policy import lookups, replies
from app.policy.attempt import Observation
from app.policy.frozen import replace
from app.policy.vocabulary import ErrorCode, Kind, Mode, Outcome


async def perform(call: Call, transport: Transport, gate: Gate, clock: Clock) -> Finding:
    """Always returns, even when cancelled, since an attempt must not end unrecorded."""
    adapter, request = call.adapter, call.rendered.request
    try:
        if call.attempt.kind is Kind.LOOKUP and adapter.lookup:
            seen = await look_up(call, adapter.lookup, transport, gate, clock)
            if call.under_old_key and seen.outcome is Outcome.ANSWERED:
                second = await look_up(call.under_old_key, adapter.lookup, transport, gate, clock)
                seen = lookups.under_both_keys(seen, second)
            return Finding(seen)
        answer = await exchange(call, request, transport, gate, clock)
        if isinstance(answer, Observation):
            return Finding(answer)
        if call.attempt.kind is Kind.POLL and adapter.progress:
            return _read_progress(answer, adapter.progress)
        return _read_write(answer)
    except asyncio.CancelledError:
        return Finding(interrupted(gate.passed, clock()))
    except Exception as error:
        return Finding(crashed(error, gate.passed, clock()))


def _read_write(reading: Reading) -> Finding:
    adapter = reading.call.adapter
    outcome, code, why = reading.classify_write()
    if outcome is Outcome.SUCCEEDED:
        return _read_success(reading)
    seen = reading.setback(outcome, code, why or reading.words(adapter.reason))
    if outcome is Outcome.REJECTED and (test := reading.test("replayed", adapter.replayed)):
        return Finding(replace(seen, replayed=test.matched))
    return Finding(seen)


def _read_success(reading: Reading) -> Finding:
    adapter = reading.call.adapter
    try:
        references = () if adapter.reference is None else (_reference(reading),)
    except RenderError as error:
        detail = str(error.within("reference"))
        return Finding(reading.setback(Outcome.UNCLEAR, ErrorCode.NO_REFERENCE, detail))
    if adapter.reference is None and adapter.result is None:
        try:
            reading.reply.check_whole()  # The body itself is the output.
        except RenderError as error:
            return Finding(reading.setback(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, str(error)))
    finding = reading.success(references, adapter.result)
    seen = finding.seen
    if reading.call.attempt.harmless and seen.detail:
        # The output is all that a read or a computation is for.
        return Finding(reading.setback(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, seen.detail))
    if not references:
        output = seen.result or values.digest_of_bytes(reading.reply.body)
        finding = replace(finding, seen=replace(seen, references=(output,)))
    return with_artifact(finding, reading) if adapter.contract.mode is Mode.COMPUTE else finding


def _reference(reading: Reading) -> str:
    reference = replies.as_reference(reading.value(reading.call.adapter.reference))
    if reference is None:
        raise RenderError("this gave neither an integer nor text of 1 to 512 characters")
    return reading.safe(reference)


def _read_progress(reading: Reading, query: ProgressQuery) -> Finding:
    if no_answer := reading.why_no_answer(query.succeeded):
        return Finding(reading.setback(*no_answer))
    done = reading.test("progress.done", query.done)
    rejected = reading.test("progress.rejected", query.rejected)
    outcome, code, why = replies.of_result(replies.Tests(done, rejected))
    if outcome is Outcome.SUCCEEDED:
        return reading.success((), query.result)
    if outcome is not Outcome.ANSWERED:
        return Finding(reading.setback(outcome, code, why or reading.words(query.reason)))
    try:
        reading.truth(query.done)  # An answer that lacks this field does not say "still queued".
    except RenderError as error:
        detail = str(error.within("progress.done"))
        return Finding(reading.setback(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, detail))
    return Finding(replace(reading.setback(outcome, code, None), excerpt=None))
