"""Makes a write, a lookup or a poll, and reads the reply with the contract's expressions."""

import asyncio

from app import values
from app.adapters.call import AttemptResult, Call, Clock, crashed, interrupted, key_uuid
from app.adapters.replies import kept
from app.adapters.replies.artifact import with_artifact
from app.adapters.replies.lookup import look_up
from app.adapters.replies.reading import Reading
from app.adapters.transport import Gate, Transport
from app.definitions.expressions.templates import RenderError
from app.definitions.model import ProgressQuery
from app.policy.classify import lookup
from app.policy.classify.bodies import why_not_whole
from app.policy.classify.http import Tests, as_reference, classify_poll, why_success_fails
from app.policy.model.attempt import Observation
from app.policy.model.enums import Kind, Mode, Outcome
from app.policy.model.frozen import replace
from app.policy.rules.edits import later_lookups, rereading


async def perform(
    call: Call, transport: Transport, gate: Gate, clock: Clock, reader: type[Reading] = Reading
) -> AttemptResult:
    """Make the call. This returns even when cancelled, because every attempt must be recorded."""
    adapter, request = call.adapter, call.rendered.request
    try:
        if call.attempt.kind is Kind.LOOKUP and adapter.lookup:
            observation = await look_up(call, adapter.lookup, reader, transport, gate, clock)
            if call.under_old_key and observation.outcome is Outcome.ANSWERED:
                second = await look_up(
                    call.under_old_key, adapter.lookup, reader, transport, gate, clock
                )
                observation = lookup.under_both_keys(observation, second)
            if observation.references and (test := _for_unused_key(call)):
                empty = await look_up(test, adapter.lookup, reader, transport, gate, clock)
                observation = later_lookups.tested(observation, empty)
            return AttemptResult(observation)
        answer = await reader.exchange(call, request, transport, gate, clock)
        if isinstance(answer, Observation):
            return AttemptResult(answer)
        if call.attempt.kind is Kind.POLL and adapter.progress:
            return read_progress(answer, adapter.progress)
        return _with_kept_reply(read_write(answer), answer)
    except asyncio.CancelledError:
        return AttemptResult(interrupted(gate.passed, clock()))
    except Exception as error:
        return AttemptResult(crashed(error, gate.passed, clock()))


def _for_unused_key(call: Call) -> Call | None:
    key = call.attempt.unused_key
    if key is None or call.for_unused_key is None:
        return None
    scope = {**call.scope, "key": key, "key_uuid": key_uuid(key)}
    return replace(call, scope=scope, rendered=call.for_unused_key)


def _with_kept_reply(result: AttemptResult, reading: Reading) -> AttemptResult:
    call = reading.call
    if not rereading.is_kept(call.attempt, result.observation):
        return result
    reply = kept.to_keep(reading.reply, call.attempt, call.secrets)
    observation = replace(result.observation, reply=values.digest(reply))
    return AttemptResult(observation, reply=reply)


def read_write(reading: Reading) -> AttemptResult:
    adapter = reading.call.adapter
    outcome, code, why = reading.classify_write()
    if outcome is Outcome.SUCCEEDED:
        return _read_success(reading)
    observation = reading.failure(outcome, code, why or reading.text_or_none(adapter.reason))
    if outcome is Outcome.REJECTED and (test := reading.test("replayed", adapter.replayed)):
        return AttemptResult(replace(observation, replayed=test.matched))
    return AttemptResult(observation)


def _read_success(reading: Reading) -> AttemptResult:
    adapter, references, reference_error = reading.call.adapter, tuple[str, ...](), None
    if adapter.reference is not None:
        try:
            references = (_reference(reading),)
        except RenderError as error:
            reference_error = str(error.within("reference"))
    result = reading.success(references, None if reference_error else adapter.result)
    body_is_output = adapter.reference is None and adapter.result is None
    if failure := why_success_fails(
        reference_error=reference_error,
        body_error=why_not_whole(reading.reply.integrity) if body_is_output else None,
        result_error=result.observation.detail,
        harmless=reading.call.attempt.harmless,
    ):
        return AttemptResult(reading.failure(*failure))
    if not references:
        output = result.observation.result or values.digest_of_bytes(reading.reply.body)
        result = replace(result, observation=replace(result.observation, references=(output,)))
    return with_artifact(result, reading) if adapter.contract.mode is Mode.COMPUTE else result


def _reference(reading: Reading) -> str:
    reference = as_reference(reading.value(reading.call.adapter.reference))
    if reference is None:
        raise RenderError("this gave neither an integer nor text of 1 to 512 characters")
    return reading.redacted(reference)


def read_progress(reading: Reading, query: ProgressQuery) -> AttemptResult:
    if no_answer := reading.why_no_answer(query.succeeded):
        return AttemptResult(reading.failure(*no_answer))
    done = reading.test("progress.done", query.done)
    rejected = reading.test("progress.rejected", query.rejected)
    done_error = None
    try:
        reading.truth(query.done)  # Unlike `test`, this fails if a field is missing.
    except RenderError as error:
        done_error = str(error.within("progress.done"))
    outcome, code, why = classify_poll(Tests(done, rejected), done_error)
    if outcome is Outcome.SUCCEEDED:
        return reading.success((), query.result)
    if outcome is not Outcome.ANSWERED:
        return AttemptResult(
            reading.failure(outcome, code, why or reading.text_or_none(query.reason))
        )
    return AttemptResult(replace(reading.failure(outcome, code, None), excerpt=None))
