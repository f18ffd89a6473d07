"""Run one worker and its scheduler in this process."""

import asyncio
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

from app.adapters.sender import Sender
from app.engine.core.engine import Engine
from app.engine.worker.leases import WorkerIdentity
from app.engine.worker.loop import Worker
from app.storage.store import StoreUnavailable
from scheduler.jobs import Jobs


async def work(engine: Engine, folder: Path, lease: float, grace: float, claims: bool) -> None:
    """Work until SIGTERM or SIGINT. Without `claims`, only the scheduler's jobs run.

    Calls in flight then have `grace` seconds, which may be infinite. A second SIGINT cuts them off.
    """
    loop = asyncio.get_running_loop()
    sender = Sender(folder)
    worker_identity = WorkerIdentity(
        f"worker {socket.gethostname()}:{os.getpid()}", lease, os.environ
    )
    worker = Worker(engine, worker_identity, sender, claims)
    jobs = Jobs(worker)

    def interrupt() -> None:
        worker.stop(grace)
        loop.add_signal_handler(signal.SIGINT, worker.stop, 0.0)

    loop.add_signal_handler(signal.SIGTERM, worker.stop, grace)
    loop.add_signal_handler(signal.SIGINT, interrupt)
    listening = asyncio.create_task(engine.store.backend.listen(worker.work_arrived))
    await asyncio.sleep(0)  # Let the listener start before the first look for work.
    jobs.start()
    try:
        await worker.run(jobs.expect_work)
    finally:
        jobs.stop()
        listening.cancel()
        await sender.close()
    with suppress(StoreUnavailable):
        await worker.in_store_thread(worker.metrics.leave)
