"""Runs Counterfoil as its users do: the installed command, in processes of its own."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from app.policy.model.enums import Role
from app.storage.accounts import accounts
from app.storage.store import LockScope, Store
from tests.support.calls import Answer, Calls
from tests.support.databases import blank_file

COMMAND = str(Path(sys.executable).with_name("counterfoil"))


def until(holds, what="the condition", seconds=45):
    """Poll until `holds` returns a true value, and return it. Only a failure meets the limit."""
    give_up_at = time.monotonic() + seconds
    while time.monotonic() < give_up_at:
        with contextlib.suppress(OSError, http.client.HTTPException):
            if found := holds():
                return found
        time.sleep(0.03)
    raise AssertionError(f"Waited {seconds} s for {what}.")


class Stack(Calls):
    def __init__(self, folder, database=None, **environment):
        self.folder, self.port = folder, 0
        self.database = database or folder / "counterfoil.db"
        inherited = {
            name: v for name, v in os.environ.items() if not name.startswith("COUNTERFOIL")
        }
        self.environment = {**inherited, "COUNTERFOIL_WEB_PROCESSES": "1", **environment}
        if database:
            self.environment["COUNTERFOIL_DATABASE"] = database
        self._processes, self._tokens = [], {}

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def now(self):
        return time.time()

    def define(self, definitions):
        (self.folder / "counterfoil.yaml").write_text(definitions, encoding="utf-8")
        return self

    def serve(self, *flags):
        """Start the server, on a free port the first time and on the same port after that."""
        if isinstance(self.database, Path) and "--database" not in flags:
            blank_file(self.database)
        logged = len(self.log())
        self.server = self.spawn("serve", "--port", str(self.port), *flags)
        return self.await_server(logged)

    def await_server(self, logged=0):
        found = until(lambda: re.search(r"is at http://\S+:(\d+)", self.log()[logged:]), "serve")
        self.port = int(found[1])
        until(lambda: self.request("GET", "/healthz").status == 200, "/healthz")
        return self.server

    def spawn(self, *arguments, command=(COMMAND,), **environment):
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                [*command, *arguments],
                cwd=self.folder,
                env=self.environment | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._processes.append(process)
        return process

    def cli(self, *arguments, stdin=""):
        return subprocess.run(
            [COMMAND, *arguments],
            cwd=self.folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=90,
        )

    def kill(self, process):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        self._processes.remove(process)

    def freeze(self, process):
        """Stop a process between transactions. Inside one, it would lock everyone else out."""
        with contextlib.closing(Store(self.database)) as store, store.write(LockScope.GLOBAL):
            process.send_signal(signal.SIGSTOP)
            until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)

    def processes_of(self, process):
        """Return the live members of its process group."""
        found = []
        for other in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if os.getpgid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                    found.append(other)
        return found

    def peak_megabytes(self, process):
        status = Path(f"/proc/{process.pid}/status")
        if not status.exists():
            return psutil.Process(process.pid).memory_info().rss / 2**20
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 2**10

    def close(self):
        for process in list(self._processes):
            self.kill(process)

    def log(self):
        log = self.folder / "log"
        return log.read_text(errors="replace") if log.exists() else ""

    def token(self, who):
        if who not in self._tokens:
            name, _, role = who.partition(":")
            store = Store(self.database)
            with store.write() as conn:
                token = accounts.create_token(conn, name, Role(role or name), self.now())
            store.close()
            self._tokens[who] = token  # Only once it is committed, since threads share it.
        return self._tokens[who]

    def request(self, method, path, body=None, headers=None):
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        conn = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        with contextlib.closing(conn):
            conn.request(method, path, content, headers or {})
            reply = conn.getresponse()
            text = reply.read().decode()
        is_json = "json" in reply.getheader("Content-Type", "")
        return Answer(reply.status, json.loads(text) if is_json else None, reply.headers, text)

    def api(self, method, path, body=None, who="admin"):
        headers = {"Authorization": f"Bearer {self.token(who)}", "Content-Type": "application/json"}
        return self.request(method, f"/api/v1{path}", body, headers)

    def wait_for(self, name, **fields):
        """Wait until the step has these values, and return it."""

        def matching():
            answer = self.api("GET", "/runs/{}/steps/{}".format(*name.split("/")))
            has_them = answer.status == 200 and all(answer.json[f] == v for f, v in fields.items())
            return answer.json if has_them else None

        return until(matching, f"{name} to have {fields}")

    def workers(self):
        """Return the process id of each worker that the store has seen."""
        names = (worker["name"] for worker in self.get("/definitions")["workers"])
        return [int(name.rpartition(":")[2]) for name in names]

    def settled(self, name):
        return self.wait_for(name, next_at=None)
