"""Remembers who has which step open, in memory that the web processes of one server share.

It is a hint, so it takes no lock: a write that is lost is made again at the page's next poll.
"""

import mmap
import struct
from hashlib import blake2s

_REMEMBERED_FOR, _MOST_VIEWERS = 20.0, 256
_ENTRY = struct.Struct("32sd400s")  # The step's digest, the time and the viewer's name.
# It is shared only if this module is imported before the processes are forked.
_entries = mmap.mmap(-1, _MOST_VIEWERS * _ENTRY.size)


def arrive(step: str, viewer: str, now: float) -> list[str]:
    """Note that the viewer has the step open, and return who else has had it open lately."""
    digest, others = blake2s(step.encode()).digest(), set()
    entries = [*_ENTRY.iter_unpack(_entries[:])]
    place = min(range(_MOST_VIEWERS), key=lambda each: entries[each][1])
    for index, (of_step, at, padded) in enumerate(entries):
        if of_step == digest:
            if (name := padded.rstrip(b"\0").decode(errors="replace")) == viewer:
                place = index
            elif at > now - _REMEMBERED_FOR:
                others.add(name)
    _ENTRY.pack_into(_entries, place * _ENTRY.size, digest, now, viewer.encode())
    return sorted(others)
