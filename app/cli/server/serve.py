"""The `serve` and `worker` commands."""

import gc
import logging
import math
import os
import socket
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from app.cli.local import local_name
from app.cli.options import Place, Span, located
from app.cli.server import logs, supervisor, tracing
from app.cli.server.listener import address_of, listen
from app.cli.server.settings import with_server_settings
from app.policy.model.enums import Role
from app.web.server_settings import ServerSettings, usual_processes

if TYPE_CHECKING:
    from flask import Flask

    from app.engine.core.engine import Engine

_lease = click.option(
    "--lease", type=Span(1), default="30s", help="How long an unresponsive worker keeps its steps."
)
_grace = click.option(
    "--grace",
    type=Span(0),
    callback=lambda _context, _option, seconds: math.inf if seconds is None else seconds,
    help="Cut off calls in flight after this long at shutdown. By default each has its timeout.",
)
_TIME_TO_RECORD = 15.0
_WORKER_CONNECTIONS = 2  # One for transactions, and one for LISTEN.
_DEFAULT_SETTINGS = ServerSettings()
_NO_ADMIN = "There is no admin yet. Create one with `counterfoil user create NAME --role admin`."
log = logging.getLogger("counterfoil")


@click.command()
@click.option("--host", default="127.0.0.1")
@click.option("--port", type=click.IntRange(0, 65535), default=8420, help="0 picks a free one.")
@_lease
@_grace
@click.option("--no-worker", is_flag=True, help="Send nothing from this process.")
@logs.logged
@with_server_settings
@located("config", "database")
def serve(
    place: Place,
    host: str,
    port: int,
    lease: float,
    grace: float,
    no_worker: bool,
    log_format: str,
    log_level: str | None,
    server_settings: ServerSettings,
) -> None:
    """Run the API, the console, a worker and the scheduler."""
    logs.begin(log_format, log_level)
    listener = listen(host, port)
    server_settings = replace(server_settings, hosts=(*server_settings.hosts, host))
    _preload()
    preparing = partial(_prepare, place, address_of(listener), server_settings, log_format)
    server_settings = replace(server_settings, processes=supervisor.once(preparing))
    run_all(place, listener, lease, grace, claims=not no_worker, server_settings=server_settings)
    supervisor.once(partial(_checkpoint_sqlite, place))


@click.command()
@_lease
@_grace
@logs.logged
@located("config", "database")
def worker(
    place: Place, lease: float, grace: float, log_format: str, log_level: str | None
) -> None:
    """Run one more worker, with its scheduler."""
    logs.begin(log_format, log_level)
    publish(place)
    _work(place, lease, grace, claims=True)


def publish(place: Place, web_processes: int = 0) -> None:
    """Publish the file's definitions, or log why the store's own stay in use."""
    from app.adapters.settings import missing_from
    from app.definitions.load import load
    from app.engine.commands.publish import at_start
    from app.policy.rules.publishing import AtStart
    from app.wording import store as words

    definitions, file = load(place.config), click.format_filename(place.config.absolute())
    engine = place.engine(create=True)
    engine.store.require_connections(web_processes + _WORKER_CONNECTIONS)
    if at_start(engine, definitions, file, local_name()) is AtStart.REPLACED:
        with engine.read_only() as uow:
            versions = {"given": definitions.version, "current": uow.stored_state.definitions}
            log.warning("%s", words.REPLACED_FILE.format(file=file, **versions))
            if missing := missing_from(os.environ, uow.definitions.adapters.values()):
                log.warning("%s", words.LACKS_SETTINGS.format(names=", ".join(missing)))
    engine.store.close()


