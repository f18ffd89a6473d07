"""A process with one worker and its scheduler."""

import asyncio
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

from app.adapters.sending import Sender
from app.engine.engine import Engine
from app.engine.tickets import Hand
from app.engine.worker import Worker
from app.storage.store import StoreUnavailable
from scheduler.jobs import Jobs


async def work(engine: Engine, folder: Path, lease: float, grace: float, claims: bool) -> None:
    """Until SIGTERM or SIGINT. Without `claims`, only the scheduler's reviews run."""
    loop = asyncio.get_running_loop()
    sender = Sender(folder)
    hand = Hand(f"worker {socket.gethostname()}:{os.getpid()}", lease, os.environ)
    worker = Worker(engine, hand, sender, claims)
    jobs = Jobs(worker)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, worker.stop, grace)
    listening = asyncio.create_task(engine.store.backend.listen(worker.wake))
    await asyncio.sleep(0)  # So that it listens before the first look for work.
    jobs.start()
    try:
        await worker.run(jobs.expect_work)
    finally:
        jobs.stop()
        listening.cancel()
        await sender.close()
    with suppress(StoreUnavailable):
        await worker.in_store_thread(worker.meter.leave)
