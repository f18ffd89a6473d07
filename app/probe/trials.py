"""Runs the probe's trials in order. They only gather observations, which judge.py interprets."""

import asyncio
import contextlib
import math
import signal
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from app.adapters.call import render_failed
from app.adapters.sender import Sender
from app.definitions.adapters.http import Http
from app.definitions.expressions.templates import RenderError
from app.policy.model.enums import Kind, Outcome
from app.policy.model.frozen import replace
from app.probe import judge
from app.probe import wording as words
from app.probe.caller import Caller, ProbeCall, TimeSource, WaitTooLong
from app.probe.record import (
    WRITTEN,
    Halt,
    Record,
    Sent,
    Trial,
    may_go_on,
    may_hang_up,
    planned,
    repeats_for,
    to_withdraw,
)
from app.probe.subject import Subject

_AT_ONCE = 4
_TRIES = 4
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 15.0
_LATE = 0.9  # The late repeat is sent at this fraction of the time in which it is allowed.


async def probe(
    subject: Subject,
    record: Record,
    folder: Path,
    environment: Mapping[str, str],
    say: Callable[[str], None],
    time_source: TimeSource,
) -> Record:
    """Run the trials. If interrupted, still return the record, since effects may exist."""
    sender = Sender(folder)
    caller = Caller(record, sender, environment, say, time_source)
    trials = asyncio.create_task(_Trials(subject, caller).run())

    def interrupt() -> None:
        if caller.record.halt:
            for in_flight in caller.calls_in_flight:
                in_flight.cancel()
        elif trials.cancel():
            caller.record = replace(caller.record, halt=Halt.INTERRUPTED)
            say(words.STOPPING)

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, interrupt)
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await trials
    except WaitTooLong:
        caller.record = replace(caller.record, halt=Halt.RATE_LIMITED)
    finally:
        await asyncio.gather(*caller.calls_in_flight, return_exceptions=True)
        await sender.close()
    return caller.record


