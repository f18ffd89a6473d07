"""A server that gives each raw connection to the test, for faults beyond `Destination`."""

import contextlib
import socket
import ssl
import threading

import trustme


def certified(folder):
    """Return a server's TLS context, and write its authority to `ca.pem`."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return context


@contextlib.contextmanager
def serving(handle, tls=None):
    """Call `handle(connection, head, start_of_body)` for each connection. Yield the URL."""

    def accept():
        while True:
            connection, _ = listener.accept()
            if is_over.is_set():
                return connection.close()
            with contextlib.suppress(OSError):
                connection = tls.wrap_socket(connection, server_side=True) if tls else connection
                received = b""
                while b"\r\n\r\n" not in received and (more := connection.recv(4096)):
                    received += more
                handle(connection, *received.split(b"\r\n\r\n", 1))
            connection.close()

    is_over = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            is_over.set()
            socket.create_connection(listener.getsockname()).close()
            thread.join(30)
