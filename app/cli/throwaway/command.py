"""The `test-server` command."""

import json
import os
import select
import signal
import socket
import sys
import threading
from ipaddress import ip_address
from pathlib import Path

import click

from app.cli.exits import reported
from app.cli.server import logs, temporary_folder
from app.errors import CounterfoilError

# No other variable is kept, since `env()` and `secret()` could find a real account in it.
_KEPT = ("PATH", "TMPDIR", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR")


@click.command("test-server")
@click.option("--config", type=click.Path(path_type=Path), required=True, help="The definitions.")
@click.option("--socket", "descriptor", type=int, required=True, help="An inherited descriptor.")
def test_server(config: Path, descriptor: int) -> None:
    """Serve an application's tests. The client's pytest plugin runs this.

    It cannot be given a store. It makes a temporary one for each test, and ends with its caller.
    """
    kept = {name: os.environ[name] for name in _KEPT if name in os.environ}
    os.environ.clear()
    os.environ.update(kept)
    logs.begin("text", "info")
    parent = os.getppid()
    with reported(), temporary_folder.folder("tests") as folder:
        from app.cli.throwaway.server import Settings, serve
        from app.definitions.load import load
        from app.wording.throwaway import NO_SETTINGS

        listener = _inherited(descriptor)
        try:
            settings = Settings(**json.loads(sys.stdin.readline()))
        except (TypeError, ValueError):
            raise CounterfoilError(NO_SETTINGS) from None
        threading.Thread(target=_stop_with_the_caller, args=[parent], daemon=True).start()
        serve(load(config), config.resolve().parent, folder, listener, settings)


def _inherited(descriptor: int) -> socket.socket:
    from app.wording.throwaway import NOT_LOOPBACK

    try:
        listener = socket.socket(fileno=descriptor)
        if ip_address(listener.getsockname()[0]).is_loopback:
            return listener
    except (OSError, ValueError, IndexError):
        pass
    raise CounterfoilError(NOT_LOOPBACK)


def _stop_with_the_caller(parent: int) -> None:
    """Send one stop signal when the caller has ended. A second would cut the cleanup short.

    Either sign can come alone. A wrapper, such as `uv run`, may outlive the caller, and a process
    that the caller forked may keep the input open.
    """
    while os.getppid() == parent:
        if select.select([0], [], [], 0.2)[0] and not os.read(0, 4096):
            break
    os.kill(os.getpid(), signal.SIGTERM)
