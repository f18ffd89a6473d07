"""The traps that only Python has. `typescript/` has those of JavaScript."""

import asyncio
import uuid
from datetime import timedelta

import pytest
from counterfoil_client import Counterfoil, OutcomeUnknown, WaitUntil

from tests.protocol.node import TOGETHER

pytestmark = TOGETHER


@pytest.fixture
def guard(server):
    counterfoil, run = Counterfoil(server.url, server.token("operator")), f"py-{uuid.uuid4()}"
    yield lambda: counterfoil.guard("charge", run)
    counterfoil.close()


def test_task_group_cannot_hide_a_request_that_it_cancelled(guard, caplog):
    async def refused(call):
        call.not_sent("Connection refused.")

    async def block(call):
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.Event().wait())  # Stands for a request with no reply yet.
            group.create_task(refused(call))

    with pytest.raises(OutcomeUnknown):
        asyncio.run(guard().run_async(block))
    assert "outside any task group" in caplog.text


def test_async_block_given_to_run_is_refused_before_it_can_leave_a_doubt(guard):
    async def block(call):
        call.succeeded("ch-1")

    with pytest.raises(TypeError, match="run_async"):
        guard().run(block)
    assert asyncio.run(guard().run_async(block)).is_new


def test_reference_may_be_a_uuid(guard):
    made = uuid.uuid4()
    assert guard().run(lambda call: call.succeeded(made)).reference == str(made)


def test_rate_limit_may_be_a_timedelta(guard):
    with pytest.raises(WaitUntil) as raised:
        guard().run(lambda call: call.rate_limited(timedelta(hours=2)))
    assert raised.value.seconds > 7000  # The adapter's own backoff is an hour.
