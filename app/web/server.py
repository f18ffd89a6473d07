"""Runs gunicorn. It is configured in code, so that no file in the working folder can change it."""

import logging
import os
import resource
import signal
import socket
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication

from app.web.server_settings import ServerSettings

_DEFAULTS = ServerSettings()
_MOST_CONNECTIONS = 800  # For each process.


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self,
        make_app: Callable[[], Any],
        listener: socket.socket,
        settings: ServerSettings = _DEFAULTS,
    ) -> None:
        """`make_app` is called in gunicorn's worker, which keeps the master process small."""
        self._make_app, self._descriptor = make_app, listener.detach()
        self._settings, self.patience = settings, settings.timeout
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": f"fd://{self._descriptor}",
            "worker_class": "app.web.slow_callers.Worker",
            "workers": self._settings.processes,
            "threads": self._settings.threads,
            "worker_connections": _most_connections(),
            "sendfile": False,  # It would go round the worker's limit on slow callers.
            "graceful_timeout": 5,
            "loglevel": "warning",
            "forwarded_allow_ips": "",
            "control_socket_disable": True,
            "on_starting": _share_the_log,
            "post_worker_init": _obey_the_master_only,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from app.web import hosts

        app = self._make_app()
        hosts.register(app, self._settings.hosts)
        return app


def _most_connections() -> int:
    """Stay below the limit on open files, since gunicorn's worker exits if it cannot accept."""
    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if files == resource.RLIM_INFINITY:
        return _MOST_CONNECTIONS
    return min(_MOST_CONNECTIONS, files * 3 // 4)


def _share_the_log(_: Any) -> None:
    own = logging.getLogger("gunicorn.error")
    own.handlers = logging.root.handlers or own.handlers


def _obey_the_master_only(worker: Any) -> None:
    """Ignore the terminal's signals, which reach the whole group. The master passes a stop on."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGQUIT, _quit)


def _quit(*_: Any) -> None:
    """Stop at once.

    gunicorn's own quick stop waits for idle connections, and takes its thread pool's lock, which
    the code that the signal interrupted may be holding.
    """
    from app.engine.core.attempt_spans import flush_at_exit

    flush_at_exit()
    os._exit(0)
