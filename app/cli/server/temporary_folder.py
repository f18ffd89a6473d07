"""The temporary folder of `demo` and `scenarios`, which is removed when they end."""

import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.cli.server.supervisor import STOPS


@contextmanager
def folder(command: str) -> Iterator[Path]:
    # Until the supervisor sets its own handlers, a stop signal must still run the cleanup below.
    for number in STOPS:
        signal.signal(number, lambda *_: sys.exit(0))
    # Not a TemporaryDirectory, whose finalizer every forked process would inherit.
    made = Path(tempfile.mkdtemp(prefix=f"counterfoil-{command}-"))
    try:
        yield made
    finally:
        for number in STOPS:  # A second Ctrl-C must not leave half of the folder behind.
            signal.signal(number, signal.SIG_IGN)
        shutil.rmtree(made, ignore_errors=True)
