"""What a test can do to its server. Apart from lost replies and the clock, it uses the real API."""

import math
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from counterfoil_client import Counterfoil, CounterfoilError, Run, StillMoving, Verdict
from counterfoil_client.call import Json
from counterfoil_client.testing.process import Process

_MOST_SKIPS = 1000
_REASON = "A test did this."


@dataclass(frozen=True)
class Step:
    state: str
    ending: str | None
    references: list[str]
    error: str | None
    key: str
    text: str
    document: Json = field(repr=False)  # The API's whole response.


class Server:
    """The test server during one test. A step is named as RUN/STEP, such as `order-17/pay`."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self.url, self.token = process.url, process.token
        self.client = Counterfoil(self.url, self.token)

    def api(self, method: str, path: str, body: Json | None = None) -> Json:
        """Call the API as an admin. `path` follows /api/v1. A refusal raises `Refused`."""
        return self._process.request(method, f"/api/v1{path}", body)

    def runs(self) -> list[str]:
        """Return the id of every run, oldest first."""
        found: list[str] = []
        while page := self.api("GET", f"/runs?offset={len(found)}")["items"]:
            found += [run["id"] for run in page]
        return found[::-1]

    def step(self, step: str) -> Step:
        found = self.api("GET", _path_of(step))
        named = (found[name] for name in ("state", "ending", "references", "error", "key"))
        state, ending, references, error, key = named
        return Step(state, ending, references, error, key, found["claim"], found)

    def lose_reply(self, step: str, times: int = 1) -> None:
        """Let the step's next write be made, and discard its reply. Call this before the write.

        A bare name, such as `pay`, means that step in whichever run sends it first.
        """
        if times < 1:
            raise ValueError("`times` is at least 1.")
        self._process.control("lose", steps=[step] * times)

    def make_unknown(self, step: str, workflow: str | None = None, input: Any = None) -> Step:
        """Put a step in doubt without running the application. `workflow` starts its run first.

        A worker's step is really sent. A guarded step's call is begun, and is never made.
        """
        run, name = _split(step)
        self.lose_reply(step)
        if workflow is not None:
            self.client.start(workflow, run, input)
        self.advance()
        if self.step(step).document["awaits_job"]:
            with suppress(Verdict), self.client.guard_step(run, name) as call:
                call.unknown(_REASON)
        if (found := self.step(step)).state != "unknown":
            raise CounterfoilError(f"{step} is {found.state}, and not unknown. {found.text}")
        return found

    def settle_found(self, step: str, reference: str, **fields: Any) -> Step:
        """Attach a receipt that says that the effect exists. `fields` may give its `result`."""
        return self._attach(step, finding="exists", reference=reference, **fields)

    def settle_absent(self, step: str) -> Step:
        """Attach a receipt that says that no effect exists. The step then waits for `retry`.

        The clock first skips to the earliest time at which such a receipt is accepted.
        """
        if earliest := _receipt_form(self.step(step)).get("absent_from"):
            self.advance(max(0.0, (datetime.fromisoformat(earliest) - self.now()).total_seconds()))
        return self._attach(step, finding="absent")

    def act(self, action: str, step: str, **fields: Any) -> Step:
        """Take an action on a step, such as `retry`, and do the work that it makes due."""
        revision = self.step(step).document["revision"]
        command = {"operation_id": str(uuid.uuid4()), "revision": revision, **fields}
        self.api("POST", f"{_path_of(step)}/actions/{quote(action, safe='')}", command)
        self.advance()
        return self.step(step)

    def advance(self, seconds: float = 0.0) -> None:
        """Move the server's clock forward, and do all the work that is due by then, in order."""
        if not 0 <= seconds < math.inf:
            raise ValueError("The clock only moves forward, by a finite number of seconds.")
        self._process.control("advance", seconds=seconds)

    def wait(self, id: str) -> Run:
        """Do as `Counterfoil.wait` does, but skip backoffs, delays and leases."""
        seconds = 0.0
        for _ in range(_MOST_SKIPS):
            clock = self._process.control("advance", seconds=seconds)
            if not (run := self.client.get(id)).moving:
                return run
            if clock["due"] is None:
                break
            seconds = max(0.0, float(clock["due"]) - float(clock["now"]))
        raise StillMoving(f"Run {id} does not end by waiting. {run.text}")

    def now(self) -> datetime:
        """Return the time on the server's clock."""
        return datetime.fromtimestamp(float(self._process.control("clock")["now"]), UTC)

    def _attach(self, step: str, **fields: Any) -> Step:
        digest = self.step(step).document["evidence"]["intent"]["input_digest"]
        usual = {"source": "a test", "reason": _REASON, "observed_at": self.now().isoformat()}
        return self.act("attach_receipt", step, **{**usual, "input_digest": digest, **fields})


def _receipt_form(step: Step) -> Json:
    forms = {each["name"]: each.get("form") for each in step.document["actions"]}
    return forms.get("attach_receipt") or {}


def _split(step: str) -> tuple[str, str]:
    run, _, name = step.partition("/")
    if not (run and name):
        raise ValueError(f"Name a step as RUN/STEP, such as order-17/pay, and not {step!r}.")
    return run, name


def _path_of(step: str) -> str:
    return "/runs/{}/steps/{}".format(*(quote(part, safe="") for part in _split(step)))
