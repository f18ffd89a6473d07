"""Callers that stall delay nobody else, and are timed out."""

import json
import select
import socket
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import psutil
import pytest

from app.web.server_settings import usual_processes
from tests.support.definitions import one_step
from tests.support.stack import COMMAND, until

POST = "POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer TOKEN\r\n"
GET = POST.replace("POST /api/v1/runs", "GET /api/v1/export") + "\r\n"
HALF_A_BODY = POST + 'Content-Length: 9000\r\n\r\n{"workflow"'
STALLS = {
    "nothing": "",
    "headers": POST,
    "body": HALF_A_BODY,
    "chunks": POST + "Transfer-Encoding: chunked\r\n\r\n50\r\n{",
    "refused body": HALF_A_BODY.replace("TOKEN", "wrong"),
    "never closes": "GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n",
}


@pytest.fixture
def call(stack):
    """Return a function that connects, sends some text, and leaves the connection open."""
    with ExitStack() as opened:

        def call(text):
            caller = opened.enter_context(socket.socket())
            caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            caller.settimeout(45)
            caller.connect(("127.0.0.1", stack.port))
            caller.sendall(text.replace("TOKEN", stack.token("admin")).encode())
            return caller

        yield call


def serve(stack, *flags):
    stack.define(one_step()).serve("--no-worker", *flags)


def fill(stack, prefix="r"):
    """Store more than the buffers of a connection hold."""
    for number in range(8):
        stack.start("w", f"{prefix}-{number}", {"text": "x" * 200_000})


def rest_of(caller):
    with caller.makefile("rb") as answer:
        return answer.read()


def test_others_are_answered_while_callers_stall(stack, call):
    serve(stack, "--web-threads", "1", "--web-timeout", "1h")
    fill(stack)
    stalled = {name: [call(text) for _ in range(40)] for name, text in STALLS.items()}
    for reader in [call(GET) for _ in range(40)]:
        assert reader.recv(12) == b"HTTP/1.1 200"
    assert stack.request("GET", "/healthz").status == 200
    fill(stack, "later")
    slow = stalled["body"][0]
    slow.sendall(b": 1}".ljust(9000 - len('{"workflow"')))
    assert slow.recv(12) == b"HTTP/1.1 422"


def test_stalled_callers_are_timed_out(stack, call):
    serve(stack, "--web-timeout", "1s")
    fill(stack)
    reader = call(GET)
    stalled = {name: call(text) for name, text in STALLS.items()}
    assert {name: rest_of(caller)[9:12] for name, caller in stalled.items()} == {
        "nothing": b"",
        "headers": b"",
        "body": b"408",
        "chunks": b"408",
        "refused body": b"401",
        "never closes": b"200",
    }
    assert b'"type":"end"' not in rest_of(reader)
    assert b'"type":"end"' in rest_of(call(GET.replace("HTTP/1.1", "HTTP/1.0")))
    assert "Traceback" not in stack.log()


@pytest.mark.parametrize(("stall", "callers"), [("nothing", 150), ("headers", 270)])
def test_stalled_callers_do_not_use_up_the_open_files(stack, call, stall, callers):
    limited = ("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", COMMAND)
    flags = ("--port", "0", "--no-worker", "--web-timeout", "2s")
    stack.define(one_step()).server = stack.spawn("serve", *flags, command=limited)
    stack.await_server()
    stalled = [call(STALLS[stall]) for _ in range(callers)]
    assert stack.request("GET", "/healthz").status == 200
    assert {rest_of(caller) for caller in stalled} == {b""}
    assert "Too many open files" not in stack.log()


def test_caller_that_trickles_is_timed_out(stack, call):
    serve(stack, "--web-timeout", "1s")
    caller = call(HALF_A_BODY)

    def is_answered():
        with suppress(OSError):
            caller.sendall(b" ")
        return select.select([caller], [], [], 0)[0]

    until(is_answered)
    assert caller.recv(12) == b"HTTP/1.1 408"


def test_caller_is_dropped_that_trickles_a_refused_body_or_reads_no_head(stack, call):
    serve(stack, "--web-timeout", "1s")
    head = "HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    callers = {call(STALLS["refused body"]), call(head * 1500)}

    def are_dropped():
        for caller in [*callers]:
            try:
                caller.sendall(b" ")
            except ConnectionError:
                callers.remove(caller)
        return not callers

    until(are_dropped)
    assert "Traceback" not in stack.log()


def test_body_that_is_cut_short_starts_nothing(stack, call):
    serve(stack)
    caller = call(HALF_A_BODY + ': "w", "id": "r"}')
    caller.shutdown(socket.SHUT_WR)
    assert caller.recv(12) == b"HTTP/1.1 400"
    assert stack.get("/runs")["items"] == []


def test_several_web_processes_know_the_same_viewers(stack):
    serve(stack, "--web-processes", "2")
    # The others are the supervisor, the scheduler and gunicorn's master.
    until(lambda: len(stack.processes_of(stack.server)) == 3 + 2)
    [step] = stack.get("/steps?limit=1")["items"] or stack.start("w")["steps"]
    path, seen = f"/runs/{step['run']}/steps/{step['name']}/viewers", []
    web = [
        each for child in psutil.Process(stack.server.pid).children() for each in child.children()
    ]
    for stopped, who in zip(web, ("one:operator", "two:operator"), strict=True):
        stack.token(who)
        stopped.suspend()
        seen.append(stack.api("PUT", path, who=who).json["others"])
        stopped.resume()
    assert seen == [[], ["one"]]


@pytest.mark.parametrize(
    ("cores", "limit", "processes"),
    [
        (1, None, 1),
        (3, None, 1),
        (4, None, 2),
        (64, None, 4),
        (64, 100, 4),
        (64, 40, 2),
        (64, 3, 1),
    ],
)
def test_web_processes_follow_the_cores_and_the_connections(monkeypatch, cores, limit, processes):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(cores), raising=False)
    assert usual_processes(limit) == processes


def test_replies_with_no_body_leave_a_kept_connection_in_step(stack):
    serve(stack)
    with closing(HTTPConnection("127.0.0.1", stack.port, timeout=60)) as conn:
        headers, statuses = {"Authorization": f"Bearer {stack.token('admin')}"}, []
        for method in ("HEAD", "GET", "GET"):
            conn.request(method, "/api/v1/workflows", headers=headers)
            reply = conn.getresponse()
            statuses.append((reply.status, bool(reply.read()), reply.will_close))
            if method == "GET":
                headers["If-None-Match"] = reply.headers["ETag"]
    assert statuses == [(200, False, False), (200, True, False), (304, False, False)]


def test_url_that_is_too_long_is_refused_with_a_problem_document(stack, call):
    serve(stack)
    answer = call(GET.replace("export", "runs?query=" + "x" * 5000)).makefile().read()
    head, _, body = answer.partition("\n\n")
    assert head.startswith("HTTP/1.1 414 ")
    assert "application/problem+json" in head
    assert json.loads(body)["code"] == "url_too_long"
