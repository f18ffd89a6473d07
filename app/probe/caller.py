"""Sends the probe's calls as a worker would, records them, and respects rate limits."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from app.adapters import call, registry, settings
from app.adapters.call import AttemptResult, Call
from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.definitions.expressions.templates import RenderError
from app.definitions.model import Adapter
from app.policy.model.attempt import Attempt
from app.policy.model.enums import ErrorCode, Kind, Mode
from app.policy.model.frozen import replace
from app.probe import wording as words
from app.probe.record import Record, Sent, Trial, may_send

_SHORTEST_REPORTED_WAIT = 2.0


@dataclass(frozen=True)
class ProbeCall:
    """An idempotency key and the request that is sent with it."""

    trial: Trial
    adapter: Adapter
    key: str
    input: Any
    run: Mapping[str, Any]
    target: str | None = None


@dataclass(frozen=True)
class TimeSource:
    clock: Callable[[], float] = time.time
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep


class WaitTooLong(Exception):
    pass


def call_for(
    probe_call: ProbeCall, kind: Kind, environment: Mapping[str, str], now: float, **names: Any
) -> Call:
    adapter, contract = probe_call.adapter, probe_call.adapter.contract
    secrets = settings.secrets_of(adapter, environment)
    found = settings.Settings(settings.variables_of(adapter, environment), secrets)
    scope = call.scope_for(
        adapter, found, probe_call.key, input=probe_call.input, run=probe_call.run, **names
    )
    rendered = registry.prepare(adapter, kind, scope)
    harmless = contract.mode is not Mode.WRITE
    attempt = Attempt(1, kind, probe_call.key, now, contract.timeout, "", harmless=harmless)
    return Call(attempt, adapter, scope, rendered, (*secrets.values(), *rendered.secrets))


class Caller:
    def __init__(
        self,
        record: Record,
        sender: Sender,
        environment: Mapping[str, str],
        say: Callable[[str], None],
        time_source: TimeSource,
    ) -> None:
        self.record, self.say, self.clock = record, say, time_source.clock
        self.calls_in_flight: set[asyncio.Task[Sent]] = set()
        self.results: dict[str, Any] = {}  # By reference.
        self._sender, self._environment, self._sleep = sender, environment, time_source.sleep
        self._not_before = 0.0

    async def wait_until(self, moment: float) -> None:
        if moment - self.clock() >= _SHORTEST_REPORTED_WAIT:
            self.say(words.waiting(moment - self.clock()))
        while (left := moment - self.clock()) > 0:
            await self._sleep(left)

    async def send(
        self,
        probe_call: ProbeCall,
        kind: Kind = Kind.WRITE,
        copies: int = 1,
        hang_up_after: float | None = None,
        **names: Any,
    ) -> Sent:
        """Send a call. Retry while each copy meets a rate limit or an expired token."""
        give_up_at = self.clock() + self.record.max_wait
        pause = probe_call.adapter.contract.retry.backoff
        while True:
            if self._not_before > give_up_at:
                raise WaitTooLong
            await self.wait_until(self._not_before)
            self.calls_in_flight = {
                asyncio.create_task(self._call(probe_call, kind, hang_up_after, names))
                for _ in range(copies)
            }
            # Unlike gather, this leaves the calls to end by themselves when the probe is stopped.
            await asyncio.wait(self.calls_in_flight)
            ended = [in_flight.result() for in_flight in self.calls_in_flight]
            for each in ended:
                until = each.observation.retry_at or (
                    self.clock() + pause if each.was_limited else 0.0
                )
                self._not_before = max(self._not_before, until)
            if not all(
                each.was_limited or each.observation.code is ErrorCode.TOKEN_EXPIRED
                for each in ended
            ):
                return ended[0]
            pause *= 2

    async def _call(
        self, probe_call: ProbeCall, kind: Kind, hang_up_after: float | None, names: dict[str, Any]
    ) -> Sent:
        began_at, task, key_uuid = self.clock(), asyncio.current_task(), None
        timers: list[asyncio.TimerHandle] = []
        assert task is not None

        def is_open() -> bool:
            if hang_up_after is not None:
                timers.append(asyncio.get_running_loop().call_later(hang_up_after, task.cancel))
            return may_send(self.record, probe_call.trial, kind, self.clock())

        try:
            made = call_for(probe_call, kind, self._environment, began_at, **names)
        except RenderError as error:
            result = AttemptResult(call.render_failed(error, began_at))
        except Exception as error:  # The effects that were made must still be reported.
            result = AttemptResult(call.crashed(error, may_have_sent=False, now=began_at))
        else:
            key_uuid = made.scope.get("key_uuid")
            result = await self._sender.perform(made, Gate(is_open), self.clock)
        for timer in timers:
            timer.cancel()
        target = probe_call.target or names.get("reference")
        hung_up = bool(timers and task.cancelling())
        sent = Sent(
            probe_call.trial,
            kind,
            probe_call.key,
            began_at,
            result.observation,
            key_uuid,
            target,
            hung_up,
        )
        self.note(sent)
        if result.observation.result is not None:
            named = names.get("reference") or next(iter(result.observation.references), "")
            self.results[named] = result.result
        return sent

    def note(self, sent: Sent) -> None:
        self.record = replace(self.record, sent=(*self.record.sent, sent))
