"""A reply to a write proves something only if it was understood, and is the destination's own."""

import codecs
import gzip
import json
import random
import re
import threading
import zlib

import pytest

from tests.integration.evidence.sockets import certified, serving
from tests.support.calls import epoch
from tests.support.definitions import document, one_step, progress
from tests.support.destination import Destination, created, hang_up, reply
from tests.support.guards import CALLBACK, SECRET, signed

PAGE = b"<!DOCTYPE html><html><body>Down for maintenance</body></html>"
NOT_OK = {"reference": "{{ key }}", "rejected": "{{ reply.json.ok == false }}"}
DECLINED = {
    "reference": "{{ key }}",
    "rejected": "{{ 'Não aprovada' in reply.text or reply.text.startswith('ERR:') }}",
}
REFUSAL = b'{"ok": false}'


def written(bench, destination, answer, **contract):
    destination.on("POST /book", answer)
    bench.define(one_step(**contract)).start("w")
    bench.work()
    return bench.step("r/book")


def outcome(*arguments, **contract):
    step = written(*arguments, **contract)
    return step["ending"] or step["state"]


def said(step):
    return step["evidence"]["observations"][-1]["text"]


def text(content, charset=None, **headers):
    label = f"text/plain; charset={charset}" if charset else "text/plain"
    return reply(200, content, Content_Type=label, **headers)


UNREADABLE = {
    "page": reply(200, PAGE, Content_Type="text/html"),
    "empty": reply(200),
    "warning first": reply(200, b"Warning: deprecated\n" + REFUSAL),
    "cut": reply(200, REFUSAL[:-2]),
    "unknown coding": reply(200, b"\x0b\x06\x80" + REFUSAL + b"\x03", Content_Encoding="br"),
    "unlabelled gzip": reply(200, gzip.compress(REFUSAL)),
}


@pytest.mark.parametrize("answer", UNREADABLE.values(), ids=UNREADABLE)
def test_body_that_a_test_cannot_read_leaves_the_write_unknown(bench, destination, answer):
    step = written(bench, destination, answer, **NOT_OK)
    assert (step["state"], step["error"]) == ("unknown", "reply_unreadable")
    assert re.search("rejected: the reply is (not JSON|cut short)", said(step))


@pytest.mark.parametrize(
    "contract",
    [
        {"rate_limit": {"when": "{{ reply.json.error == 'slow' }}"}},
        {"succeeded": "{{ reply.status == 200 }}", **NOT_OK},
        {"succeeded": "{{ reply.json.ok }}", "rejected": "{{ 'ok' not in reply.text }}"},
    ],
)
def test_any_test_that_cannot_read_the_body_outweighs_the_others(bench, destination, contract):
    contract = {"reference": "{{ key }}", **contract}
    assert outcome(bench, destination, reply(200, PAGE), **contract) == "unknown"


@pytest.mark.parametrize(
    "test", ["reply.json.code > 0", "reply.json.error > 0", "reply.json.code", "1 / 0 == 1"]
)
def test_test_that_fails_on_a_value_lets_no_success_through(bench, destination, test):
    answer = reply(200, {"id": "x-1", "code": "17", "error": None})
    assert outcome(bench, destination, answer, rejected=f"{{{{ {test} }}}}") == "unknown"


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (reply(200, {"other": 1}), "verified_success"),
        (reply(204), "verified_success"),
        (reply(429, PAGE), "rate_limited"),
        (lambda _: iter([reply(429, PAGE)[:-5]]), "rate_limited"),
    ],
    ids=["missing field", "204", "429", "cut 429"],
)
def test_missing_field_204_and_429_are_understood(bench, destination, answer, expected):
    limit = {"when": "{{ reply.json.error.code == 'slow' }}"}
    assert outcome(bench, destination, answer, rate_limit=limit, **NOT_OK) == expected


