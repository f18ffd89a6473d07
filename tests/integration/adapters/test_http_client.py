"""One request on the wire, one deadline, bounded reading, and TLS."""

import gzip
import itertools
import socket
import time

import pytest

from tests.support.definitions import KEYED, one_step
from tests.support.destination import Destination, created, hang_up, reply

CHUNKED = b"HTTP/1.1 201 Created\r\nTransfer-Encoding: chunked\r\n\r\n"


def outcome(bench, **contract):
    bench.define(one_step(**contract)).start("w")
    bench.work()
    step = bench.step("r/book")
    return step["ending"] or step["state"], step["error"]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
@pytest.mark.parametrize("answer", [reply(500), reply(503, Retry_After=1), hang_up])
def test_case_1_one_request_whatever_the_method(stack, destination, method, answer):
    # The first run leaves a connection open, and it is on a reused one that clients resend.
    # Only a write with a key and an attempt to spare reuses one, so the second run makes two.
    destination.on(f"{method} /book", created(), answer)
    stack.define(one_step(http={"method": method}, retry={"attempts": 2}, **KEYED)).serve()
    stack.start("w", "first")
    stack.settled("first/book")
    stack.start("w")
    assert stack.settled("r/book")["state"] == "unknown"
    assert len(destination.received) == 3


@pytest.mark.parametrize("start", [b"HTTP/1.1 201 Created\r\nX: ", CHUNKED + b"ffff\r\n"])
def test_deadline_covers_a_reply_that_drips_for_ever(bench, destination, start):
    def drip(_):
        yield start
        while True:
            time.sleep(0.05)
            yield b"a"

    destination.on("POST /book", drip)
    assert outcome(bench, timeout="500ms") == ("unknown", "timed_out")


def test_timeout_in_the_handshake_sent_nothing(bench):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        bench.environment["URL"] = f"https://127.0.0.1:{silent.getsockname()[1]}"
        assert outcome(bench, timeout="300ms") == ("retryable", "timed_out")


def test_cookie_from_one_reply_is_not_sent_with_the_next_request(stack, destination):
    destination.on("POST /book", reply(201, {"id": "x"}, Set_Cookie="account=1"))
    stack.environment["URL"] = destination.url.replace("127.0.0.1", "localhost")
    stack.define(one_step()).serve()
    for run in ("a", "b"):
        stack.start("w", run)
        stack.settled(f"{run}/book")
    assert "Cookie" not in destination.received[1].headers


def test_case_10_reading_stops_at_the_limit_and_the_worker_goes_on(stack, destination):
    megabyte = b"100000\r\n" + b"0" * 2**20 + b"\r\n"
    bomb = reply(201, gzip.compress(b"0" * 200 * 2**20, 1), Content_Encoding="gzip")
    endless = lambda _: itertools.chain([CHUNKED], itertools.repeat(megabyte, 200))  # noqa: E731
    destination.on("POST /book", endless, bomb, created())
    stack.define(one_step(timeout="40s")).serve("--no-worker")
    worker = stack.spawn("worker")
    for run in ("plain", "packed"):
        stack.start("w", run)
        step = stack.settled(f"{run}/book")
        assert (step["state"], step["error"]) == ("unknown", "reply_too_large")
        assert "8 MiB" in step["evidence"]["observations"][0]["text"]
    stack.start("w")
    assert stack.settled("r/book")["ending"] == "verified_success"
    assert stack.peak_megabytes(worker) < 150


def test_packed_reply_within_the_limit_is_read(bench, destination):
    body = gzip.compress(b'{"id": "x-1"}' + b" " * 7 * 2**20)
    destination.on("POST /book", reply(201, body, Content_Encoding="gzip"))
    assert outcome(bench) == ("verified_success", None)


def test_private_authority_is_trusted_when_named(bench, private):
    assert outcome(bench, http={"ca_file": "ca.pem"}) == ("verified_success", None)


@pytest.mark.parametrize("ca_file", [None, "other.pem", "missing.pem"])
def test_certificate_that_is_not_trusted_sends_nothing(bench, private, ca_file):
    assert outcome(bench, http={"ca_file": ca_file}) == ("retryable", "tls_failed")
    assert private.received == []


def test_certificate_for_another_name_sends_nothing(bench, private):
    bench.environment["URL"] = private.url.replace("127.0.0.1", "localhost")
    assert outcome(bench, http={"ca_file": "ca.pem"}) == ("retryable", "tls_failed")


@pytest.fixture
def proxy():
    server = Destination()
    server.on("POST /book", created())
    yield server
    server.close()


def test_proxy_is_used_when_named(bench, destination, proxy):
    assert outcome(bench, http={"proxy": proxy.url}) == ("verified_success", None)
    assert (proxy.received[0].target, destination.received) == (f"{destination.url}/book", [])


def test_proxy_of_the_environment_is_ignored(bench, destination, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    outcome(bench)
    assert (len(destination.received), proxy.received) == (1, [])


def test_tunnel_that_the_proxy_refuses_sent_nothing(bench, private, proxy):
    assert outcome(bench, http={"proxy": proxy.url}) == ("retryable", "connection_failed")
    assert [each.method for each in proxy.received] == ["CONNECT"]


def test_proxy_with_a_password_is_not_recorded(bench, proxy):
    bench.environment["PROXY"] = proxy.url.replace("//", "//user:pass9word@")
    assert outcome(bench, http={"proxy": "{{ env('PROXY') }}"}) == ("retryable", "setting_missing")
    assert "secret()" in bench.step("r/book")["claim"]
    assert not any(b"pass9word" in file.read_bytes() for file in bench.folder.glob("*.db*"))
    bench.define(one_step(http={"proxy": "{{ secret('PROXY') }}"})).work(5)
    assert proxy.received[0].headers["Proxy-Authorization"].startswith("Basic ")