def run_all(
    place: Place,
    listener: socket.socket,
    lease: float,
    grace: float,
    claims: bool = True,
    beside: Mapping[str, Callable[[], None]] | None = None,
    server_settings: ServerSettings = _DEFAULT_SETTINGS,
) -> None:
    def web() -> None:
        from app.engine.core.attempt_spans import flush_at_exit
        from app.web.server import Server

        settings = {"proxies": server_settings.proxies, "provider": server_settings.provider}
        make_app = partial(_application, place, server_settings.public_url, **settings)
        try:
            Server(make_app, listener, server_settings).run()
        finally:  # gunicorn's forked workers also leave through here.
            flush_at_exit()

    def work() -> None:
        listener.close()
        _work(place, lease, grace, claims)

    logs.begin()
    jobs = {"web server": web, "worker": work, **(beside or {})}
    supervisor.supervise(jobs, grace + _TIME_TO_RECORD)


def _preload() -> None:
    """Import the large modules before forking, so that the three processes share them."""
    import app.definitions.load
    import app.engine.commands.publish
    import app.presence  # noqa: F401

    gc.freeze()


def _prepare(place: Place, address: str, server_settings: ServerSettings, log_format: str) -> int:
    """Get the store ready, say where the server is, and return how many web processes to run."""
    from app.engine.alerts.dispatcher import set_console
    from app.storage.accounts import accounts
    from app.web.first_admin import first_admin_link

    publish(place, server_settings.processes or 1)
    engine = place.engine()
    # A link cannot point to a wildcard address.
    is_wildcard = urlsplit(address).hostname in ("0.0.0.0", "::")
    set_console(engine, server_settings.public_url or (None if is_wildcard else address))
    _warn_of_unknown_initiators(engine)
    with engine.store.read() as conn:
        by_group = server_settings.provider and server_settings.provider.groups.get(Role.ADMIN)
        needs_admin = not (by_group or accounts.has_admin(conn))
    if log_format == "json":
        log.info("Counterfoil is at %s", address)
        if needs_admin:
            # Leave out the link: JSON logs are collected, and many can read them.
            log.warning(_NO_ADMIN)
    else:
        link = needs_admin and first_admin_link(engine, server_settings.public_url or address)
        click.echo(f"Counterfoil is at {address}", err=True)
        if link:
            click.echo(f"There is no admin yet. This link creates one, once: {link}", err=True)
    engine.store.close()
    return server_settings.processes or usual_processes(engine.store.backend.connection_limit)


def _checkpoint_sqlite(place: Place) -> None:
    """Open and close a SQLite store once more, which merges its write-ahead log into the file.

    A copy of that file alone is then complete.
    """
    from app.storage.store import file_in

    if (file := file_in(place.store)) and file.exists():
        place.engine().store.close()


def _warn_of_unknown_initiators(engine: "Engine") -> None:
    """Warn of a callback whose initiator has no account. Nothing else would reveal a typo."""
    from app.storage.accounts import accounts

    with engine.read_only() as uow:
        subscriptions = uow.definitions.subscriptions
        for name, wanted in subscriptions.callbacks.items() if subscriptions else ():
            if accounts.is_name(wanted.initiator) and not accounts.find(uow.conn, wanted.initiator):
                log.warning(
                    "The callback %s is for %s, who has no account.", name, wanted.initiator
                )


def _application(place: Place, public_url: str | None, **settings: Any) -> "Flask":
    from app.web.app import create_app

    tracing.begin(warns=False)  # The worker's process has the same settings, and says it once.
    application = create_app(place.engine(), public_url, **settings)
    _tune_gc()
    return application


def _work(place: Place, lease: float, grace: float, claims: bool) -> None:
    import asyncio

    from app.adapters.event_loop import EventLoop
    from app.engine.core.attempt_spans import flush_at_exit
    from scheduler.process import work

    tracing.begin()
    engine = place.engine()
    _tune_gc()
    try:
        with asyncio.Runner(loop_factory=EventLoop) as runner:
            runner.run(work(engine, place.config.resolve().parent, lease, grace, claims))
    finally:
        flush_at_exit()
    engine.store.close()


def _tune_gc() -> None:
    """Collect garbage less often: a batch makes thousands of short-lived objects and few cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
