"""The engines that are compared, each started afresh on a store of its own."""

import json
import select
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from socket import create_connection
from typing import Any

from benchmarks import served, stores
from benchmarks.processes import PATIENCE, Destination, free_port, running, until
from benchmarks.stores import POSTGRESQL, SQLITE
from benchmarks.trials import Call, Claim, Contender
from benchmarks.workload import DEFINITIONS, OUTAGE_DEFINITIONS, Order

REDIS = "redis"
PINS = Path(__file__).with_name("peers") / "requirements.txt"


@dataclass(frozen=True)
class Engine:
    label: str
    store: str | None
    peer: str | None = None  # Its runner's module, and its package.
    has_worker: bool = False
    tuned_apart: bool = False  # Its best latency and its best rate take different settings.


ENGINES = {
    "counterfoil-sqlite": Engine("Counterfoil, SQLite", SQLITE),
    "counterfoil-postgresql": Engine("Counterfoil, PostgreSQL", POSTGRESQL),
    "huey": Engine("Huey, SQLite", SQLITE, "huey", has_worker=True, tuned_apart=True),
    "celery": Engine("Celery, Redis", REDIS, "celery", has_worker=True),
    "procrastinate": Engine("Procrastinate, PostgreSQL", POSTGRESQL, "procrastinate", True),
    "dbos-sqlite": Engine("DBOS, SQLite", SQLITE, "dbos"),
    "dbos-postgresql": Engine("DBOS, PostgreSQL", POSTGRESQL, "dbos"),
    "bare": Engine("A bare client, no store", None, "bare"),
}


class Peer:
    def __init__(self, submitter: "subprocess.Popen[str]", call_log: Path) -> None:
        self._submitter, self._call_log = submitter, call_log
        self._answer(PATIENCE)

    def submit(self, orders: list[Order], retries: bool = True) -> float:
        return float(self._ask(do="submit", orders=orders, retries=retries))

    def claims(self, orders: list[Order], patience: float = PATIENCE) -> list[Claim]:
        succeeded = self._ask(patience, do="judge", orders=orders)
        return [Claim.DONE if each else Claim.NOT_DONE for each in succeeded]

    def calls(self, orders: list[Order]) -> list[Call]:
        adapters = {order["order"]: order["kind"] for order in orders}
        logged = map(json.loads, self._call_log.read_text().splitlines())
        return [Call(adapters[name], *times) for name, *times in logged if name in adapters]

    def _ask(self, patience: float = PATIENCE, **command: Any) -> Any:
        print(json.dumps(command), file=self._submitter.stdin, flush=True)
        return self._answer(patience)

    def _answer(self, patience: float) -> Any:
        output = self._submitter.stdout
        assert output
        if not select.select([output], [], [], patience)[0] or not (line := output.readline()):
            raise RuntimeError("The peer's runner did not answer.")
        return json.loads(line)


@contextmanager
def started(
    engine: Engine, destination: Destination, shelf: Path, purpose: str = "rate"
) -> Iterator[Contender]:
    with ExitStack() as stack:
        store = stack.enter_context(_store(engine.store)) if engine.store else ""
        if engine.peer is None:
            definitions = OUTAGE_DEFINITIONS if purpose == "outage" else DEFINITIONS
            yield stack.enter_context(served.serving(store, destination, definitions))
            return
        runner = (_peers_python(shelf), "-m", f"benchmarks.peers.{engine.peer}")
        call_log = stack.enter_context(tempfile.NamedTemporaryFile()).name
        settings = json.dumps(
            {**asdict(destination), "store": store, "purpose": purpose, "call_log": call_log}
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        # The submitter comes first, since it makes the tables.
        submitter = stack.enter_context(running(*runner, "submit", settings, **pipes))
        peer = Peer(submitter, Path(call_log))
        if engine.has_worker:
            # Celery warns at length if it is run as root, as it is in many containers.
            stack.enter_context(running(*runner, "work", settings, stderr=subprocess.DEVNULL))
        yield peer


def _peers_python(shelf: Path) -> Path:
    folder = shelf / "peers"
    python, installed = folder / "bin" / "python", folder / PINS.name
    if not installed.exists() or installed.read_text() != PINS.read_text():
        print(f"Installing the peers in {folder}", flush=True)
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", PINS], check=True)
        shutil.copy(PINS, installed)
    return python


def _store(kind: str) -> AbstractContextManager[str]:
    return _redis() if kind == REDIS else stores.empty(kind)


@contextmanager
def _redis() -> Iterator[str]:
    """With an fsync before each answer, as the other stores have."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        flags = ("--bind", "127.0.0.1", "--port", str(port), "--dir", folder, "--save", "")
        durable = ("--appendonly", "yes", "--appendfsync", "always")
        with running("redis-server", *flags, *durable, stdout=subprocess.DEVNULL):
            until(lambda: create_connection(("127.0.0.1", port)), "Redis").close()
            yield f"redis://127.0.0.1:{port}/0"
