"""The guard: it records the attempt, runs the block and reports the result. The server decides."""

import asyncio
import contextlib
import inspect
import threading
import time
import uuid
from collections.abc import Awaitable, Callable
from types import TracebackType

from counterfoil_client import errors
from counterfoil_client.call import Call, Json, Receipt, in_words
from counterfoil_client.errors import AlreadyDone, CounterfoilError, NotRecorded, Refused
from counterfoil_client.link import Link
from counterfoil_client.timers import timers

_WITHHELD = {"outcome": "not_sent", "withheld": True}
_NOTICE_AGAIN_IN = 1.0


class Guard:
    """Guards one delivery of a job. Use it once, by `with`, `async with`, `run` or `run_async`."""

    def __init__(self, link: Link, asking: Json, traceparent: str | None = None) -> None:
        self._link, self._asking, self._id = link, asking, str(uuid.uuid4())
        self._traceparent = traceparent
        # Until an answer gives the id that the workflow made, the run is known only by its input.
        naming = ("run",) if "run" in asking else ("workflow", "input")
        self._of_run = {name: asking[name] for name in naming}
        self._used = threading.Lock()

    def run(self, block: Callable[[Call], object]) -> Receipt:
        """Call `block` if that is safe. If an earlier delivery did, return the stored receipt."""
        if inspect.iscoroutinefunction(block) or not callable(block):
            # It could never report, so the step would be left in doubt over a call never made.
            raise TypeError("The block must be a function. Give an async one to `run_async`.")
        call = None
        try:
            with self as call:
                block(call)
        except AlreadyDone as done:
            if call is not None:
                raise  # From another guard, inside the block.
            return done.receipt
        return self._call.receipt

    async def run_async(self, block: Callable[[Call], Awaitable[object]]) -> Receipt:
        call = None
        try:
            async with self as call:
                await block(call)
        except AlreadyDone as done:
            if call is not None:
                raise
            return done.receipt
        return self._call.receipt

    def __enter__(self) -> Call:
        self._use()
        self._ask()
        if self._is_too_late():
            raise self._withhold()
        return self._open()

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        return self._close(self._call._end(error), error)

    async def __aenter__(self) -> Call:
        self._use()
        asked = threading.Event()

        def ask() -> None:
            try:
                self._ask()
            finally:
                asked.set()

        asking = asyncio.get_running_loop().run_in_executor(None, ask)
        try:
            await asyncio.shield(asking)
        except asyncio.CancelledError:
            # The request continues in its thread. Report that nothing was sent, or the step would
            # be left in doubt.
            asking.add_done_callback(lambda done: done.cancelled() or done.exception())
            threading.Thread(target=self._abandon, args=[asked]).start()
            raise
        if self._is_too_late():
            raise await asyncio.shield(asyncio.to_thread(self._withhold))
        return self._open()

    async def __aexit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        report = self._call._end(error)
        closing = asyncio.get_running_loop().run_in_executor(None, self._close, report, error)
        return await asyncio.shield(closing)

    def _use(self) -> None:
        if not self._used.acquire(blocking=False):
            raise RuntimeError("A guard is used once. Ask for another.")

    def _ask(self) -> None:
        # Counted from before the request, so that a slow answer can only shorten the time left.
        self._asked_at = time.monotonic()
        try:
            path = f"/guards/{self._id}"
            self._answer = self._link.ask("PUT", path, self._asking, traceparent=self._traceparent)
            self._of_run = {"run": self._answer["run"]}
        except CounterfoilError as error:
            if not (isinstance(error, Refused) and 400 <= error.status < 500):
                with contextlib.suppress(CounterfoilError):  # The request may have arrived anyway.
                    self._report(_WITHHELD, patience=0)
            raise
        if self._answer["verdict"] not in ("send", "spent"):
            raise errors.of_verdict(self._answer)

    def _is_too_late(self) -> bool:
        granted = self._answer["call"] if self._answer["verdict"] == "send" else None
        return granted is None or time.monotonic() - self._asked_at >= granted["send_within"]

    def _withhold(self) -> CounterfoilError:
        return errors.of_verdict(self._report(_WITHHELD))

    def _abandon(self, asked: threading.Event) -> None:
        asked.wait(self._link.patience * 2)
        with contextlib.suppress(CounterfoilError):
            self._report(_WITHHELD)

    def _open(self) -> Call:
        self._call = Call(self._answer)
        timers.call_at(self._asked_at + self._answer["call"]["notice_in"], self._notice_overrun)
        return self._call

    def _notice_overrun(self) -> None:
        """Report each overrun to Counterfoil, since nothing can stop a call that is running."""
        if self._call._is_over:
            return
        try:
            seconds = self._link.ask("POST", f"/guards/{self._id}/overruns", self._of_run)[
                "notice_in"
            ]
        except CounterfoilError:
            seconds = _NOTICE_AGAIN_IN
        timers.call_at(time.monotonic() + seconds, self._notice_overrun)

    def _close(self, report: Json, error: BaseException | None) -> bool:
        """Send the report, and return whether to suppress the block's exception.

        The job's own exception propagates unchanged. Without one, this raises unless the effect
        exists.
        """
        timers.cancel(self._notice_overrun)
        call = self._call
        own = None if call._is_only_leaving(error) else error
        try:
            answer = self._report(report)
        except CounterfoilError as failure:
            unrecorded = _unrecorded(call, report, failure)
            if own is None:
                raise unrecorded from failure
            own.add_note(str(unrecorded))
            return False
        if answer["verdict"] == "done":
            call.receipt = Receipt.of(answer, is_new=report["outcome"] == "succeeded")
        elif own is None:
            raise errors.of_verdict(answer) from (error and error.__context__)
        return own is None

    def _report(self, report: Json, patience: float | None = None) -> Json:
        body = {**self._of_run, **report}
        return self._link.ask("PUT", f"/guards/{self._id}/report", body, patience)


def _unrecorded(call: Call, report: Json, failure: CounterfoilError) -> NotRecorded:
    error = NotRecorded(
        f"The call under {call.key} {in_words(report)}, which may not be recorded. {failure}"
    )
    error.reference = report.get("reference")
    return error
