"""The `demo` and `scenarios` commands."""

import os
import socket
import tempfile
import threading
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.exits import reported
from app.cli.options import Place
from app.cli.server import supervisor, temporary_folder
from app.cli.server.listener import address_of, listen, listen_somewhere
from app.cli.server.serve import publish, run_all
from app.policy.model.enums import Role

_HOST, _USUAL_PORT = "127.0.0.1", 8420
_ACCOUNT = "demo"
_LEASE, _GRACE = 30.0, 1.0
_WELCOME = """\
A sample shop is taking orders. Its destinations lose replies, rate-limit and reject.

  Sign in (works once):  {link}
  What really happened:  {destinations}/
  API:                   {url}/api/v1
  Admin token:           {token}

Ctrl-C stops the demo and removes its data."""


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"The console's port. Default: {_USUAL_PORT}, or a free one if that is taken.",
)
@click.option(
    "--outage",
    type=click.IntRange(1, 9999),
    metavar="STEPS",
    help="Replace the usual orders with an outage that leaves this many steps in doubt.",
)
def demo(port: int | None, outage: int | None) -> None:
    """Run a sample shop against unreliable sample destinations.

    It keeps everything in a temporary folder, and reads none of your files or settings.
    """
    for name in [name for name in os.environ if name.startswith("COUNTERFOIL_")]:
        del os.environ[name]
    with temporary_folder.folder("demo") as folder, reported():
        _run(folder, listen_somewhere(_HOST, port, _USUAL_PORT), outage)


def _run(folder: Path, console: socket.socket, outage: int | None) -> None:
    from app.demo import orders
    from app.demo.app import create_app
    from app.web.server import Server

    outside = listen(_HOST, 0)
    os.environ["DESTINATIONS_URL"] = address_of(outside)
    place = Place(folder / "counterfoil.yaml")
    place.config.write_bytes(files("app.demo").joinpath("shop.yaml").read_bytes())
    publish(place)
    click.echo(_welcome(place, address_of(console), address_of(outside)))

    def destinations() -> None:
        console.close()
        Server(partial(create_app, folder / "destinations.db"), outside).run()

    def shop() -> None:
        console.close()
        if outage:
            orders.place_in_an_outage(place.engine(), outage)
        else:
            orders.place(place.engine())
        threading.Event().wait()  # The supervisor would restart a job that ended.

    run_all(place, console, _LEASE, _GRACE, beside={"destinations": destinations, "shop": shop})


def _welcome(place: Place, url: str, destinations: str) -> str:
    from app.storage.accounts import accounts
    from app.web.sign_in import single_use_link

    engine = place.engine()
    with engine.store.write() as conn:
        token = accounts.create_token(conn, _ACCOUNT, Role.ADMIN, engine.clock())
    sign_in = single_use_link(engine, url, _ACCOUNT, Role.ADMIN)
    engine.store.close()  # No connection may cross a fork.
    return _WELCOME.format(link=sign_in, destinations=destinations, url=url, token=token)


if TYPE_CHECKING:
    from flask import Flask

_SCENARIOS_PORT = 8421
_SCENARIOS_GRACE = 6.0
_SCENARIOS_WELCOME = """\
Scenarios are at {url}/scenarios

Everything there is synthetic. Ctrl-C stops this and removes its data."""


@click.command()
@click.option("--host", default="127.0.0.1", help="Anyone who can reach it needs no sign-in.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help=f"Default: {_SCENARIOS_PORT}, or a free one if that is taken.",
)
def scenarios(host: str, port: int | None) -> None:
    """Practise recovery on synthetic scenarios, in the real console.

    It reads none of your files, settings or secrets, and can send nothing.
    """
    with temporary_folder.folder("scenarios") as folder, reported():
        os.environ.clear()  # Neither this code nor a library can then read a setting or a secret.
        listener = listen_somewhere(host, port, _SCENARIOS_PORT)
        click.echo(_SCENARIOS_WELCOME.format(url=address_of(listener)))
        supervisor.supervise({"web server": partial(_serve, folder, listener)}, _SCENARIOS_GRACE)


def _serve(folder: Path, listener: socket.socket) -> None:
    from app.web.server import Server

    Server(partial(_application, folder), listener).run()


def _application(folder: Path) -> "Flask":
    from app.scenarios.app import create_app

    return create_app(Path(tempfile.mkdtemp(dir=folder)))
