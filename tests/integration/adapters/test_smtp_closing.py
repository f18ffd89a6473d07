"""How the connection to a mail server ends."""

import socket
from concurrent.futures import ThreadPoolExecutor

from tests.support.mail import define, first_attempt


def serve_one_mail(listener):
    """Return the commands that arrived before the end of the stream. A reset raises instead."""
    connection, _ = listener.accept()
    connection.settimeout(30)
    with connection, connection.makefile("rb") as lines:
        connection.sendall(b"220 Hello\r\n")
        commands = []
        for line in lines:
            commands.append(line[:4])
            if line == b"DATA\r\n":
                connection.sendall(b"354 Go on\r\n")
                next(each for each in lines if each == b".\r\n")
            connection.sendall(b"221 Bye\r\n" if line == b"QUIT\r\n" else b"250 OK\r\n")
        return commands


def test_an_accepted_mail_ends_with_quit_and_no_reset(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(30)
        served = pool.submit(serve_one_mail, listener)
        step = first_attempt(define(bench, listener.getsockname()[1]))
        assert (step["state"], served.result()[-2:]) == ("resolved", [b"DATA", b"QUIT"])