class _Trials:
    def __init__(self, subject: Subject, caller: Caller) -> None:
        self.subject, self.caller = subject, caller
        self.contract = subject.adapter.contract
        self.repeats_for = repeats_for(self.contract)

    @property
    def record(self) -> Record:
        return self.caller.record

    async def run(self) -> None:
        await self._first()
        later = {
            Trial.CONCURRENT: self._concurrent,
            Trial.DROPPED_REPLY: self._dropped_reply,
            Trial.KEY_LIFETIME: self._key_lifetime,
        }
        for trial in planned(self.record)[1:]:
            if may_go_on(self.record):
                probe_call = self._begin(self.subject.probe_call(trial))
                await later[trial](probe_call)
                await self._count(probe_call)
        for trial in WRITTEN if self.subject.adapter.progress else ():
            for reference in self.record.made(trial):
                await self._poll(self.subject.probe_call(trial), reference)
        numbers = Counter[Trial]()
        for trial, reference in to_withdraw(self.record):
            numbers[trial] += 1
            await self._withdraw(trial, reference, numbers[trial])

    def _begin(self, probe_call: ProbeCall) -> ProbeCall:
        """Print the key before it is used, so that a killed probe's effects can be found."""
        self.caller.say(words.doing(probe_call.trial, probe_call.key))
        return probe_call

    async def _first(self) -> None:
        probe_call = self._begin(self.subject.probe_call(Trial.REPEAT))
        write = await self.caller.send(probe_call)
        if self.contract.lookup and write.arrived:
            due_at = judge.absent_from(self.record, write)
            # Keep looking only for an effect that exists, or until `absent_after` has passed.
            in_reach = (
                due_at
                if due_at and due_at <= write.observation.ended_at + self.record.max_wait
                else 0.0
            )
            until = math.inf if write.succeeded else in_reach
            await self._ask(
                probe_call,
                Kind.LOOKUP,
                lambda look: bool(look.observation.references) or look.began_at >= until,
                due_at,
            )
            unused = self._begin(self.subject.probe_call(Trial.UNUSED_KEY))
            await self._ask(
                unused, Kind.LOOKUP, lambda look: look.observation.outcome is Outcome.ANSWERED
            )
        if self.repeats_for and may_go_on(self.record):
            await self._repeat(probe_call)
            await self._count(probe_call)

    async def _concurrent(self, probe_call: ProbeCall) -> None:
        await self.caller.send(probe_call, copies=_AT_ONCE)

    async def _dropped_reply(self, probe_call: ProbeCall) -> None:
        # Hanging up on a command would kill it, and a mail is never repeated.
        if may_hang_up(self.record) and isinstance(probe_call.adapter.call, Http):
            first = self.record.writes(Trial.REPEAT)[0]
            took = first.observation.ended_at - first.began_at
            write = await self.caller.send(probe_call, hang_up_after=took / 4)
        else:
            write = await self.caller.send(probe_call)
        if self.repeats_for and write.arrived and write.observation.outcome is not Outcome.REJECTED:
            await self._repeat(probe_call)

    async def _key_lifetime(self, probe_call: ProbeCall) -> None:
        write = await self.caller.send(probe_call)
        if write.succeeded and self.repeats_for:
            await self.caller.wait_until(write.began_at + self.repeats_for * _LATE)
            await self._repeat(probe_call)

    async def _repeat(self, probe_call: ProbeCall) -> None:
        """Repeat the write.

        Try again while the outcome is unclear, as when the first is still running.
        """
        for number in range(_TRIES):
            await self.caller.wait_until(self.caller.clock() + _FIRST_PAUSE * (3**number - 1))
            if (await self.caller.send(probe_call)).observation.outcome is not Outcome.UNCLEAR:
                return

    async def _count(self, probe_call: ProbeCall) -> None:
        """Look up a trial's effects. Do not wait for a lookup that missed the first effect."""
        if self.record.listed(Trial.REPEAT) and self.record.writes(probe_call.trial):
            made = {*self.record.made(probe_call.trial)}
            works = self.record.made(Trial.REPEAT)[0] in self.record.listed(Trial.REPEAT)
            await self._ask(
                probe_call, Kind.LOOKUP, lambda s: not works or made <= {*s.observation.references}
            )

    async def _poll(self, probe_call: ProbeCall, reference: str) -> None:
        ends = (Outcome.SUCCEEDED, Outcome.REJECTED)
        await self._ask(
            probe_call, Kind.POLL, lambda s: s.observation.outcome in ends, reference=reference
        )

    async def _withdraw(self, trial: Trial, reference: str, number: int) -> None:
        """Send a withdrawal once. It is never repeated, since its own key was not tested."""
        results = self.caller.results
        known = {"result": results[reference]} if reference in results else {}
        try:
            probe_call = self._begin(
                self.subject.withdrawal_call(trial, reference, number, **known)
            )
        except RenderError as error:
            now = self.caller.clock()
            observation = render_failed(error, now)
            self.caller.note(
                Sent(Trial.WITHDRAWAL, Kind.WRITE, "", now, observation, target=reference)
            )
            return
        write = await self.caller.send(probe_call)
        if write.succeeded and probe_call.adapter.progress:
            await self._poll(probe_call, write.observation.references[0])

    async def _ask(
        self,
        probe_call: ProbeCall,
        kind: Kind,
        is_enough: Callable[[Sent], bool],
        also_at: float | None = None,
        **names: Any,
    ) -> None:
        """Look up or poll with backoff, until `is_enough`, `max_wait` or repeated failures."""
        clock, pause, failures = self.caller.clock, _FIRST_PAUSE, 0
        give_up_at = clock() + self.record.max_wait
        while True:
            asked = await self.caller.send(probe_call, kind, **names)
            failures = 0 if asked.observation.outcome is Outcome.ANSWERED else failures + 1
            if is_enough(asked) or failures == _TRIES or asked.began_at >= give_up_at:
                return
            wake_times = [at for at in (also_at, give_up_at) if at and at > asked.began_at]
            await self.caller.wait_until(min(clock() + pause, *wake_times))
            pause = min(pause * 2, _LONGEST_PAUSE)