def test_body_that_no_test_needs_may_be_anything(bench, destination):
    answer = reply(200, b"\xff\xff", Content_Encoding="br")
    assert outcome(bench, destination, answer, reference="{{ key }}") == "verified_success"


DECODABLE = {
    "latin-1": text("Não aprovada".encode("latin-1"), "ISO-8859-1"),
    "quoted label": text("€ Não aprovada".encode("cp1252"), '"Windows-1252"'),
    "utf-8 mark": text(codecs.BOM_UTF8 + b"ERR: no"),
    "mark outranks label": text("ERR: no".encode("utf-16"), "utf-8"),
    "utf-16 without a mark": text("ERR: no".encode("utf-16-be"), "utf-16"),
    "utf-16 unlabelled": text("ERR: no".encode("utf-16-le")),
    "utf-8 under a default label": text("Não aprovada".encode(), "iso-8859-1"),
    "x-gzip": text(gzip.compress(b"ERR: no"), Content_Encoding="x-gzip"),
    "stacked": text(gzip.compress(zlib.compress(b"ERR: no")), Content_Encoding="deflate, GZIP"),
}


@pytest.mark.parametrize("answer", DECODABLE.values(), ids=DECODABLE)
def test_text_is_decoded_as_the_reply_says(bench, destination, answer):
    assert outcome(bench, destination, answer, **DECLINED) == "rejected"


UNDECODABLE = {
    "latin-1 unlabelled": text("Não aprovada".encode("latin-1")),
    "latin-1 as utf-8": text("Não aprovada".encode("latin-1"), "utf-8"),
    "utf-8 as cyrillic": text("Não aprovada".encode(), "windows-1251"),
    "ascii as utf-16": text(b"ERR: no!", "utf-16"),
    "unknown charset": text("Não aprovada".encode("cp850"), "x-dos"),
    "no charset at all": text(b"4552523a", "hex"),
}


@pytest.mark.parametrize("answer", UNDECODABLE.values(), ids=UNDECODABLE)
def test_mislabelled_text_proves_nothing(bench, destination, answer):
    assert outcome(bench, destination, answer, **DECLINED) == "unknown"


@pytest.mark.parametrize(
    ("charset", "label"), [("latin-1", "iso-8859-1"), ("utf-8", "utf8mb4"), ("utf-8", "koi8-r")]
)
def test_json_is_read_in_its_charset_or_as_unicode(bench, destination, charset, label):
    step = written(bench, destination, text('{"id": "São-1"}'.encode(charset), label))
    assert step["references"] == ["São-1"]


def test_any_labelled_text_is_read_back_exactly(bench, destination):
    chance, expected = random.Random(1), {}
    alphabets = {"cp1252": "ãé€", "koi8-r": "жя", "shift_jis": "失敗", "utf-16": "ж€😀"}
    bench.define(one_step(reference="{{ reply.text }}"))
    for number in range(24):
        charset = chance.choice([*alphabets])
        expected[f"r{number}"] = words = "".join(chance.choices(alphabets[charset] + "ab", k=20))
        destination.on("POST /book", text(words.encode(charset), charset))
        bench.start("w", f"r{number}")
        bench.work()
    assert {run: bench.step(f"{run}/book")["references"][0] for run in expected} == expected


@pytest.mark.parametrize("tail", [b"", b"\xff"], ids=["decodable", "undecodable"])
def test_secret_in_a_utf_16_reply_is_redacted(bench, destination, tail):
    bench.environment["TOKEN"] = "quite-private-words"
    headers = {"Authorization": "{{ secret('TOKEN') }}"}
    answer = reply(401, "Not quite-private-words".encode("utf-16") + tail)
    shown = json.dumps(written(bench, destination, answer, http={"headers": headers}))
    assert "Not " in shown
    assert "quite-private" not in shown.replace("\\\\u0000", "")


