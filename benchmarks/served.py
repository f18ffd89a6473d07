"""Counterfoil as its users run it: `counterfoil serve`, reached over HTTP."""

import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

from app.policy.model.enums import Role
from app.storage.accounts import accounts
from app.storage.store import Store
from benchmarks.processes import PATIENCE, ROOT, Destination, environment, free_port, running, until
from benchmarks.trials import Call, Claim
from benchmarks.workload import DEFINITIONS, Order

BATCH = 100
_COMMAND = Path(sys.executable).with_name("counterfoil")
_CLAIMS = {"resolved": Claim.DONE, "unknown": Claim.UNKNOWN, "duplicated": Claim.DONE}


class Served:
    def __init__(self, server: "subprocess.Popen[bytes]", port: int, token: str) -> None:
        self._server, self._port, self._token = server, port, token
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def request(self, path: str, body: Any = None) -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, PATIENCE)) as conn:
            content = body and json.dumps(body).encode()
            conn.request("POST" if body else "GET", path, content, self._headers)
            reply = conn.getresponse()
            answer = reply.read()
        if reply.status not in (200, 201):
            raise RuntimeError(f"{path} answered {reply.status}: {answer[:300]!r}")
        return answer

    def api(self, path: str, body: Any = None) -> Any:
        return json.loads(self.request(f"/api/v1{path}", body))

    def command(self, *arguments: str) -> str:
        """Run `counterfoil` against this server, and return what it prints."""
        return self._output_of(_COMMAND, *arguments)

    def one_by_one(self, destination: Destination, count: int) -> dict[str, float]:
        """Return the figures of an application that starts or guards each order by itself."""
        program = (sys.executable, "-m", "benchmarks.callers", str(destination.port), str(count))
        figures: dict[str, float] = json.loads(self._output_of(*program))
        return figures

    def _output_of(self, *command: str | Path) -> str:
        settings = environment(
            COUNTERFOIL_URL=f"http://127.0.0.1:{self._port}",
            COUNTERFOIL_TOKEN=self._token,
            PYTHONPATH=os.pathsep.join(map(str, (ROOT, ROOT / "client"))),
        )
        done = subprocess.run(command, env=settings, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command[1:]} exited {done.returncode}: {done.stderr[-600:]}")
        return done.stdout

    def submit(self, orders: list[Order], retries: bool = True) -> float:
        """Whether to retry is for the contract to say, so `retries` changes nothing."""
        began = time.time()
        runs = [{"id": each["order"], "workflow": each["kind"], "input": each} for each in orders]
        if len(runs) == 1:
            self.api("/runs", runs[0])
        else:
            for first in range(0, len(runs), BATCH):
                self.api("/run-batches", {"runs": runs[first : first + BATCH]})
        return began

    def claims(self, orders: list[Order], patience: float = PATIENCE) -> list[Claim]:
        give_up_at = time.monotonic() + patience
        while True:
            steps: list[Any] = []
            while page := self.api(f"/steps?limit=1000&offset={len(steps)}")["items"]:
                steps += page
            found = {step["run"]: _claim(step) for step in steps}
            if Claim.UNFINISHED not in found.values() or time.monotonic() > give_up_at:
                return [found[order["order"]] for order in orders]
            time.sleep(1)

    def calls(self, orders: list[Order]) -> list[Call]:
        return [
            Call(order["kind"], _seconds(attempt["began_at"]), _seconds(attempt["ended_at"]))
            for order in orders
            for attempt in self.api(f"/runs/{order['order']}/steps/place")["attempts"]
            if attempt["ended_at"]
        ]

    def peak_megabytes(self) -> dict[str, float]:
        """The most that each process has had resident. Only Linux keeps this."""
        supervisor = psutil.Process(self._server.pid)
        named = {"supervisor": supervisor}
        for child in supervisor.children():
            if inner := child.children():
                named |= {"gunicorn": child, "web server": inner[0]}
            else:
                named["worker"] = child
        return {name: _peak(process.pid) for name, process in named.items()}


@contextmanager
def serving(
    database: str, destination: Destination, definitions: Path = DEFINITIONS
) -> Iterator[Served]:
    with closing(Store(database)) as store, store.write() as conn:
        token = accounts.create_token(conn, "benchmark", Role.ADMIN, time.time())
    port = free_port()
    settings = environment(
        COUNTERFOIL_CONFIG=str(definitions),
        COUNTERFOIL_DATABASE=database,
        DESTINATION=destination.url,
        SECOND_DESTINATION=Destination(destination.second_port or destination.port).url,
    )
    command = (_COMMAND, "serve", "--port", str(port))
    with tempfile.TemporaryFile() as log, running(*command, env=settings, stderr=log) as server:
        made = Served(server, port, token)
        try:
            until(lambda: server.poll() is not None or made.request("/healthz"), "serve")
            yield made
        except Exception:
            log.seek(0)
            print(log.read()[-3000:].decode(errors="replace"), file=sys.stderr)
            raise


def _claim(step: dict[str, Any]) -> Claim:
    if step["next_at"] or not (step["dead"] or step["ending"]):
        return Claim.UNFINISHED
    return _CLAIMS.get(step["state"], Claim.NOT_DONE)


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def _peak(pid: int) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6
