"""Socket and TLS functions that HTTP and SMTP share: certificates, closing and error messages."""

import asyncio
import contextlib
import fcntl
import os
import socket
import ssl
import struct
import termios
from pathlib import Path

from app.adapters.auth.certificates import load_client_cert
from app.adapters.transport import Failed
from app.policy.model.enums import ErrorCode


class Trust:
    def __init__(self, folder: Path, *protocols: str, client_cert: str | None = None) -> None:
        """A relative `ca_file` is resolved against `folder`."""
        self._folder, self._protocols, self._client_cert = folder, protocols, client_cert
        self._contexts: dict[str | None, ssl.SSLContext] = {}

    def context(self, ca_file: str | None) -> ssl.SSLContext:
        if ca_file not in self._contexts:
            path = self._folder / ca_file if ca_file else None
            try:
                context = ssl.create_default_context(cafile=path)
            except OSError as error:
                detail = f"ca_file: {ca_file} cannot be used ({error.strerror})."
                raise Failed(ErrorCode.TLS_FAILED, detail) from None
            if self._client_cert:
                load_client_cert(context, self._client_cert)
            context.set_alpn_protocols(self._protocols)
            self._contexts[ca_file] = context
        return self._contexts[ca_file]


def end_by_reset(transport: asyncio.BaseTransport, resets: bool = True) -> None:
    """Make closing the socket reset the connection, which discards unsent data.

    The wait before an absence can be trusted (evidence rule 5) starts when the attempt ends, so
    none of its bytes may leave later. After an ordinary close, even that of a killed process, the
    kernel goes on sending for minutes.
    """
    if held := transport.get_extra_info("socket"):
        with contextlib.suppress(OSError):  # It has closed already.
            held.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))


def unacknowledged(transport: asyncio.BaseTransport) -> int:
    """Return how many bytes the kernel has yet to deliver, or 0 on a system that does not say."""
    try:
        held = transport.get_extra_info("socket")
        return int(struct.unpack("i", fcntl.ioctl(held, termios.TIOCOUTQ, bytes(4)))[0])
    except OSError:
        return 0


def had_close_notify(tls: ssl.SSLObject) -> bool:
    """Tell whether the peer sent close_notify. asyncio reports the same end with or without it."""
    try:
        return tls.read(1) == b""
    except ssl.SSLError as error:
        return isinstance(error, ssl.SSLZeroReturnError)


def distrust(error: ssl.SSLCertVerificationError) -> str:
    """Describe a certificate error without the host name, which may be part of a secret."""
    why = error.verify_message.partition(", certificate is not valid for")[0]
    return f"The certificate was not accepted: {why.rstrip('.')}."


def why_unreached(error: BaseException | None) -> str | None:
    """Describe a connection error. The error's own message is not used, since it names the host."""
    match error:
        case socket.gaierror() | UnicodeError():
            return "its name was not found"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
    return None
