"""How counterfoil-client keeps connections, uses a proxy and passes a trace on."""

import asyncio
import os
import ssl
import threading

import pytest
import trustme
from counterfoil_client import Counterfoil, StillMoving, Unreachable
from opentelemetry import trace

from tests.support.destination import Destination, reply

GET, START = "GET /api/v1/runs/r", "POST /api/v1/runs"
TRACE = f"00-{'a' * 32}-{'b' * 16}-01"


def run(moving=False):
    named = {"id": "r", "workflow": "w", "state": "open", "fulfilled": False}
    return reply(200, {**named, "moving": moving, "plain": {"text": "It is queued."}})


@pytest.fixture
def connections(destination):
    """The connection of each `GET`, named by the thread that serves it."""
    seen = []
    destination.on(GET, lambda _: seen.append(threading.current_thread()) or run())
    return seen


def test_requests_share_a_connection_until_it_is_closed(destination, connections):
    counterfoil = Counterfoil(destination.url, "token")
    counterfoil.get("r")
    counterfoil.get("r")
    counterfoil.close()
    counterfoil.get("r")
    assert connections[0] is connections[1] is not connections[2]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_process_opens_its_own_connection_and_leaves_the_other(destination, connections):
    counterfoil = Counterfoil(destination.url, "token")
    counterfoil.get("r")
    if (child := os.fork()) == 0:
        try:
            counterfoil.get("r")
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    counterfoil.get("r")
    assert connections[0] is connections[2] is not connections[1]


def test_connection_that_the_server_closed_needs_no_patience(destination):
    destination.on(GET, lambda _: iter([run()]))  # It closes after each reply.
    counterfoil = Counterfoil(destination.url, "token", patience=0)
    assert [counterfoil.get("r").id for _ in range(3)] == ["r"] * 3


def test_reply_that_is_cut_short_is_no_answer(destination):
    destination.on(GET, lambda _: iter([run()[:-5]]))
    with pytest.raises(Unreachable):
        Counterfoil(destination.url, "token", patience=0).get("r")


def test_https_connection_is_verified_and_kept(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    server, seen = Destination(context), set()
    server.on(GET, lambda _: seen.add(threading.current_thread()) or run())
    try:
        with pytest.raises(Unreachable, match="certificate"):
            Counterfoil(server.url, "token", patience=0).get("r")
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        counterfoil = Counterfoil(server.url, "token")
        assert [counterfoil.get("r").id for _ in range(2)] == ["r", "r"]
        assert len(seen) == 1
    finally:
        server.close()


def test_proxy_of_the_environment_is_used(destination, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, destination.url.replace("//", "//a:b%20c@"))
    destination.on("GET /prefix/api/v1/runs/r", run())
    Counterfoil("http://127.0.0.1:1/prefix/", "token").get("r")
    with pytest.raises(Unreachable, match="Tunnel"):
        Counterfoil("https://127.0.0.1:1", "token", patience=0).get("r")
    plain, tunnel = destination.received
    assert plain.target == "http://127.0.0.1:1/prefix/api/v1/runs/r"
    assert (tunnel.method, tunnel.target) == ("CONNECT", "127.0.0.1:1")
    assert "Authorization" not in tunnel.headers
    assert {each.headers["Proxy-Authorization"] for each in (plain, tunnel)} == {"Basic YTpiIGM="}


def test_trace_is_the_given_one_or_else_the_current_span(destination):
    destination.on(START, run())
    counterfoil = Counterfoil(destination.url, "token")
    span = trace.NonRecordingSpan(trace.SpanContext(1, 2, False, trace.TraceFlags(1)))
    counterfoil.start("w", "r")
    counterfoil.start("w", "r", traceparent=f"{TRACE}\r\nX: y")
    with trace.use_span(span):
        counterfoil.start("w", "r", traceparent=TRACE)
        asyncio.run(counterfoil.start_async("w", "r"))
    sent = [each.headers["traceparent"] for each in destination.received]
    assert sent == [None, None, TRACE, f"00-{1:032}-{2:016}-01"]


def test_async_forms_ask_what_the_plain_ones_do(destination):
    counterfoil = Counterfoil(destination.url, "token")
    destination.on(START, run())
    destination.on(f"{START}/r/signals/paid", run())

    async def each_form():
        await counterfoil.start_async("w", "r", {"a": 1}, test=True, batch="may")
        await counterfoil.signal_async("r", "paid", {"b": 2}, signal_id="s")
        destination.on(GET, run(moving=True), run())
        assert not (await counterfoil.wait_async("r")).moving
        destination.on(GET, run(moving=True))
        with pytest.raises(StillMoving, match="It is queued"):
            await counterfoil.wait_async("r", timeout=0)

    asyncio.run(each_form())
    counterfoil.start("w", "r", {"a": 1}, test=True, batch="may")
    counterfoil.signal("r", "paid", {"b": 2}, signal_id="s")
    bodies = [each.json for each in destination.received if each.body]
    assert bodies[:2] == bodies[2:]
