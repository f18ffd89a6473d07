"""Keeps `serve`'s processes running. All of them stay in its process group."""

import contextlib
import ctypes
import logging
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import TypeVar

from app.cli.exits import reported

T = TypeVar("T")
STOPS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_RESTART_PAUSE = 1.0
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_FORK = multiprocessing.get_context("fork")
log = logging.getLogger("counterfoil")


def once(job: Callable[[], T]) -> T:
    """Run a job in a child process, so that this one stays small and holds no connection."""
    received, sent = _FORK.Pipe(duplex=False)
    process = _start("start-up", lambda: sent.send(job()))
    sent.close()
    process.join()
    if process.exitcode:
        raise SystemExit(1)
    with received:
        result: T = received.recv()
    return result


def supervise(jobs: Mapping[str, Callable[[], None]], patience: float) -> None:
    """Run the jobs, and restart any that ends, until a stop signal arrives.

    Each job is then asked to end, and is killed after `patience` seconds, if that is finite.
    """
    stop, ask_to_stop = os.pipe()
    for number in STOPS:
        signal.signal(number, lambda *_: os.write(ask_to_stop, b"!"))
    running = {name: _start(name, job) for name, job in jobs.items()}
    while stop not in wait([stop, *(process.sentinel for process in running.values())], 1):
        # A sentinel stays open while a grandchild lives, so also check each process directly.
        for name in [name for name, process in running.items() if not process.is_alive()]:
            if wait([stop], _RESTART_PAUSE):
                break
            log.error("The %s ended with code %s. Starting another.", name, running[name].exitcode)
            running[name] = _start(name, jobs[name])
    for process in running.values():
        process.terminate()
    give_up_at = time.monotonic() + patience
    for process in running.values():
        process.join(None if math.isinf(patience) else max(0.0, give_up_at - time.monotonic()))
        process.kill()


def _start(name: str, job: Callable[[], None]) -> BaseProcess:
    process = _FORK.Process(target=_run, args=(job, os.getpid()), name=name)
    # Block stop signals during the fork, or a child could lose one before it sets its handlers.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
    return process


def _run(job: Callable[[], None], parent: int) -> None:
    for number in STOPS:
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The supervisor turns it into an orderly stop.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    _return_large_buffers()
    with reported():
        job()


def _return_large_buffers() -> None:
    """Make glibc return large buffers to the system.

    Otherwise it keeps, for each thread, twice the largest body or reply that the thread held.
    """
    with contextlib.suppress(AttributeError):  # Other C libraries have no such setting.
        for setting, size in ((_MMAP_THRESHOLD, 2**19), (_TRIM_THRESHOLD, 2**21)):
            ctypes.CDLL(None).mallopt(setting, size)


def _exit_with_parent(parent: int) -> None:
    """Stop this process if the supervisor is killed, so that no orphaned worker goes on sending."""
    while os.getppid() == parent:
        time.sleep(1)
    with contextlib.suppress(OSError):
        os.kill(os.getpid(), signal.SIGTERM)
