"""Serializes an HTTP/1.1 request, and parses its reply with llhttp."""

import gzip
import io
import re
import zlib
from collections.abc import Mapping

import httptools
from multidict import CIMultiDict

from app.adapters.transport import MAX_REPLY_BYTES, TOO_LARGE, Failed, Reply
from app.policy.classify.bodies import Integrity, integrity_at_close, is_cut_by_close
from app.policy.model.enums import ErrorCode

_DEFAULT_HEADERS = {
    "User-Agent": "counterfoil",
    "Accept": "*/*",
    "Accept-Encoding": "gzip, deflate",
}
_WITH_A_BODY = ("POST", "PUT", "PATCH")
_MAX_FRAMING = 256 * 1024
_TOO_LARGE = (TOO_LARGE.code, TOO_LARGE.detail)
_NOT_HTTP = (ErrorCode.REPLY_UNREADABLE, "The reply was not HTTP.")
_CUT_SHORT = (ErrorCode.CONNECTION_LOST, "The reply was cut short or could not be unpacked.")
_NO_REPLY = (ErrorCode.CONNECTION_LOST, "The connection closed before a reply came.")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_CONTENT_LENGTH = re.compile(rb"^content-length:([^\r\n]*)\r?\n", re.IGNORECASE | re.MULTILINE)
_KNOWN_CODINGS = {"gzip", "x-gzip", "deflate"}
_MAX_CODINGS = 4


def written(
    method: str, target: str, route: Mapping[str, str], given: Mapping[str, str], body: str | None
) -> bytes:
    """Serialize a request. Rendering has already refused line breaks in `target` and `given`."""
    headers = CIMultiDict(route, **_DEFAULT_HEADERS)
    headers.update(given)
    content = body.encode() if body else b""
    if content or method in _WITH_A_BODY:
        headers["Content-Length"] = str(len(content))
    lines = "\r\n".join(map(": ".join, headers.items()))
    return f"{method} {target} HTTP/1.1\r\n{lines}\r\n\r\n".encode() + content


