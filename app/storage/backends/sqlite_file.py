"""Identifies a SQLite store's file by metadata that a copy of its bytes does not carry.

Nothing here opens the file. Closing it again would drop all of SQLite's locks in this process.
"""

import ctypes
import os
import struct
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from app.policy.rules.copies import UNKNOWN_PART
from app.storage.backends.base import Location

_COUNTER = "user.counterfoil.counter"
# From statx(2), whose structure is the same on every processor.
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x800, 256, 80


def location_of(file: Path, conn: Connection) -> Location:
    """Identify the file by its inode number and its birth time.

    Inode numbers are reused, so they are not enough. The path and the device number are left out,
    since both can change when a container restarts on the same volume.
    """
    outside = 0
    with suppress(AttributeError, OSError, ValueError):
        outside = int(os.getxattr(file, _COUNTER))
    status = file.stat()
    born = getattr(status, "st_birthtime", None) or _birth_time_on_linux(file)
    return Location(("file", str(status.st_ino), str(born)), counter_in(conn) < outside)


def counter_in(conn: Connection) -> int:
    """Return the counter inside the store, which keeps rising while the store is served."""
    return int(conn.exec_driver_sql("PRAGMA user_version").scalar_one())


def keep_counter(file: Path, committed: int) -> None:
    """Copy the counter to an extended attribute, which survives when `cp` overwrites the file."""
    with suppress(AttributeError, OSError):  # Not every system has extended attributes.
        os.setxattr(file, _COUNTER, str(committed).encode())


def _birth_time_on_linux(file: Path) -> str:
    """Call statx directly, because `os.stat` has no birth time on Linux."""
    statx = getattr(ctypes.CDLL(None), "statx", None)
    answer = ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_AT_FDCWD, os.fsencode(file), 0, _STATX_BTIME, answer):
        return UNKNOWN_PART
    if not struct.unpack_from("I", answer)[0] & _STATX_BTIME:
        return UNKNOWN_PART
    return "{}.{:09}".format(*struct.unpack_from("qI", answer, _BTIME_OFFSET))
