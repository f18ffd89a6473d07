"""Each stated limit, on real processes whose memory and processor time are capped."""

import http.client
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from tests.support.calls import Answer
from tests.support.definitions import adapter
from tests.support.stack import COMMAND, Stack

MIB = 2**20
# Far above what is needed, and far below what any of these inputs would take if it were built.
CAPS = {psutil.RLIMIT_DATA: 600 * MIB, psutil.RLIMIT_CPU: 90}
SCHEMAS = {
    "any": {},
    "pattern": {"pattern": "^(a|aa)+$"},
    "names": {"patternProperties": {"^(a|aa)+$": {}}, "additionalProperties": False},
    "unique": {"uniqueItems": True},
    "endless": {"$ref": "#"},
}


def cap(process):
    for kind, most in CAPS.items():
        psutil.Process(process.pid).rlimit(kind, (most, most))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    workflows = {
        name: {"input": schema, "steps": {"s": {"adapter": "a"}}}
        for name, schema in SCHEMAS.items()
    }
    workflows["long"] = {"steps": {f"s{n}": {"adapter": "a"} for n in range(200)}}
    with closing(Stack(tmp_path_factory.mktemp("limits"))) as stack:
        stack.define(json.dumps({"adapters": {"a": adapter("a")}, "workflows": workflows}))
        stack.serve("--no-worker")
        for process in stack.processes_of(stack.server):
            cap(process)
        stack.start("any")
        stack.capped = stack.processes_of(stack.server)
        yield stack


@pytest.fixture(autouse=True)
def within_memory(request):
    yield
    if "server" in request.fixturenames:
        server = request.getfixturevalue("server")
        peak = max(map(server.peak_megabytes, server.capped))
        assert peak < 200
        assert "Traceback" not in server.log()


