"""The processes of a trial. Each ends, with its children, when its block is left."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 120.0


def until(holds: Callable[[], T | None], what: str, every: float = 0.05) -> T:
    give_up_at = time.monotonic() + PATIENCE
    while time.monotonic() < give_up_at:
        with suppress(ConnectionError):
            if found := holds():
                return found
        time.sleep(every)
    raise TimeoutError(f"Waited {PATIENCE:g} s for {what}.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def environment(**added: str) -> dict[str, str]:
    """Without the settings of any real Counterfoil that this shell may know."""
    kept = {name: text for name, text in os.environ.items() if not name.startswith("COUNTERFOIL")}
    return {**kept, **added}


@contextmanager
def running(*command: str | Path, **options: Any) -> Iterator["subprocess.Popen[Any]"]:
    with subprocess.Popen(command, cwd=ROOT, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@dataclass(frozen=True)
class Destination:
    port: int
    second_port: int | None = None  # Only in an outage, for the `unreachable` adapter.

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def read(self, path: str) -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as conn:
            conn.request("GET", path)
            return json.load(conn.getresponse())

    def committed(self) -> int:
        return int(self.read("/progress")["committed"])

    def time_of_commit(self, number: int) -> float:
        """By the destination's own clock, so that it does not depend on how often this asks."""
        time.sleep(0.03)  # Asking at once would compete with a lone order for the cores.
        until(lambda: self.committed() >= number, f"commit number {number}")
        return float(self.read("/progress")["last_at"])


@contextmanager
def destination() -> Iterator[Destination]:
    made = Destination(free_port())
    with running(sys.executable, "-m", "benchmarks.destination", str(made.port)):
        until(lambda: made.read("/progress"), "the destination")
        yield made
