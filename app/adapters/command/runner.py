"""Runs a command in its own process group, and kills the group when the attempt ends."""

import asyncio
import contextlib
import os
import signal
import sys
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

from app.adapters.call import AttemptResult, Call, Clock
from app.adapters.command.reading import ExitReading
from app.adapters.command.render import Exit, Invocation
from app.adapters.rendering import Request
from app.adapters.replies.perform import perform
from app.adapters.transport import (
    MAX_REPLY_BYTES,
    TOO_LARGE,
    WITHHELD,
    Failure,
    Gate,
    Reply,
    drop_frames,
    ending_at,
)
from app.policy.classify.command import never_started
from app.policy.model.enums import ErrorCode

_WATCHDOG = (sys.executable, "-IS", str(Path(__file__).with_name("watchdog.py")))
_MAX_STDERR = 64 * 1024
_EXIT_WAIT = 2.0


class _Child(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output, self.errors = bytearray(), bytearray()
        self.exited, self.is_over = asyncio.Event(), asyncio.Event()
        self.has_output = asyncio.Event()
        self._is_in_a_cut_line = False

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.has_output.set()
        if fd == 2:
            self.errors += data
            if len(self.errors) > _MAX_STDERR:
                del self.errors[: -_MAX_STDERR // 2]
                self._is_in_a_cut_line = True
            if self._is_in_a_cut_line:
                # Drop the rest of a cut line, even if it comes later: it may be half of a secret.
                _, line_end, self.errors = self.errors.partition(b"\n")
                self._is_in_a_cut_line = not line_end
        elif len(self.output) <= MAX_REPLY_BYTES:
            self.output += data
        if len(self.output) > MAX_REPLY_BYTES:
            self.is_over.set()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, _: Exception | None) -> None:
        """asyncio calls this when the process has exited and all of its output has been read."""
        self.is_over.set()


_Started = tuple[asyncio.SubprocessTransport, _Child]


class CommandRunner:
    def __init__(self, folder: Path) -> None:
        """Commands run in `folder`, unless they name a directory."""
        self._folder = folder

    async def send(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        return await perform(call, self, gate, clock, ExitReading)

    async def close(self) -> None:
        """Nothing stays open between commands."""

    async def exchange(self, request: Request, timeout: float, gate: Gate) -> Reply | Failure:
        assert isinstance(request, Invocation)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + timeout
        started: list[_Started] = []
        spawning: asyncio.Task[None] | None = None

        async def spawn(group: int) -> None:
            if loop.time() < deadline and gate.enter():
                started.append(await self._start(request, group))

        try:
            async with ending_at(deadline):
                ends_at = repr(time.time() + timeout)
                started.append(
                    await loop.subprocess_exec(_Child, *_WATCHDOG, ends_at, process_group=0)
                )
                watchdog, watchdog_output = started[0]
                await watchdog_output.has_output.wait()
                # If asyncio is cancelled during a spawn, it waits until the command's pipes close,
                # and a child of the command can hold them open. So the group must be ended first.
                spawning = asyncio.create_task(spawn(watchdog.get_pid()))
                await asyncio.shield(spawning)
                if len(started) == 1:
                    return WITHHELD
                process, child = started[1]
                await child.is_over.wait()
            if process.get_returncode() == -signal.SIGKILL and time.time() >= float(ends_at):
                raise TimeoutError  # The watchdog killed the group before our own timer fired.
            return _exit_of(request, process, child)
        except TimeoutError:
            what = "or a process of its own still ran" if gate.passed else "had not started"
            return Failure(ErrorCode.TIMED_OUT, f"The command {what} after {timeout:g} s.")
        except OSError as error:
            if not never_started(gate.passed, error_names_a_file=error.filename is not None):
                raise
            drop_frames(error)
            return Failure(
                ErrorCode.NOT_STARTED,
                f"{error.filename or request.arguments[0]}: {error.strerror}.",
            )
        finally:
            if spawning and not gate.passed:
                spawning.cancel()
            await _kill_group(started, spawning)

    async def _start(self, request: Invocation, group: int) -> _Started:
        basics = {"PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}
        process, child = await asyncio.get_running_loop().subprocess_exec(
            _Child,
            *request.arguments,
            stdin=DEVNULL if request.body is None else PIPE,
            cwd=self._folder / request.directory,
            env={**basics, **request.headers},
            process_group=group,
        )
        if isinstance(stdin := process.get_pipe_transport(0), asyncio.WriteTransport):
            stdin.write(f"{request.body}\n".encode())
            stdin.close()
        return process, child


def _exit_of(
    request: Invocation, process: asyncio.SubprocessTransport, child: _Child
) -> Exit | Failure:
    if len(child.output) > MAX_REPLY_BYTES:
        return TOO_LARGE
    status, errors = process.get_returncode(), child.errors.decode(errors="replace")
    assert status is not None
    return Exit(status, {}, bytes(child.output), errors, request.declared)


async def _kill_group(started: list[_Started], spawning: asyncio.Task[None] | None) -> None:
    for watchdog, _ in started[:1]:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(watchdog.get_pid(), signal.SIGKILL)
    try:
        # A shutdown at this moment must not discard an outcome that is already known.
        with contextlib.suppress(TimeoutError, asyncio.CancelledError):
            async with asyncio.timeout(_EXIT_WAIT):
                if spawning and not spawning.done():
                    await asyncio.wait([spawning])
                for _, child in started:
                    await child.exited.wait()
    finally:
        for process, _ in started:
            process.close()
