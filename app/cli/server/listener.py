"""Opens the socket on which a command serves."""

import socket

from app.errors import CounterfoilError


def listen(host: str, port: int) -> socket.socket:
    """Bind the port. Do this first, so that a second `serve` on the same port changes nothing."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise CounterfoilError(f"Cannot listen on {host}:{port}: {cause}.") from None


def listen_somewhere(host: str, asked_for: int | None, usual: int) -> socket.socket:
    if asked_for is not None:
        return listen(host, asked_for)
    try:
        return listen(host, usual)
    except CounterfoilError:
        return listen(host, 0)


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
