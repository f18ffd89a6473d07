"""The end of a test, at each moment of a worker's call."""

import asyncio
import gc
import socket
from contextlib import closing, suppress

from app.cli.throwaway.sandbox import Sandbox
from app.cli.throwaway.server import _LocalLoop
from app.definitions.load import from_text
from app.engine.commands.start import Intent, start_runs
from app.policy.access import Actor
from app.policy.model.enums import Role
from app.storage.store import Store
from tests.support.databases import blank_file

DEFINITIONS = """
adapters: {book: {http: {url: "{{ env('URL') }}/bookings"}, reference: "{{ key }}"}}
workflows: {book: {steps: {only: {adapter: book}}}}
"""


def test_no_connection_to_a_fake_outlives_the_test(tmp_path):
    Store(blank := blank_file(tmp_path / "blank.db")).close()
    definitions, closed = from_text(DEFINITIONS), []

    async def end_after(turns, fake):
        sandbox = Sandbox(blank, definitions, tmp_path)
        sandbox.start({"URL": "http://{}:{}".format(*fake.getsockname())})
        start_runs(sandbox.engine, Actor("shop", Role.ADMIN), [Intent("r", "book", {})])
        for _ in range(turns):
            await asyncio.sleep(0)
        await sandbox.close()

    gc.disable()  # It would close a leaked socket.
    try:
        for turns in range(12):
            with (
                socket.create_server(("127.0.0.1", 0)) as fake,
                asyncio.Runner(loop_factory=lambda: _LocalLoop([])) as runner,
            ):
                runner.run(end_after(turns, fake))
                fake.setblocking(False)
                with suppress(BlockingIOError), closing(fake.accept()[0]) as connection:
                    connection.settimeout(10)
                    with suppress(ConnectionResetError):
                        while connection.recv(4096):
                            pass
                    closed.append(turns)
    finally:
        gc.enable()
    assert closed
