"""Where a worker hands over a call, whatever its adapter."""

from pathlib import Path

from app.adapters.call import AttemptResult, Call
from app.adapters.command.render import Invocation
from app.adapters.command.runner import CommandRunner
from app.adapters.http.client import HttpClient
from app.adapters.replies.perform import perform
from app.adapters.replies.reading import Clock
from app.adapters.smtp.client import SmtpClient
from app.adapters.smtp.render import Mail
from app.adapters.transport import Gate


class Sender:
    def __init__(self, folder: Path) -> None:
        """Relative paths in definitions are found in `folder`."""
        self._wire = HttpClient(folder)
        self._mailer = SmtpClient(folder)
        self._launcher = CommandRunner(folder)

    async def perform(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        """Always returns, even when cancelled, since an attempt must not end unrecorded."""
        request = call.rendered.request
        if isinstance(request, Mail):
            return await self._mailer.perform(call, request, gate, clock)
        transport = self._launcher if isinstance(request, Invocation) else self._wire
        return await perform(call, transport, gate, clock)

    async def close(self) -> None:
        await self._wire.close()
