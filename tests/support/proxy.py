"""A TCP proxy on loopback that loses replies and requests, in any request-reply protocol."""

import contextlib
import re
import select
import socket
import socketserver
import threading
from dataclasses import dataclass

from werkzeug.serving import make_server


@dataclass
class _Rule:
    test: object
    times: float


class Proxy:
    """Forwards connections to a port on loopback.

    A *request* is what the client has sent since the server last did. A test of one is a regular
    expression in bytes, or a function of the bytes. `times=math.inf` applies it every time.
    """

    def __init__(self, port):
        self.lost_replies, self.lost_requests = [], []
        self.exchanges = []  # Each request, with the first bytes of its reply, lost or not.
        self._target = ("127.0.0.1", port)
        self._reply_rules, self._request_rules = [], []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), lambda client, *_: self._relay(client))
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def lose_reply(self, test=b"", times=1):
        """Let the server answer a matching request, but close the client's connection instead."""
        self._reply_rules.append(_Rule(test, times))

    def lose_request(self, test=b"", times=1):
        """Close the client's connection before the matching bytes reach the server."""
        self._request_rules.append(_Rule(test, times))

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _relay(self, client):
        with contextlib.suppress(OSError), socket.create_connection(self._target) as server:
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            request = b""
            while True:
                side = select.select([client, server], [], [])[0][0]
                if not (chunk := side.recv(65536)):
                    return
                if side is client:
                    request += chunk
                    if self._loses(request, self._request_rules, self.lost_requests):
                        return
                    server.sendall(chunk)
                    continue
                if request:
                    self.exchanges.append((request, chunk))
                    if self._loses(request, self._reply_rules, self.lost_replies):
                        return
                request = b""
                client.sendall(chunk)

    def _loses(self, request, rules, lost):
        with self._lock:
            for rule in rules:
                test = rule.test if callable(rule.test) else re.compile(rule.test).search
                if rule.times > 0 and test(request):
                    rule.times -= 1
                    lost.append(request)
                    return True
        return False


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256


@contextlib.contextmanager
def in_front_of(application):
    """Serve a WSGI application on a socket, and yield a proxy to it."""
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with Proxy(server.port) as proxy:
        yield proxy
    server.shutdown()
    server.server_close()
