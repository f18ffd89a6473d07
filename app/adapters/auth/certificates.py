"""Loads a client certificate for mutual TLS, and waits for the server to check it."""

import asyncio
import ssl
import tempfile
from collections.abc import Callable

from app.adapters.transport import Failed
from app.policy.model.enums import ErrorCode

_TIME_TO_VERIFY, _CHECK_EVERY = 0.25, 0.002


def load_client_cert(context: ssl.SSLContext, pem: str) -> None:
    # `ssl` loads a key only from a file. Only this user can read it, and it is removed at once.
    with tempfile.NamedTemporaryFile() as file:
        file.write(pem.encode(errors="replace"))
        file.flush()
        try:
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(file.name, password="")
        except ssl.SSLError:
            detail = "auth.client_cert: it must hold a certificate and its unencrypted key, as PEM."
            raise Failed(ErrorCode.TLS_FAILED, detail) from None


async def wait_for_verdict(
    transport: asyncio.BaseTransport, is_closing: Callable[[], bool], handshake_began: float
) -> None:
    """Give a TLS 1.3 server time to refuse the certificate before a request is sent.

    Our side of that handshake ends before the server has checked the certificate, so a refusal
    would otherwise look like a lost reply. Most servers show acceptance by a session ticket.
    """
    loop, tls = asyncio.get_running_loop(), transport.get_extra_info("ssl_object")
    until = loop.time() + 2 * (loop.time() - handshake_began) + _TIME_TO_VERIFY
    while not is_closing():
        if tls.version() != "TLSv1.3" or tls.session.has_ticket or loop.time() >= until:
            return
        await asyncio.sleep(_CHECK_EVERY)
    detail = "The server ended the connection when it was given the client certificate."
    raise Failed(ErrorCode.TLS_FAILED, detail)
