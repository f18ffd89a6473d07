"""`scenarios`."""

import os
import shutil
import signal
import socket
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli import supervisor
from app.cli.options import report
from app.cli.serving import address_of, listen
from app.errors import CounterfoilError

if TYPE_CHECKING:
    from flask import Flask

_USUAL_PORT = 8421
_PATIENCE = 6.0
_WELCOME = """\
Scenarios are at {url}/scenarios

Everything there is synthetic. Ctrl-C stops this and removes its data."""


@click.command()
@click.option("--host", default="127.0.0.1", help="There is no sign-in, so take care with others.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"Default: {_USUAL_PORT}, or a free one if that is taken.",
)
def scenarios(host: str, port: int | None) -> None:
    """Practise recovery on synthetic scenarios, in the real console.

    It reads none of your files, settings or secrets, and can send nothing.
    """
    # Until the supervisor takes these over, they must still leave through the `finally`.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    folder = Path(tempfile.mkdtemp(prefix="counterfoil-scenarios-"))
    os.environ.clear()  # What is not there cannot be read, by this code or by a library.
    try:
        listener = _listen(host, port)
        click.echo(_WELCOME.format(url=address_of(listener)))
        supervisor.supervise({"web server": partial(_serve, folder, listener)}, _PATIENCE)
    except CounterfoilError as error:
        report(error)
        raise SystemExit(1) from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _listen(host: str, port: int | None) -> socket.socket:
    if port is not None:
        return listen(host, port)
    try:
        return listen(host, _USUAL_PORT)
    except CounterfoilError:
        return listen(host, 0)


def _serve(folder: Path, listener: socket.socket) -> None:
    from app.web.server import Server

    Server(partial(_application, folder), listener).run()


def _application(folder: Path) -> "Flask":
    from app.scenarios.app import create_app

    return create_app(Path(tempfile.mkdtemp(dir=folder)))
