"""A write whose lost reply would need a person never goes on a connection that has been used."""

import contextlib
import socket
import threading

import pytest

from app.adapters.http import pool
from tests.support.definitions import KEYED, lookup, one_step
from tests.support.destination import created


class Server:
    """Answers one request on each connection, and drops it at the next, as a reload may."""

    def __init__(self):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.endings, self.threads = [], []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                self.threads.append(
                    threading.Thread(target=self.serve, args=self.listener.accept())
                )
                self.threads[-1].start()

    def serve(self, conn, _):
        with conn:
            conn.recv(65536)
            conn.sendall(created(f"x-{len(self.threads)}"))
            try:
                self.endings.append("reused" if conn.recv(65536) else "closed")
            except ConnectionResetError:
                self.endings.append("reset")


@pytest.fixture
def endings(bench, monkeypatch):
    """Send some writes one after another, and return how each connection ended."""
    monkeypatch.setattr(pool, "_KEEP_ALIVE", 60.0)
    server = Server()
    bench.environment["URL"] = server.url

    def send(count, **contract):
        bench.define(one_step(**contract)).start_many("w", count)
        bench.record(bench.send(bench.claim()))
        for thread in server.threads:
            thread.join()
        return sorted(server.endings)

    yield send
    server.listener.shutdown(socket.SHUT_RDWR)
    server.listener.close()


@pytest.mark.parametrize(
    "contract",
    [
        {},
        {**KEYED, "retry": {"attempts": 1}},
        {"idempotency": {"holds_for": "15s"}},
        {"lookup": {name: value for name, value in lookup().items() if name != "absent_after"}},
        {**KEYED, "workflow": {"deadline": "2s"}},
    ],
)
def test_write_that_nothing_would_settle_has_a_connection_of_its_own(bench, endings, contract):
    assert endings(4, **contract) == ["closed"] * 4
    assert bench.count("state=resolved") == 4


@pytest.mark.parametrize("contract", [KEYED, {"lookup": lookup()}])
def test_write_that_settles_itself_shares_a_connection(endings, contract):
    assert endings(2, **contract) == ["reused"]


def test_connections_are_reset_before_time_wait_uses_up_the_ports(bench, endings, monkeypatch):
    monkeypatch.setattr(pool, "_MOST_IN_TIME_WAIT", 2)
    assert endings(6).count("reset") == 3
    assert bench.count("state=resolved") == 6
