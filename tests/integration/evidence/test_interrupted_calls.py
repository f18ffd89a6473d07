"""Once an attempt has ended, nothing more of it leaves, and nothing of its reply is held."""

import asyncio
import contextlib
import socket
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

from app.adapters.http.protocol import Incoming
from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.engine.worker.leases import Report
from tests.support.definitions import lookup, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.mail import BUYER, define, first_attempt

# More than the server takes in unread, and less than our own kernel does.
WORDS = "x" * 200_000
PAGED = lookup(complete="{{ not reply.json.next }}", next_page={"at": "{{ reply.json.next }}"})


def test_rest_of_a_request_does_not_leave_after_its_timeout(bench):
    with stalling() as stalled:
        bench.environment["URL"] = f"http://127.0.0.1:{stalled.getsockname()[1]}"
        bench.define(one_step(timeout="500ms")).start("w", input={"words": WORDS})
        bench.work()
        assert bench.step("r/book")["state"] == "unknown"
        assert len(read_to_the_end(stalled.accept()[0])) < len(WORDS)


def stalling():
    server = socket.create_server(("127.0.0.1", 0))
    server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    server.settimeout(10)
    return server


def read_to_the_end(connection):
    received = b""
    with connection, contextlib.suppress(ConnectionResetError):
        while part := connection.recv(65536):
            received += part
    return received


def test_rest_of_a_mail_does_not_leave_after_its_timeout(bench):
    def until_the_message(server):
        connection = server.accept()[0]
        for answer in (b"220 a", b"250 b", b"250 c", b"250 d"):
            connection.sendall(answer + b"\r\n")
            connection.recv(1000)
        connection.sendall(b"354 e\r\n")
        return connection

    with stalling() as server, ThreadPoolExecutor() as pool:
        talking = pool.submit(until_the_message, server)
        define(bench, server.getsockname()[1], {"timeout": "600ms"}, text=WORDS)
        first_attempt(bench, [BUYER])
        assert not read_to_the_end(talking.result()).endswith(b"\r\n.\r\n")


def test_connection_with_nothing_left_to_send_is_closed_in_order(bench):
    def answer_once(server):
        with server.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(created())
            return connection.recv(1)

    with stalling() as server, ThreadPoolExecutor() as pool:
        after_the_reply = pool.submit(answer_once, server)
        bench.environment["URL"] = f"http://127.0.0.1:{server.getsockname()[1]}"
        bench.define(one_step()).start("w")
        bench.work()
        assert after_the_reply.result() == b""


def test_page_of_a_lookup_is_let_go_before_the_next_is_asked_for(bench, destination, monkeypatch):
    pages, held, made = [], [], Incoming.reply

    def noting(incoming, *given, **named):
        held.extend(page for page in pages if page() is not None)
        pages.append(weakref.ref(page := made(incoming, *given, **named)))
        return page

    monkeypatch.setattr(Incoming, "reply", noting)
    destination.on("POST /book", hang_up)
    destination.on("GET /book", *(reply(200, {"data": [], "next": n}) for n in ("b", None)))
    bench.define(one_step(lookup=PAGED)).start("w")
    bench.work(30)
    assert len(pages) >= 2
    assert not held


def test_what_a_lookup_had_found_outlasts_a_shutdown(bench, destination):
    asked_again = threading.Event()
    destination.on("POST /book", hang_up)
    first = reply(200, {"data": [{"id": "b-1"}], "next": "b"})
    destination.on("GET /book", first, lambda _: asked_again.set() or time.sleep(1))
    bench.define(one_step(lookup=PAGED)).start("w")
    bench.work()
    bench.wait(20)
    [claim] = bench.claim()

    async def cut_off():
        sender = Sender(bench.folder)
        looking = asyncio.create_task(sender.perform(claim.call, Gate(lambda: True), bench.now))
        await asyncio.to_thread(asked_again.wait, 10)
        looking.cancel()
        return await looking

    bench.record([Report(claim.lease, asyncio.run(cut_off()))])
    assert bench.step("r/book")["references"] == ["b-1"]


def test_host_of_a_secret_address_is_not_in_a_certificates_refusal(bench, private):
    bench.environment["HOOK"] = private.url.replace("127.0.0.1", "localhost") + "/book"
    bench.define(one_step(http={"url": "{{ secret('HOOK') }}", "ca_file": "ca.pem"})).start("w")
    bench.work()
    assert bench.step("r/book")["error"] == "tls_failed"
    assert b"localhost" not in bench.stored()