@pytest.mark.parametrize(
    ("status", "contract"),
    [
        (504, {"rejected": "{{ reply.status >= 400 }}"}),
        (503, {"rejected": "{{ reply.status == 503 }}"}),
        (502, {"rejected": "{{ 'OK' not in reply.text }}"}),
        (502, {"rejected": "{{ not reply.json.get('id') }}"}),
        (502, {"rejected": "{{ reply.text | length > 2 }}"}),
        (504, {"rate_limit": {"when": "{{ reply.status >= 500 }}"}}),
        (504, {"rate_limit": {"when": "{{ 'retry-after' in reply.headers }}"}}),
        (502, {"retryable": "{{ reply.status in [502, 503] }}"}),
        (502, {"succeeded": "{{ 'ERR' not in reply.text }}", "reference": "{{ key }}"}),
    ],
)
def test_gateways_error_proves_nothing(bench, destination, status, contract):
    answer = reply(status, {"message": "Upstream timed out"}, Retry_After=5)
    step = written(bench, destination, answer, **contract)
    assert step["state"] == "unknown"
    assert "would also match a reply from a gateway" in said(step)


@pytest.mark.parametrize(
    ("answer", "contract", "expected"),
    [
        (reply(500, REFUSAL), NOT_OK, "rejected"),
        (reply(500, REFUSAL), {"retryable": NOT_OK["rejected"]}, "retryable"),
        (reply(503, PAGE), {"retryable": "{{ reply.status == 503 }}", **NOT_OK}, "retryable"),
        (reply(503), {"rate_limit": {"when": "{{ reply.status == 503 }}"}}, "rate_limited"),
    ],
    ids=["rejected", "retryable", "retryable 503", "rate limit 503"],
)
def test_5xx_shows_no_effect_by_its_own_words_or_as_a_named_503(
    bench, destination, answer, contract, expected
):
    assert outcome(bench, destination, answer, **contract) == expected


