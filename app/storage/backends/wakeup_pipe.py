"""Wakes the workers on this machine when work is due, through one named pipe per worker."""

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
        """Wake every worker. Errors are ignored, since the scheduler also polls for work."""
        with contextlib.suppress(OSError):
            for name in os.listdir(self.folder):  # noqa: PTH208
                if name.endswith(".pipe"):
                    _wake(self.folder / name)

    @contextlib.contextmanager
    def listening(self) -> Iterator[int]:
        """Yield a file descriptor that becomes readable at each notification."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        draft = self.folder / os.urandom(8).hex()
        os.mkfifo(draft, 0o600)
        # Open it for writing too, or it would read as closed between notifications.
        descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        pipe = draft.rename(draft.with_suffix(".pipe"))
        try:
            yield descriptor
        finally:
            pipe.unlink(missing_ok=True)
            os.close(descriptor)


def _wake(pipe: Path) -> None:
    try:
        descriptor = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # Its worker was killed.
            pipe.unlink(missing_ok=True)
        return
    with contextlib.suppress(OSError):  # A full pipe already holds a notification.
        os.write(descriptor, b"!")
    os.close(descriptor)
