"""The test server: the usual application on the current test's store, and the plugin's controls.

It is one process, so that the API and the worker share a clock, and nothing can be left running.
"""

import asyncio
import errno
import hmac
import io
import logging
import os
import shutil
import socket
import threading
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import g, request, request_started
from werkzeug import Request, Response
from werkzeug.serving import make_server

from app import values
from app.adapters.event_loop import EventLoop
from app.adapters.settings import missing_from
from app.api.problems import MEDIA_TYPE, Problem, problem_of
from app.cli.server.supervisor import STOPS
from app.cli.throwaway.sandbox import Sandbox
from app.definitions.model import Definitions
from app.engine.core.engine import Engine
from app.policy.model.enums import Role
from app.storage.accounts import accounts
from app.storage.store import Store
from app.values import Json
from app.web import hosts
from app.web.app import create_app
from app.wording import throwaway as words

_CONTROLS, _GUARDS = "/test-server/", "/api/v1/guards/"
_ENGINE = "counterfoil.engine"
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
log = logging.getLogger("counterfoil")


@dataclass(frozen=True)
class Settings:
    """The plugin chooses the tokens, since an application may read its own before this starts."""

    token: str
    role: str
    admin_token: str
    hosts: list[str]


class _LocalLoop(EventLoop):
    """Connects only to the allowed hosts, since definitions may name a real destination."""

    def __init__(self, allowed: Iterable[str]) -> None:
        super().__init__()
        self._allowed = {host.lower() for host in (*_THIS_MACHINE, *allowed)}

    async def create_connection(
        self, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
    ) -> Any:
        if host is not None and host.lower() not in self._allowed:
            log.warning("%s", words.OTHER_HOST.format(host=host))
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))
        # If a race between addresses is cancelled, asyncio can leave the winner open, and a fake
        # destination would then wait on it after the test has ended.
        options.pop("happy_eyeballs_delay", None)
        return await super().create_connection(protocol_factory, host, port, **options)


def serve(
    definitions: Definitions,
    config_folder: Path,
    folder: Path,
    listener: socket.socket,
    settings: Settings,
) -> None:
    """Serve until a stop signal arrives. `folder` is empty, and takes the stores."""

    async def run() -> None:
        stopping = asyncio.Event()
        for number in STOPS:
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        application = _Application(definitions, config_folder, folder, settings)
        host, port = listener.getsockname()[:2]
        web = make_server(host, port, application, threaded=True, fd=listener.fileno())
        threading.Thread(target=web.serve_forever, daemon=True).start()
        print("ready", flush=True)
        await stopping.wait()
        await application.end()

    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    with asyncio.Runner(loop_factory=lambda: _LocalLoop(settings.hosts)) as runner:
        runner.run(run())


def _blank_store(file: Path, settings: Settings) -> Path:
    with closing(Store(file)) as store, store.write() as conn:
        now = store.clock()
        accounts.create_token(conn, "application", Role(settings.role), now, token=settings.token)
        accounts.create_token(conn, "tester", Role.ADMIN, now, token=settings.admin_token)
    return file


def _use_pinned_engine(_: object) -> None:
    g.engine = request.environ[_ENGINE]


class _Application:
    def __init__(
        self, definitions: Definitions, config_folder: Path, folder: Path, settings: Settings
    ) -> None:
        self._definitions, self._config_folder = definitions, config_folder
        self._authorization = f"Bearer {settings.admin_token}".encode()
        self._blank = _blank_store(folder / "counterfoil.db", settings)
        self._app = create_app(Engine(Store(shutil.copyfile(self._blank, folder / "unused.db"))))
        hosts.register(self._app, ())
        request_started.connect(_use_pinned_engine, self._app)
        self._environment = dict(os.environ)
        self._loop = asyncio.get_running_loop()
        self._sandbox: Sandbox | None = None
        self._lock = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        asked = Request(environ)
        try:
            response = (self._control if asked.path.startswith(_CONTROLS) else self._api)(asked)
        except Exception as error:
            problem = problem_of(error)
            response = Response(values.text(problem.document()), problem.status, None, MEDIA_TYPE)
        return response(environ, start_response)

    async def begin(self, environment: dict[str, str]) -> None:
        await self.end()
        os.environ.clear()  # Guards and callbacks read their settings from the process.
        os.environ.update(self._environment | environment)
        if missing := missing_from(os.environ, self._definitions.adapters.values()):
            log.warning("%s", words.MISSING_SETTINGS.format(names=", ".join(missing)))
        sandbox = Sandbox(self._blank, self._definitions, self._config_folder)
        sandbox.start(dict(os.environ))
        self._sandbox = sandbox

    async def end(self) -> list[str]:
        """End the current test. Return the replies that it wanted lost, and that never came."""
        with self._lock:
            sandbox, self._sandbox = self._sandbox, None
        if sandbox is None:
            return []
        unused = [*sandbox.lost.pending]
        await sandbox.close()
        return unused

    def _current(self) -> Sandbox:
        if self._sandbox is None:
            raise Problem(409, "no_test", words.NO_TEST)
        return self._sandbox

    def _control(self, asked: Request) -> Response:
        given = asked.headers.get("Authorization", "").encode()
        if not hmac.compare_digest(given, self._authorization):
            raise Problem(403, "forbidden", words.NOT_THE_PLUGIN)
        doing = self._do(asked.path.removeprefix(_CONTROLS), values.decode(asked.get_data()))
        done = asyncio.run_coroutine_threadsafe(doing, self._loop).result()
        return Response(values.text(done), mimetype="application/json")

    async def _do(self, name: str, body: Json) -> Json:
        match name:
            case "begin":
                await self.begin(body["environment"])
            case "end":
                return {"unused": await self.end()}
            case "lose":
                self._current().lost.pending += body["steps"]
            case "clock":
                return {"now": self._current().now()}
            case "advance":
                sandbox = self._current()
                due = await sandbox.advance(float(body["seconds"]))
                return {"now": sandbox.now(), "due": due}
            case _:
                raise Problem(404, "not_found", words.NO_CONTROL.format(name=name))
        return {}

    def _api(self, asked: Request) -> Response:
        """Answer from the test in which the request arrived, even if that test ends meanwhile."""
        with self._lock:
            sandbox = self._current()
            sandbox.requests.add(asked)
        try:
            asked.environ[_ENGINE] = sandbox.engine
            if asked.method == "PUT" and asked.path.startswith(_GUARDS):
                return self._guard(asked, sandbox)
            return Response.from_app(self._app, asked.environ, buffered=True)
        finally:
            sandbox.requests.discard(asked)

    def _guard(self, asked: Request, sandbox: Sandbox) -> Response:
        guard, _, part = asked.path.removeprefix(_GUARDS).partition("/")
        if part == "report":
            body = asked.get_data()
            if lost := sandbox.lost.instead_of(guard, _object_in(body)):
                body = values.encode(lost)
            asked.environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        response = Response.from_app(self._app, asked.environ, buffered=True)
        if not part:
            sandbox.lost.note_guard(guard, _object_in(response.get_data()))
        return response


def _object_in(body: bytes) -> Json:
    """Parse a JSON object. Anything else is left for the API to refuse."""
    try:
        found = values.parse(body)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
