"""The event loop that calls are made on. A host name that is slow to resolve delays no other."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from typing import Any


class EventLoop(asyncio.SelectorEventLoop):
    """Resolves each name in a thread of its own, which all the calls that wait for it share.

    asyncio's own loop resolves in a small pool of threads, and one name that hangs can fill it.
    """

    def __init__(self) -> None:
        super().__init__()
        self._resolving: dict[tuple[Any, ...], Future[Any]] = {}

    async def getaddrinfo(
        self,
        host: bytes | str | None,
        port: bytes | str | int | None,
        *,
        family: int = 0,
        type: int = 0,
        proto: int = 0,
        flags: int = 0,
    ) -> Any:
        query = (host, port, family, type, proto, flags)
        if (answer := self._resolving.get(query)) is None:
            answer = self._resolving[query] = Future()
            answer.set_running_or_notify_cancel()  # A call that times out then cannot cancel it.
            try:
                # A daemon thread, so that the process can exit while it hangs.
                threading.Thread(target=self._resolve, args=(query, answer), daemon=True).start()
            except RuntimeError:
                del self._resolving[query]
                raise
        return await asyncio.wrap_future(answer, loop=self)

    def _resolve(self, query: tuple[Any, ...], answer: Future[Any]) -> None:
        try:
            try:
                found = socket.getaddrinfo(*query)
            finally:
                del self._resolving[query]
        except Exception as error:
            answer.set_exception(error)
        else:
            answer.set_result(found)
