"""`serve` and `worker`."""

import gc
import logging
import re
import socket
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import click

from app.cli import supervisor
from app.cli.options import Place, Span, located
from app.errors import CounterfoilError

if TYPE_CHECKING:
    from flask import Flask

_lease = click.option(
    "--lease", type=Span(1), default="30s", help="How long a silent worker keeps its steps."
)
_grace = click.option(
    "--grace", type=Span(0), default="25s", help="How long calls in flight may take at shutdown."
)
_TIME_TO_RECORD = 15.0
_PUBLIC_URL = re.compile(r"https?://[A-Za-z0-9.:\[\]_-]+(/[A-Za-z0-9._~-]+)*/?")


def _checked_url(_: click.Context, __: click.Parameter, url: str | None) -> str | None:
    if url and not _PUBLIC_URL.fullmatch(url):
        raise click.BadParameter("Write it like https://ops.example.com/recovery.")
    return url.rstrip("/") if url else None


@click.command()
@click.option("--host", default="127.0.0.1")
@click.option("--port", type=click.IntRange(0, 65535), default=8420, help="0 picks a free one.")
@_lease
@_grace
@click.option("--no-worker", is_flag=True, help="Send nothing from this process.")
@click.option(
    "--public-url",
    envvar="COUNTERFOIL_PUBLIC_URL",
    show_envvar=True,
    callback=_checked_url,
    help="Where browsers reach the console through a proxy, with any path prefix.",
)
@located("config", "database")
def serve(
    place: Place,
    host: str,
    port: int,
    lease: float,
    grace: float,
    no_worker: bool,
    public_url: str | None,
) -> None:
    """Run the API, the console, a worker and the scheduler."""
    listener = listen(host, port)
    supervisor.once(partial(_prepare, place, address_of(listener), public_url))
    run_all(place, listener, lease, grace, claims=not no_worker, public_url=public_url)


@click.command()
@_lease
@_grace
@located("config", "database")
def worker(place: Place, lease: float, grace: float) -> None:
    """Run one more worker, with its scheduler."""
    _log_to_stderr()
    publish(place)
    _work(place, lease, grace, claims=True)


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything else, so that a second `serve` on this port changes nothing."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise CounterfoilError(f"Cannot listen on {host}:{port}: {cause}.") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def publish(place: Place) -> None:
    from app.definitions.load import load
    from app.engine import controls

    definitions = load(place.config)
    engine = place.engine()
    controls.publish(engine, definitions)
    engine.store.close()


def run_all(
    place: Place,
    listener: socket.socket,
    lease: float,
    grace: float,
    claims: bool = True,
    beside: Mapping[str, Callable[[], None]] | None = None,
    public_url: str | None = None,
) -> None:
    def web() -> None:
        from app.web.server import Server

        Server(partial(_application, place, public_url), listener).run()

    def work() -> None:
        listener.close()
        _work(place, lease, grace, claims)

    _log_to_stderr()
    jobs = {"web server": web, "worker": work, **(beside or {})}
    supervisor.supervise(jobs, grace + _TIME_TO_RECORD)


def _prepare(place: Place, address: str, public_url: str | None) -> None:
    from app.web.first_admin import first_admin_link

    publish(place)
    engine = place.engine()
    link = first_admin_link(engine, public_url or address)
    engine.store.close()
    click.echo(f"Counterfoil is at {address}", err=True)
    if link:
        click.echo(f"There is no admin yet. This link creates one, once: {link}", err=True)


def _application(place: Place, public_url: str | None) -> "Flask":
    from app.web.app import create_app

    application = create_app(place.engine(), public_url)
    _calm_the_collector()
    return application


def _work(place: Place, lease: float, grace: float, claims: bool) -> None:
    import asyncio

    from scheduler.process import work

    engine = place.engine()
    _calm_the_collector()
    asyncio.run(work(engine, place.config.resolve().parent, lease, grace, claims))


def _calm_the_collector() -> None:
    """A batch makes thousands of short-lived objects, and next to no cycles."""
    gc.freeze()
    gc.set_threshold(20_000)


def _log_to_stderr() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    # It warns whenever a look is skipped because the one before still waits for the store.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
