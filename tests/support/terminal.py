"""Runs the commands in the test's own process. They reach a bench over a loopback socket."""

import json
import threading

from click.testing import CliRunner
from werkzeug.serving import make_server

from app.cli.main import counterfoil


class Terminal:
    def __init__(self, bench):
        self.bench = bench
        # These hooks get the method and the path, and may return a status to answer with instead.
        self.before = self.after = lambda method, path: None
        self._server = make_server("127.0.0.1", 0, self._serve)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def _serve(self, environ, start_response):
        request, started = (environ["REQUEST_METHOD"], environ["PATH_INFO"]), []
        if not (status := self.before(*request)):
            body = self.bench.client.application(environ, lambda *head: started.extend(head))
            status = self.after(*request)
        start_response(*((status, []) if status else started))
        return [b"A proxy's page"] if status else body

    def __call__(self, *arguments, who="admin", typed=None, **environment):
        settings = {"COUNTERFOIL_URL": self.url, "COUNTERFOIL_TOKEN": self.bench.token(who)}
        return CliRunner().invoke(
            counterfoil,
            arguments,
            input=typed,
            env=settings | environment,
            catch_exceptions=False,
            prog_name="counterfoil",
        )

    def json(self, *arguments, code=0, **options):
        done = self(*arguments, "--output", "json", **options)
        assert done.exit_code == code, done.output
        return json.loads(done.stdout)

    def close(self):
        self._server.shutdown()
        self._server.server_close()
