"""However a reply is framed, split or cut, it is read whole or not believed."""

import asyncio
import gzip
import random
import ssl
import zlib
from contextlib import closing

import pytest
import trustme

from app.adapters.http.client import HttpClient
from app.adapters.http.protocol import Incoming, written
from app.adapters.rendering import Request
from app.adapters.transport import Failed, Failure, Gate
from tests.support.destination import Destination, created, reply

PACKINGS = {
    "identity": lambda body: body,
    "gzip": lambda body: gzip.compress(body[:3]) + gzip.compress(body[3:]),
    "deflate": zlib.compress,
    "Deflate": lambda body: zlib.compress(body, wbits=-15),
}


def framed(chance, body, framing):
    packing = chance.choice([*PACKINGS])
    content = PACKINGS[packing](body)
    head = b"HTTP/1.1 103 Early\r\nLink: </a>\r\n\r\n" * chance.randrange(3)
    head += f"HTTP/1.1 201 OK\r\nX-Empty:\r\nX-Name: é \r\ncontent-encoding: {packing}\r\n".encode()
    if framing == "length":
        return head + b"Content-Length: %d\r\n\r\n" % len(content) + content
    if framing == "close":
        return head + b"\r\n" + content
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in split(chance, content))
    return head + b"Transfer-Encoding: chunked\r\n\r\n" + chunks + b"0\r\nX-Name: late\r\n\r\n"


def split(chance, data):
    while data:
        size = chance.randint(1, 40)
        yield data[:size]
        data = data[size:]


def read(parts, method="POST", is_orderly=True):
    incoming = Incoming(method)
    for part in parts:
        incoming.feed(part)
    if not incoming.is_whole:
        incoming.hang_up(is_orderly)
    return incoming.reply()


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_reply_is_the_same_however_it_is_split(framing):
    chance = random.Random(framing)
    for _ in range(200):
        body = chance.randbytes(chance.randint(1, 300))
        found = read(split(chance, framed(chance, body, framing)))
        assert (found.status, found.body) == (201, body)
        assert (found.headers.getall("x-name"), found.headers["X-EMPTY"]) == (["é"], "")
        assert "Link" not in found.headers


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_reply_that_is_cut_anywhere_is_not_believed(framing):
    whole = framed(random.Random(1), b'{"data": []}', framing)
    for end in range(len(whole)):
        with pytest.raises(Failed):
            read([whole[:end]], is_orderly=framing != "close")


@pytest.mark.parametrize("packing", ["gzip", "deflate"])
def test_packed_body_is_refused_when_short_or_too_large(packing):
    pack = PACKINGS[packing]
    for content, code in [
        (pack(b'{"id": "x-1"}')[:-5], "connection_lost"),
        (pack(b"0" * (8 * 2**20 + 1)), "reply_too_large"),
    ]:
        with pytest.raises(Failed) as raised:
            read([reply(200, content, Content_Encoding=packing)])
        assert raised.value.code == code


def test_headers_without_end_are_refused():
    with pytest.raises(Failed, match="256 KiB"):
        read([b"HTTP/1.1 200 OK\r\nX: ", *[b"a" * 65536] * 5])


def test_head_has_no_body_to_wait_for():
    assert read([b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"], "HEAD").body == b""


def test_bare_line_feeds_are_read():
    assert read([b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok"]).body == b"ok"


def test_given_headers_replace_the_usual_ones():
    message = written("POST", "/a", {"Host": "one"}, {"host": "two", "accept": "text/csv"}, "é")
    head, body = message.split(b"\r\n\r\n")
    lines = head.lower().split(b"\r\n")
    assert [line for line in lines if line.startswith((b"host", b"accept:", b"content"))] == [
        b"host: two",
        b"accept: text/csv",
        b"content-length: 2",
    ]
    assert body == "é".encode()


def exchanges(folder, *requests):
    async def sending():
        wire, answers = HttpClient(folder), []
        for request in requests:
            answers.append(await wire.exchange(request, 30, Gate(lambda: True)))
        await wire.close()
        return answers

    return asyncio.run(sending())


@pytest.mark.parametrize("surplus", [created("stale"), b"HTTP/1.1 2", b"junk"])
def test_surplus_after_a_reply_is_not_taken_for_the_next(tmp_path, destination, surplus):
    destination.on("POST /book", created("one") + surplus, created("two"))
    request = Request("POST", f"{destination.url}/book", {})
    assert [each.json["id"] for each in exchanges(tmp_path, request, request)] == ["one", "two"]


def test_url_without_a_path_asks_for_the_root(tmp_path, destination):
    exchanges(tmp_path, Request("GET", f"{destination.url}?a=/b", {}))
    [got] = destination.received
    assert (got.target, got.headers["Host"]) == ("/?a=/b", destination.url.removeprefix("http://"))


@pytest.mark.parametrize("proxy", ["socks5://127.0.0.1:1", "http://127.0.0.1:port", "nothing"])
def test_proxy_that_is_no_http_url_sends_nothing(tmp_path, destination, proxy):
    [answer] = exchanges(tmp_path, Request("POST", destination.url, {}, proxy=proxy))
    assert (answer.code, destination.received) == ("connection_failed", [])


@pytest.mark.parametrize("is_trusted", [True, False])
def test_tunnel_carries_tls_and_keeps_the_proxys_password_from_the_destination(
    tmp_path, is_trusted
):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (authority if is_trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    private, asked = Destination(tls=context), []
    private.on("POST /book", created())

    async def relay(source, sink):
        with closing(sink):
            while data := await source.read(65536):
                sink.write(data)

    async def tunnel(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        back, onward = await asyncio.open_connection("127.0.0.1", private.url.split(":")[-1])
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(relay(reader, onward), relay(back, writer), return_exceptions=True)

    async def sending():
        async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
            proxy = f"http://buyer:p%40ss@127.0.0.1:{server.sockets[0].getsockname()[1]}"
            request = Request("POST", f"{private.url}/book", {}, "{}", "ca.pem", proxy)
            wire = HttpClient(tmp_path)
            answers = [await wire.exchange(request, 30, Gate(lambda: True)) for _ in range(2)]
            await wire.close()
            return answers

    try:
        answers = asyncio.run(sending())
    finally:
        private.close()
    assert asked[0].startswith(f"CONNECT {private.url.removeprefix('https://')} ".encode())
    assert b"Proxy-Authorization: Basic YnV5ZXI6cEBzcw==\r\n" in asked[0]
    if is_trusted:
        assert [each.json for each in answers] == [{"id": "x-1"}] * 2
        assert not any("Proxy-Authorization" in each.headers for each in private.received)
    else:
        assert all(isinstance(each, Failure) and each.code == "tls_failed" for each in answers)
        assert private.received == []
