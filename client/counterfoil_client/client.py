"""The client, which starts runs, waits for them and creates guards."""

import asyncio
import os
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import quote

from counterfoil_client import tracing
from counterfoil_client.call import Json
from counterfoil_client.errors import Refused, StillMoving
from counterfoil_client.guard import Guard
from counterfoil_client.link import Link

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0


@dataclass(frozen=True)
class Run:
    id: str
    workflow: str
    state: str
    fulfilled: bool  # Closed, with every effect complete and not withdrawn.
    moving: bool  # It goes on by itself. If not, it has closed, or awaits a signal or a person.
    text: str
    document: Json = field(repr=False)  # The API's whole response.

    @classmethod
    def of(cls, run: Json) -> Self:
        named = (run[name] for name in ("id", "workflow", "state", "fulfilled", "moving"))
        run_id, workflow, state, fulfilled, moving = named
        return cls(run_id, workflow, state, fulfilled, moving, run["plain"]["text"], run)

    @property
    def awaited_signals(self) -> list[str]:
        """The names of the signals that it waits for now."""
        return [wait["signal"] for wait in self.document.get("waits", ()) if wait["signal"]]


class Counterfoil:
    """A client. It can be shared between threads, between event loops and across a fork."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 30.0
    ) -> None:
        """`patience` is how many seconds to keep resending a request that gets no answer."""
        self._link = Link(url or _setting("URL"), (token or _setting("TOKEN")).strip(), patience)

    def close(self) -> None:
        """Close the idle connections. The client can still be used, and opens new ones."""
        self._link.connections.close()

    def start(
        self,
        workflow: str,
        id: str | None = None,
        input: Any = None,
        *,
        test: bool = False,
        batch: str | None = None,
        traceparent: str | None = None,
    ) -> Run:
        """Start a run. `id` names the intent, such as an order: the same id starts nothing new.

        Leave `id` out if the workflow makes its own.

        `batch` labels a new run. A run that already exists keeps the label that it has.

        `traceparent` is by default that of OpenTelemetry's current span, if there is one.
        """
        body = {**_given(id=id, batch=batch), **_intent(workflow, input, test)}
        trace = traceparent or tracing.current()
        return Run.of(self._link.ask("POST", "/runs", body, traceparent=trace))

    def get(self, id: str) -> Run:
        return Run.of(self._link.ask("GET", f"/runs/{_segment(id)}"))

    def signal(self, id: str, name: str, data: Any = None, *, signal_id: str | None = None) -> Run:
        """Send a run the signal `name`. Sending the same data again changes nothing.

        `signal_id` is kept as the step's reference, and may name a ticket, for example.
        """
        body = {"id": signal_id or str(uuid.uuid4()), **_given(data=data)}
        path = f"/runs/{_segment(id)}/signals/{_segment(name)}"
        return Run.of(self._link.ask("POST", path, body))

    def wait(self, id: str, timeout: float | None = None) -> Run:
        """Return the run once it has closed or awaits a signal or a person. See `Run.fulfilled`."""
        next_pause = _pauses(timeout)
        while (run := self.get(id)).moving:
            time.sleep(next_pause(run))
        return run

    async def start_async(
        self,
        workflow: str,
        id: str | None = None,
        input: Any = None,
        *,
        test: bool = False,
        batch: str | None = None,
        traceparent: str | None = None,
    ) -> Run:
        """Start a run, as `start` does. If this is cancelled, the run may start all the same."""
        return await asyncio.to_thread(
            self.start, workflow, id, input, test=test, batch=batch, traceparent=traceparent
        )

    async def get_async(self, id: str) -> Run:
        return await asyncio.to_thread(self.get, id)

    async def signal_async(
        self, id: str, name: str, data: Any = None, *, signal_id: str | None = None
    ) -> Run:
        return await asyncio.to_thread(self.signal, id, name, data, signal_id=signal_id)

    async def wait_async(self, id: str, timeout: float | None = None) -> Run:
        """Wait as `wait` does. It holds no thread between its requests."""
        next_pause = _pauses(timeout)
        while (run := await self.get_async(id)).moving:
            await asyncio.sleep(next_pause(run))
        return run

    def guard(
        self,
        workflow: str,
        id: str | None = None,
        input: Any = None,
        *,
        step: str | None = None,
        test: bool = False,
        traceparent: str | None = None,
    ) -> Guard:
        """Guard the workflow's external step. The job's first delivery starts the run."""
        asking = {**_given(run=id, step=step), **_intent(workflow, input, test)}
        return Guard(self._link, asking, traceparent or tracing.current())

    def guard_step(
        self, id: str, step: str | None = None, *, traceparent: str | None = None
    ) -> Guard:
        """Guard an external step of a run that has already been started."""
        return Guard(self._link, {"run": id, **_given(step=step)}, traceparent or tracing.current())


def _pauses(timeout: float | None) -> Callable[[Run], float]:
    """Return a function that gives the next pause of a wait, or raises once the time is up."""
    began_at, pause = time.monotonic(), _FIRST_PAUSE

    def next_pause(run: Run) -> float:
        nonlocal pause
        left = pause if timeout is None else began_at + timeout - time.monotonic()
        if left <= 0:
            raise StillMoving(f"Run {run.id} is still in progress. {run.text}")
        seconds, pause = min(pause, left), min(pause * 1.5, _LONGEST_PAUSE)
        return seconds

    return next_pause


def _segment(name: str) -> str:
    # No escape keeps these in their segment: a proxy resolves dots, and the server decodes slashes.
    if name in ("", ".", "..") or "/" in name:
        detail = f"No run or signal is named {name!r}."
        raise Refused.of(404, {"code": "not_found", "detail": detail})
    return quote(name, safe="")


def _intent(workflow: str, given: Any, test: bool) -> Json:
    return {"workflow": workflow, "input": {} if given is None else given, "test": test}


def _given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _setting(name: str) -> str:
    if value := os.environ.get(f"COUNTERFOIL_{name}"):
        return value
    raise ValueError(f"Give the {name.lower()}, or set COUNTERFOIL_{name}.")