@pytest.mark.parametrize("is_tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize("server", ["reads on", "hangs up", "stalls", "refuses"])
def test_early_answer_is_a_success_only_once_the_whole_request_is_sent(bench, server, is_tls):
    # A kernel takes 1 MB at once, and only a larger request also waits in our own buffers.
    copies = 7 if server == "reads on" else 1
    size, sizes, is_over = copies * 1_000_000, [], threading.Event()

    def answer_first(connection, head, body):
        connection.sendall(reply(422) if server == "refuses" else created())
        if server in ("stalls", "refuses"):
            is_over.wait(30)
        elif server == "reads on":
            is_over.wait(0.2)  # A client that does not wait has cut its request off by now.
            taken = len(body)
            while taken < size and (more := connection.recv(65536)):
                taken += len(more)
            sizes.append(taken)

    http = {"json": None, "body": "{{ input.text }}" * copies, "ca_file": "ca.pem"}
    with serving(answer_first, certified(bench.folder) if is_tls else None) as url:
        bench.environment["URL"] = url
        bench.define(one_step(http=http, timeout="500ms" if server == "stalls" else "20s"))
        bench.start("w", input={"text": "a" * 1_000_000})
        bench.work()
        is_over.set()
    expected = {"reads on": ("resolved", [size]), "refuses": ("rejected", [])}
    assert (bench.step("r/book")["state"], sizes) == expected.get(server, ("unknown", []))


@pytest.mark.parametrize(
    "head",
    [
        b"X-Id: x\r\n\t 1\r\nContent-Length: 2",
        b"X-Id: x 1\r\nContent-Length: 2\r\ncontent-length: 2",
        b"X-Id: x 1\r\nX-Id: x 1\r\nContent-Length: 2, 2",
    ],
    ids=["folded", "two lengths", "listed lengths"],
)
def test_folded_headers_and_equal_lengths_are_read(bench, destination, head):
    answer = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Created\r\n" + head + b"\r\n\r\n{}"
    step = written(bench, destination, answer, reference="{{ reply.headers['x-id'] }}")
    assert step["references"] == ["x 1"]


def test_lengths_that_differ_prove_nothing(bench, destination):
    answer = b"HTTP/1.1 201 Created\r\nContent-Length: 0\r\nContent-Length: 2\r\n\r\n{}"
    assert outcome(bench, destination, answer, reference="{{ key }}") == "unknown"


def test_text_that_never_came_before_the_connection_closed_proves_nothing(bench, destination):
    answer = lambda _: iter([b"HTTP/1.0 200 OK\r\n\r\n"])  # noqa: E731
    assert outcome(bench, destination, answer, **DECLINED) == "unknown"


@pytest.mark.parametrize(
    ("host", "sent"),
    [("Bücher.example", "xn--bcher-kva.example"), ("faß.example:81", "xn--fa-hia.example:81")],
)
def test_international_host_name_is_sent_in_ascii(bench, host, sent):
    proxy = Destination()
    proxy.on("POST /book", created())
    bench.environment["URL"] = f"http://{host}"
    bench.define(one_step(http={"proxy": proxy.url})).start("w")
    bench.work()
    proxy.close()
    [got] = proxy.received
    assert (got.target, got.headers["Host"]) == (f"http://{sent}/book", sent)


@pytest.mark.parametrize("unit", [1, 1000, 1000.0, 10**6])
def test_until_is_read_in_seconds_or_a_finer_unit(bench, destination, unit):
    answer = reply(429, {"reset": int(bench.now() + 3600) * unit})
    step = written(bench, destination, answer, rate_limit={"until": "{{ reply.json.reset }}"})
    assert epoch(step["next_at"]) == bench.now() + 3600


@pytest.mark.parametrize(("body", "words"), [({}, "no field"), ({"reset": "6m0s"}, "6m0s")])
def test_until_that_fails_is_shown_on_the_step(bench, destination, body, words):
    answer = reply(429, body, Retry_After=90)
    step = written(bench, destination, answer, rate_limit={"until": "{{ reply.json.reset }}"})
    assert re.search(f"(?i)rate_limit.until: .*{words}", said(step))
    assert epoch(step["next_at"]) == bench.now() + 90


@pytest.mark.parametrize(
    ("answer", "query"),
    [
        (reply(200, PAGE), {"done": "{{ 'pending' not in reply.text }}", "rejected": None}),
        (reply(200, b"failed"), {"done": "{{ reply.status == 200 }}"}),
        (reply(200, {"status": "done", "code": "7"}), {"rejected": "{{ reply.json.code > 0 }}"}),
        (reply(502, {"status": "refused"}), {"succeeded": "{{ reply.status != 404 }}"}),
    ],
    ids=["page", "not json", "wrong type", "gateway"],
)
def test_poll_that_was_not_understood_decides_nothing(bench, destination, answer, query):
    destination.on("GET /book/x-1", answer)
    query = {name: value for name, value in progress(**query).items() if value is not None}
    written(bench, destination, created(), progress=query)
    bench.work(100)
    assert destination.got("GET /book/x-1")
    assert bench.step("r/book")["state"] == "accepted"


def test_callback_on_which_a_test_fails_is_refused(bench, destination, monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)
    callback = {**CALLBACK, "rejected": "{{ body.code > 0 }}"}
    key = written(bench, destination, hang_up, callback=callback)["key"]
    content, headers = signed({"type": "made", "key": key, "id": "x-1", "code": "7"})
    answer = bench.client.post("/api/v1/callbacks/book", data=content, headers=headers)
    assert (answer.status_code, bench.step("r/book")["state"]) == (422, "unknown")


@pytest.mark.parametrize(
    ("output", "references"), [(r"\357\273\277x-1", ["x-1"]), (r"S\343o-1", [])]
)
def test_output_of_a_command_is_decoded_or_not_believed(bench, output, references):
    job = {"command": {"run": ["printf", output]}, "reference": "{{ reply.text }}"}
    bench.define(document({"job": job}, {"job": {"adapter": "job"}})).start("w")
    bench.work()
    assert bench.step("r/job")["references"] == references