class Incoming:
    """Parses one reply as it arrives. The parser calls the `on_…` methods."""

    def __init__(self, method: str) -> None:
        self.status: int | None = None
        self.headers: CIMultiDict[str] = CIMultiDict()
        self.is_whole = self.keeps_alive = False
        self._ends_with_head = method in ("HEAD", "CONNECT")
        self._head = bytearray()
        self._body = bytearray()
        self._integrity = Integrity.WHOLE
        self._framing = 0
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        # Real servers make these mistakes, and refusing a reply would leave its write in doubt.
        self._parser.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    def feed(self, data: bytes) -> None:
        assert self._parser is not None
        self._framing += len(data)
        try:
            if self.status is None:
                data = self._feed_heads(data)
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.keeps_alive = False
            if not self.is_whole:
                raise Failed(*(_NOT_HTTP if self.status is None else _CUT_SHORT)) from None
        if len(self._body) > MAX_REPLY_BYTES:
            raise Failed(*_TOO_LARGE)
        if self._framing > _MAX_FRAMING and not self.is_whole:
            raise Failed(ErrorCode.REPLY_UNREADABLE, "The reply's headers are over 256 KiB.")

    def _feed_heads(self, data: bytes) -> bytes:
        """Give the parser each head once it is whole and tidied. Return what follows the last."""
        assert self._parser is not None
        searched = max(len(self._head) - 2, 0)
        self._head += data
        while self.status is None and (end := _END_OF_HEAD.search(self._head, searched)):
            size, searched = end.end(), 0
            self._parser.feed_data(_tidied(bytes(self._head[:size])))
            del self._head[:size]
        if self.status is not None:
            return bytes(self._head)
        if not b"HTTP/".startswith(self._head[:64].lstrip()[:5]):
            raise Failed(*_NOT_HTTP)
        return b""

    def hang_up(
        self, is_orderly: bool, is_tls: bool = False, had_close_notify: bool = False
    ) -> None:
        """Handle the end of the connection, which also ends a body that has no declared length."""
        if self.status is None:
            raise Failed(*_NO_REPLY)
        if is_cut_by_close(self.headers, is_orderly):
            raise Failed(*_CUT_SHORT)
        self.is_whole = True
        self._integrity = integrity_at_close(is_tls, had_close_notify, not self._body)

    def close(self) -> None:
        # Free the buffers now. The parser and a failure's traceback refer back to this object, and
        # the garbage collector seldom runs.
        self._parser = None
        self._head.clear()
        self._body.clear()

    def reply(self, whole_request_sent: bool = True) -> Reply:
        assert self.status is not None
        body, integrity = bytes(self._body), self._integrity
        if body and (codings := _codings(self.headers)):
            if len(codings) > _MAX_CODINGS or not _KNOWN_CODINGS.issuperset(codings):
                body, integrity = b"", Integrity.UNREADABLE
            else:
                for coding in reversed(codings):
                    body = _unpacked(body, coding)
                integrity = Integrity.WHOLE  # Each of these formats marks its own end.
        return Reply(
            self.status,
            self.headers,
            body,
            integrity=integrity,
            whole_request_sent=whole_request_sent,
        )

    def on_message_begin(self) -> None:
        self.keeps_alive = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.status is not None:  # It is a trailer.
            return
        key, text = name.decode("latin-1"), value.decode(errors="replace").strip()
        earlier = self.headers.get(key)
        # Proxies repeat lines such as Date. Only a coding means something else when said twice.
        if earlier is None or (earlier == text and key.lower() != "content-encoding"):
            self.headers[key] = text
        else:
            self.headers[key] = f"{earlier}, {text}"

    def on_headers_complete(self) -> None:
        assert self._parser is not None
        if self.status is not None:
            return
        status = self._parser.get_status_code()
        if 100 <= status < 200:
            self.headers.clear()  # The real reply follows.
        else:
            self.status, self.is_whole = status, self._ends_with_head

    def on_body(self, part: bytes) -> None:
        if not self.is_whole:
            self._body += part
            self._framing = 0

    def on_message_complete(self) -> None:
        assert self._parser is not None
        if self.status is not None and not self.is_whole:
            self.is_whole, self.keeps_alive = True, self._parser.should_keep_alive()


def _tidied(head: bytes) -> bytes:
    """Unfold headers and merge equal lengths. HTTP allows both, and llhttp refuses them."""
    head = _FOLD.sub(b" ", head)
    lengths = [part.strip() for line in _CONTENT_LENGTH.findall(head) for part in line.split(b",")]
    if len(lengths) < 2 or len(set(lengths)) > 1:
        return head
    status_line, _, rest = _CONTENT_LENGTH.sub(b"", head).partition(b"\n")
    return b"%s\nContent-Length: %s\r\n%s" % (status_line, lengths[0], rest)


def _codings(headers: Mapping[str, str]) -> list[str]:
    """Return the codings that the body still has, in the order in which they were applied."""
    named = f"{headers.get('Content-Encoding', '')},{headers.get('Transfer-Encoding', '')}"
    found = map(str.strip, named.lower().split(","))
    return [name for name in found if name not in ("", "identity", "chunked")]


def _unpacked(body: bytes, coding: str) -> bytes:
    try:
        if coding != "deflate":
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_REPLY_BYTES + 1)
        else:
            # Some servers leave out the zlib wrapper that the standard asks for.
            stream = zlib.decompressobj(15 if body and body[0] & 0x0F == 8 else -15)
            body = stream.decompress(body, MAX_REPLY_BYTES + 1)
            if not stream.eof and len(body) <= MAX_REPLY_BYTES:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise Failed(*_CUT_SHORT) from None
    if len(body) > MAX_REPLY_BYTES:
        raise Failed(*_TOO_LARGE)
    return body
