"""Tells the workers on this machine that something is due, through a named pipe each."""

import contextlib
import errno
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class WakeupPipe:
    folder: Path

    def notify(self) -> None:
        """Never fails: a worker that misses it finds the work at the scheduler's next look."""
        with contextlib.suppress(OSError):
            for name in os.listdir(self.folder):  # noqa: PTH208
                if name.endswith(".pipe"):
                    _ring(self.folder / name)

    @contextlib.contextmanager
    def listening(self) -> Iterator[int]:
        """A file descriptor that becomes readable at each ring."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        draft = self.folder / os.urandom(8).hex()
        os.mkfifo(draft, 0o600)
        # Open for writing too, or it would read as closed between rings.
        descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        pipe = draft.rename(draft.with_suffix(".pipe"))
        try:
            yield descriptor
        finally:
            pipe.unlink(missing_ok=True)
            os.close(descriptor)


def _ring(pipe: Path) -> None:
    try:
        descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # Its worker was killed.
            pipe.unlink(missing_ok=True)
        return
    with contextlib.suppress(OSError):  # A full pipe has been rung already.
        os.write(descriptor, b"!")
    os.close(descriptor)
