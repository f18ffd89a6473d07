"""A failed attempt's request is freed at once. An outage would pile them up for the collector."""

import gc
import socket
import sys
import uuid
from contextlib import closing

import pytest

from tests.support import mail
from tests.support.definitions import document, lookup, one_step
from tests.support.destination import after, created, hang_up, reply


def left_to_the_collector(bench):
    """How many copies of a run's input only a cycle holds, after its first attempts."""
    words = uuid.uuid4().hex
    bench.start("w", input={"words": words, "to": [mail.BUYER]})
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        bench.work(20)
        gc.collect()
        held = gc.get_referents(*gc.garbage)
        return sum(words in str(each) for each in held if isinstance(each, str | bytes))
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


@pytest.mark.parametrize(
    "answer",
    [hang_up, after(1, created()), b"not HTTP\r\n\r\n", created()[:-3], reply(201), reply(500)],
    ids=["hang-up", "timeout", "not HTTP", "cut short", "no reference", "error"],
)
def test_http(bench, destination, answer):
    destination.on("POST /book", answer)
    destination.on("GET /book", hang_up)
    bench.define(one_step(timeout="300ms", lookup=lookup()))
    assert left_to_the_collector(bench) == 0
    assert bench.step("r/book")["state"] == "unknown"


def test_refused_connection(bench):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        bench.environment["URL"] = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        bench.define(one_step())
        assert left_to_the_collector(bench) == 0
    assert bench.step("r/book")["error"] == "connection_failed"


@pytest.mark.parametrize("answer", [mail.HANG_UP, mail.STALL, "451 Later"])
def test_mail(bench, answer):
    with closing(mail.MailServer()) as server:
        server.on("DATA", answer)
        contract = {"timeout": "300ms", "retry": {"attempts": 1}}
        mail.define(bench, server.port, contract, text="{{ input.words }}")
        assert left_to_the_collector(bench) == 0
    assert bench.step("r/mail")["state"] == "retryable"


@pytest.mark.parametrize(
    "run", [["sleep", "9"], ["no-such-program"], [sys.executable, "-c", "0/0"]]
)
def test_command(bench, run):
    command = {"run": run, "json": "{{ input }}"}
    job = {"command": command, "reference": "{{ reply.json.id }}", "timeout": "300ms"}
    bench.define(document({"job": job | {"retry": {"attempts": 1}}}, {"job": {"adapter": "job"}}))
    assert left_to_the_collector(bench) == 0
    assert bench.step("r/job")["error"]