def many(item, size=16 * MIB - 200):
    return b"[%s0]" % ((item + b",") * (size // (len(item) + 1)))


def run(given, name=b"x", workflow=b"any"):
    return b'{"id": "%s", "workflow": "%s", "input": %s}' % (name, workflow, given)


def batch(*runs):
    return b'{"runs": [%s]}' % b",".join(runs)


REVISE = b'{"operation_id": "o", "revision": 1, "input": {"a": %s}}'
JUNK = {
    "lists": ("/runs", lambda: run(many(b"[]")), "input", "1 MiB"),
    "numbers": ("/runs", lambda: run(many(b"1e999")), "input", "1 MiB"),
    "wide text": ("/runs", lambda: run('"😀%s"'.encode() % (b"a" * 15 * MIB)), "input", "1 MiB"),
    "just over": ("/runs", lambda: run(b'"%s"' % (b"a" * MIB)), "input", "1 MiB"),
    "deep": ("/runs", lambda: run(b"[" * 65 + b"]" * 65), "input", "64 levels"),
    "deepest": ("/runs", lambda: run(b"[" * 15 * MIB), "body", "64 levels"),
    "no object": ("/runs", lambda: many(b"{}"), "body", "object"),
    "no field": ("/runs", lambda: b'{"junk": %s}' % many(b"{}"), "body", "junk"),
    "id": ("/runs", lambda: run(b"1", b"a" * 101), "id", "1 to 100"),
    "workflow": ("/runs", lambda: run(b"1", workflow=b"a" * 5 * MIB), "workflow", "100"),
    "runs": ("/run-batches", lambda: b'{"runs": %s}' % many(b"{}"), "runs", "1,000"),
    "in a batch": (
        "/run-batches",
        lambda: batch(run(b"1"), run(many(b"{}"), b"y")),
        "runs.1.input",
        "1 MiB",
    ),
    "revision": ("/runs/r/steps/s/actions/revise", lambda: REVISE % many(b"{}"), "input", "1 MiB"),
    "note": ("/runs/r/steps/s/notes", lambda: b'{"text": "%s"}' % (b"a" * MIB), "text", "10,000"),
    "pattern": ("/runs", lambda: run(b'"%s!"' % (b"a" * 99), workflow=b"pattern"), "input", "1 s"),
    "names": ("/runs", lambda: run(b'{"%s!": 1}' % (b"a" * 99), workflow=b"names"), "input", "1 s"),
    "endless": ("/runs", lambda: run(b"1", workflow=b"endless"), "input", "$ref"),
}


@pytest.mark.parametrize("name", JUNK)
def test_body_past_a_limit_is_refused_by_name(server, name):
    path, body, field, limit = JUNK[name]
    answer = server.api("POST", path, body())
    assert answer.status == 422
    [(named, [said])] = answer.json["errors"].items()
    assert named.startswith(field)
    assert limit in said
    assert len(answer.text) < 2000


def in_chunks(server, path, content, **headers):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as conn:
        chunks = (content[at : at + 65536] for at in range(0, len(content), 65536))
        conn.request("POST", path, chunks, headers)
        reply = conn.getresponse()
        return Answer(reply.status, None, reply.headers, reply.read().decode())


def test_chunked_body_is_not_cut_to_fit(server):
    token = {"Authorization": f"Bearer {server.token('admin')}"}
    fits = run(b"1", b"chunked").ljust(16 * MIB)
    refused = in_chunks(server, "/api/v1/runs", fits + b"!", **token)
    assert (refused.status, "16 MiB" in refused.text) == (413, True)
    assert in_chunks(server, "/api/v1/runs", fits, **token).status == 201


@pytest.mark.parametrize(
    ("path", "most", "limit"),
    [
        ("/api/v1/callbacks/a", MIB, "1 MiB"),
        ("/sign-in", MIB // 4, "256 KiB"),
    ],
)
def test_a_stranger_may_send_little(server, path, most, limit):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    announced = server.request("POST", path, headers={**form, "Content-Length": most + 1})
    for answer in (announced, in_chunks(server, path, b"a&" * (most // 2 + 1), **form)):
        assert (answer.status, limit in answer.text) == (413, True)


def test_large_batch_is_read_one_input_at_a_time(server):
    given = many(b"{}", MIB - 10)
    runs = [run(given, b"dense-%d" % number) for number in range(4)]
    spaced = run(b'{"n": 9007199254740993,%s "a": 0.12345678901234567890}' % (b" " * 7 * MIB))
    assert server.api("POST", "/run-batches", batch(*runs, spaced)).json["count"] == 5
    assert '{"n":9007199254740993,"a":0.12345678901234567890}' in server.api("GET", "/runs/x").text
    assert server.api("POST", "/run-batches", batch(runs[3])).json["items"][0]["created"] is False


def test_large_bodies_at_once(server):
    body = run(many(b"[]"))
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda _: server.api("POST", "/runs", body), range(8))
    assert [answer.status for answer in answers] == [422] * 8


def test_unique_items_are_not_compared_in_pairs(server):
    items = [{"n": number} for number in range(50_000)]
    server.start("unique", "unique", [*items, 1, True])
    twice = {"id": "twice", "workflow": "unique", "input": [*items, {"n": 7.0}]}
    assert "same item twice" in server.api("POST", "/runs", twice).json["detail"]


def test_batch_of_long_runs(server):
    assert len(server.start_many("long", 400)) == 400
    assert server.count("workflow=long") == 80_000
    assert len(server.run("long-0")["steps"]) == len(server.run("long-399")["steps"]) == 200


BOMB = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
FILES = {
    "aliases": (BOMB, "200,000 values"),
    "long aliases": (f"a: &a {'x' * 500_000}\nb: [{'*a,' * 5000}]", "expands to more than"),
    "nesting": ("a: " + "[" * 500_000, "64 levels"),
    "size": ("#" * (MIB + 1), "1 MiB"),
}


@pytest.mark.parametrize("name", FILES)
def test_definitions_past_a_limit_are_refused_by_name(tmp_path, name):
    text, limit = FILES[name]
    (tmp_path / "counterfoil.yaml").write_text(text)
    with subprocess.Popen([COMMAND, "check"], cwd=tmp_path, stderr=subprocess.PIPE) as check:
        cap(check)
        said = check.stderr.read().decode()
    assert (check.returncode, limit in said, len(said) < 500) == (1, True, True), said[:500]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_body_means_the_same_when_it_is_read_in_parts(server, encoding):
    given = '{"n": 9007199254740993, "a": [19.90, 1e999, null, "é\\u0000\\"😀"]}'.encode()
    body = run(given, encoding.encode()).decode()
    assert server.api("POST", "/runs", body.encode()).status == 201
    assert server.api("POST", "/runs", body.ljust(6 * MIB + 1).encode(encoding)).status == 200
