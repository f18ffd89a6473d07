"""The interface between adapters and transports: replies, failures, send gate and deadlines."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

from jinja2 import StrictUndefined

from app import values
from app.adapters.rendering import Request
from app.definitions.expressions.templates import RenderError
from app.policy.classify import bodies
from app.policy.classify.bodies import Integrity, Undecodable
from app.policy.model.enums import ErrorCode
from app.policy.model.frozen import frozen

MAX_REPLY_BYTES = 8 * 1024 * 1024


@dataclass(frozen=True)
class Reply(Mapping[str, Any]):
    """A destination's reply. Expressions read it as the mapping `reply`."""

    status: int
    headers: Mapping[str, str]  # Names are case-insensitive.
    body: bytes
    _: KW_ONLY
    integrity: Integrity = Integrity.WHOLE
    whole_request_sent: bool = True

    @cached_property
    def text(self) -> str:
        self.check_whole()
        try:
            return self._decoded()
        except Undecodable as error:
            raise RenderError(str(error)) from None

    @cached_property
    def json(self) -> Any:
        if self.status == 204 and not self.body:
            return StrictUndefined("a 204 has no body")
        if self.integrity is Integrity.UNREADABLE:
            self.check_whole()
        try:
            document: str | bytes = self._decoded()
        except Undecodable:
            document = self.body  # JSON is always Unicode, whatever the charset label says.
        try:
            parsed = values.parse(document)
        except ValueError as error:
            raise RenderError(f"the reply is not JSON ({error})") from None
        if not isinstance(parsed, dict | list):
            self.check_whole()
        return parsed

    @cached_property
    def rough_text(self) -> str:
        """The body decoded as far as possible. Use it for excerpts, and never for tests."""
        try:
            return self._decoded()
        except Undecodable:
            # Nulls between the letters of a secret would hide it from redaction.
            return self.body.replace(b"\0", b"").decode(errors="replace")

    @property
    def is_web_page(self) -> bool:
        return bodies.is_web_page(self.rough_text, self.headers.get("Content-Type", ""))

    def check_whole(self) -> None:
        if problem := bodies.why_not_whole(self.integrity):
            raise RenderError(problem)

    def with_text(self, text: str) -> Self:
        # The byte order mark overrides the charset in the headers.
        return replace(self, body=text.encode("utf-8-sig"), integrity=Integrity.WHOLE)

    def with_integrity(self, integrity: Integrity) -> Self:
        return replace(self, integrity=integrity)

    def with_status(self, status: int) -> Self:
        other = replace(self, status=status)
        if "json" in vars(self):  # A large body is not parsed a second time.
            vars(other)["json"] = self.json
        return other

    def _decoded(self) -> str:
        return bodies.text_of(self.body, self.headers.get("Content-Type", ""))

    def __getitem__(self, name: str) -> Any:
        if name not in _FIELDS:
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(_FIELDS)

    def __len__(self) -> int:
        return len(_FIELDS)


_FIELDS = ("status", "headers", "json", "text")


@frozen
class Failure:
    code: ErrorCode
    detail: str
    status: int | None = None
    headers: Mapping[str, str] | None = None


class Failed(Exception):
    """Raised inside a transport to end the exchange with a `Failure`."""

    def __init__(self, code: ErrorCode, detail: str) -> None:
        self.code, self.detail = code, detail


def drop_frames(error: BaseException | None) -> None:
    """Drop an error's tracebacks, to free the request that their frames hold.

    The frames form a cycle with the failed future, and the garbage collector seldom runs.
    """
    while error is not None:
        error.__traceback__, error = None, error.__cause__ or error.__context__


class Gate:
    """The last check before the first byte is sent. `passed` records that sending was allowed."""

    def __init__(self, is_open: Callable[[], bool]) -> None:
        self.is_open = is_open
        self.passed = False

    def enter(self) -> bool:
        is_open = self.is_open()
        self.passed |= is_open
        return is_open


WITHHELD = Failure(
    ErrorCode.WITHHELD, "The lease, the key or the deadline ran out before the send."
)
TOO_LARGE = Failure(ErrorCode.REPLY_TOO_LARGE, "Reading stopped at the limit of 8 MiB.")


class Transport(Protocol):
    async def exchange(self, request: Request, timeout: float, gate: Gate) -> Reply | Failure:
        """Send the request at most once, and only after `gate.enter()` has returned True."""


STALL = 0.25


def _expire(limit: asyncio.Timeout, deadline: float) -> None:
    """End the timeout. After a stall of this process, first allow time to read a waiting reply."""
    now = asyncio.get_running_loop().time()
    limit.reschedule(now + STALL if now - deadline > STALL else now)


@contextlib.asynccontextmanager
async def ending_at(deadline: float) -> AsyncIterator[None]:
    async with asyncio.timeout(None) as limit:
        timer = asyncio.get_running_loop().call_at(deadline, _expire, limit, deadline)
        try:
            yield
        finally:
            timer.cancel()
