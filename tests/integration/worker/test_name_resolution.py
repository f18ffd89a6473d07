"""A host name that hangs in the resolver delays no call to another."""

import asyncio
import socket
import threading

from app.adapters.event_loop import EventLoop
from app.adapters.sender import Sender
from app.adapters.transport import Gate
from tests.support.definitions import side_by_side
from tests.support.destination import named_by_key


def test_hanging_name_delays_no_other_adapter(bench, destination, monkeypatch):
    port, asked, released = int(destination.url.rpartition(":")[2]), [], threading.Event()

    def resolve(host, *_):
        asked.append(host)
        if host == "slow.test":
            released.wait(60)
            raise socket.gaierror(socket.EAI_AGAIN, "no answer")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", ("127.0.0.1", port))]

    destination.on("POST /", named_by_key)
    names = {name: {"http": {"url": f"http://{name}.test:{port}/"}} for name in ("slow", "quick")}
    names["slow"] |= {"concurrency": 40, "timeout": "60s"}
    bench.define(side_by_side(**names)).start_many("slow", 40)
    hanging = bench.claim()
    bench.start("quick", "q")
    (quick,) = bench.claim()

    async def send():
        sender = Sender(bench.folder)
        calls = [
            asyncio.create_task(sender.perform(claim.call, Gate(lambda: True), bench.now))
            for claim in (*hanging, quick)
        ]
        assert (await calls.pop()).observation.outcome == "succeeded"
        calls.pop().cancel()  # The others still get the answer that they shared with it.
        await asyncio.sleep(0)
        released.set()
        results = await asyncio.gather(*calls)
        await sender.close()
        return {result.observation.code for result in results}

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    with asyncio.Runner(loop_factory=EventLoop) as runner:
        assert runner.run(send()) == {"connection_failed"}
    assert sorted(asked) == ["quick.test", "slow.test"]
