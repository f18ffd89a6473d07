"""Carries offers from the web server of a `serve` to its worker, each with a line to answer on."""

import asyncio
import mmap
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from app import values
from app.engine.offers import Answer, Offer
from app.engine.starting import Intent

_MOST_BYTES = 32_000
_STARTED = b"!"


class Handover:
    """Made before `serve` forks, so no other program can reach it."""

    def __init__(self) -> None:
        self._out, self._in = socket.socketpair(type=socket.SOCK_DGRAM)
        for end in (self._out, self._in):
            end.setblocking(False)
            for buffer in (socket.SO_SNDBUF, socket.SO_RCVBUF):  # Those of macOS hold 2 kB.
                end.setsockopt(socket.SOL_SOCKET, buffer, 2 * _MOST_BYTES)
        self._shared = mmap.mmap(-1, 1)

    def is_inviting(self) -> bool:
        return bool(self._shared[0])

    def invite(self, is_idle: bool) -> None:
        self._shared[0] = is_idle

    @contextmanager
    def send(self, offer: Offer) -> Iterator[Callable[[float], bool]]:
        message, (ours, theirs) = values.encode(offer), socket.socketpair()
        with ours:
            with theirs, suppress(OSError):
                if len(message) <= _MOST_BYTES:
                    self.invite(False)  # So only one start waits for a frozen or dead worker.
                    socket.send_fds(self._out, [message], [theirs.fileno()])
            yield partial(_says_yes, ours)

    @contextmanager
    def listening(self, consider: Callable[[Offer, Answer], None]) -> Iterator[None]:
        def receive() -> None:
            message, descriptors, *_ = socket.recv_fds(self._in, _MOST_BYTES, 1)
            for each in descriptors:  # There is none if this process can open no more files.
                line, fields = socket.socket(fileno=each), values.decode(message)
                consider(Offer(Intent(**fields.pop("intent")), **fields), partial(_answer, line))

        loop = asyncio.get_running_loop()
        loop.add_reader(self._in, receive)
        try:
            yield
        finally:
            loop.remove_reader(self._in)


def _answer(line: socket.socket, is_started: bool) -> None:
    """A closed line is a no. So it is for an offer that never left, or whose worker died."""
    with line, suppress(OSError):
        if is_started:
            line.send(_STARTED)


def _says_yes(line: socket.socket, within: float) -> bool:
    line.settimeout(within)
    try:
        return line.recv(1) == _STARTED
    except OSError:
        return False
