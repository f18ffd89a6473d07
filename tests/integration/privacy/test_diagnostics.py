"""Rule 14: diagnostics are safe. And a fault of our own harms only the step that met it."""

import base64
import json
from urllib.parse import quote

import pytest

from app.adapters import registry
from app.adapters.replies import perform
from app.engine.worker import leases
from app.policy.privacy import redaction
from tests.support.definitions import one_step
from tests.support.destination import created, reply

pytestmark = pytest.mark.both_databases

SECRET = 'sk_live/9f8e "7d6c"+5b4a'
BASIC = base64.b64encode(f"{SECRET}:".encode()).decode()
EVERYWHERE = {
    "url": "{{ env('URL') }}/book",
    "query": {"auth": "{{ secret('TOKEN') }}"},
    "headers": {"Authorization": "Basic {{ (secret('TOKEN') ~ ':') | b64encode }}"},
    "json": {"auth": "{{ secret('TOKEN') }}", "input": "{{ input }}"},
}


@pytest.mark.parametrize("status", [201, 422, 500])
def test_secret_reaches_the_destination_and_nothing_else(bench, destination, status):
    def echo(request):
        said = f"{request.target} {request.headers['Authorization']} {request.json['auth']}"
        return reply(status, {"id": "x-1", "error": said})

    destination.on("POST /book", echo)
    bench.environment["TOKEN"] = SECRET
    bench.define(one_step(http=EVERYWHERE, result="{{ reply.json }}")).start("w")
    bench.work()
    [sent] = destination.received
    assert (sent.json["auth"], sent.query["auth"]) == (SECRET, [SECRET])
    assert sent.headers["Authorization"] == f"Basic {BASIC}"

    shown = json.dumps([bench.step("r/book"), bench.run()]).encode()
    stored = bench.stored()
    for kept in (shown, stored):
        assert b"[redacted]" in kept
        assert b"[secret TOKEN]" in kept
        assert not any(part.encode() in kept for part in ("9f8e", "5b4a", BASIC))


@pytest.mark.parametrize(
    ("name", "http"),
    [
        ("SHOP", {"headers": {"Authorization": "Bearer {{ env('SHOP') }}"}}),
        ("SHOP", {"query": {"api_key": "{{ env('SHOP') }}"}}),
        ("SHOP_TOKEN", {"json": {"auth": ["{{ env('SHOP_TOKEN') }}"]}}),
    ],
)
def test_credential_read_with_env_is_kept_as_a_secret(bench, destination, name, http):
    bench.environment[name] = "abc123"
    bench.define(one_step(http=http)).start("w")
    bench.work()
    [sent] = destination.received
    assert "abc123" in f"{sent.target} {sent.headers} {sent.body}"
    assert b"abc123" not in bench.stored()


def test_input_that_imitates_a_secret_or_a_template_stays_text(bench, destination):
    destination.on("POST /book", created())
    bench.environment["TOKEN"] = SECRET
    given = {"a": "[secret TOKEN]", "b": "{{ secret('TOKEN') }}", "c": "{{ 7*7 }}"}
    bench.define(one_step(http=EVERYWHERE)).start("w", input=given)
    bench.work()
    assert destination.received[0].json["input"] == given


def test_url_may_be_a_secret_as_a_whole(bench, destination):
    destination.on("POST /hooks/T0/abc123", reply(500, b"no hook at /hooks/T0/abc123"))
    bench.environment["HOOK"] = f"{destination.url}/hooks/T0/abc123"
    bench.define(one_step(http={"url": "{{ secret('HOOK') }}"})).start("w")
    bench.work()
    assert len(destination.received) == 1
    assert "abc123" not in json.dumps(bench.step("r/book"))


def test_short_secret_does_not_corrupt_a_reference_that_happens_to_hold_it(bench, destination):
    destination.on("POST /book", created("x-142"))
    bench.environment["TOKEN"] = "42"
    bench.define(one_step(http=EVERYWHERE)).start("w")
    bench.work()
    assert bench.step("r/book")["references"] == ["x-142"]


def test_only_the_mapped_part_of_a_successful_reply_is_kept(bench, destination):
    destination.on("POST /book", reply(201, {"id": "x-1", "status": "ok", "card": "4242424242"}))
    bench.define(one_step(result={"status": "{{ reply.json.status }}"})).start("w")
    bench.work()
    step = bench.step("r/book")
    assert step["result"] == {"status": "ok"}
    assert "4242424242" not in json.dumps(step)


@pytest.mark.parametrize(
    "length", range(redaction.EXCERPT_LENGTH - 30, redaction.EXCERPT_LENGTH, 7)
)
def test_cut_of_an_excerpt_leaves_no_part_of_a_secret(length):
    for spelling in (SECRET, quote(SECRET, safe=""), json.dumps(SECRET)[1:-1]):
        assert "sk_l" not in redaction.excerpt("." * length + spelling + "." * 900, [SECRET])


@pytest.mark.parametrize(
    "text",
    ['{"access_token": "abc 123"}', "password=abc123&a=b", "Authorization: Bearer abc123"],
)
def test_credentials_that_a_destination_reveals_are_left_out_of_the_excerpt(text):
    assert "123" not in redaction.excerpt(text, [])


def test_reply_with_text_that_no_database_holds_is_stored_with_visible_escapes(bench, destination):
    destination.on("POST /book", reply(201, b'{"id": "x\\u0000\\ud800", "a\\ud800": "\\u001b[2J"}'))
    bench.define(one_step(result="{{ reply.json }}")).start("w")
    bench.work()
    step = bench.step("r/book")
    assert step["references"] == ["x\\u0000\\ud800"]
    assert step["result"]["a\\ud800"] == "\x1b[2J"


def poisoned(original, holds_poison):
    def replacement(*arguments, **options):
        if holds_poison(*arguments, **options):
            raise ZeroDivisionError("the message may quote anything")
        return original(*arguments, **options)

    return replacement


@pytest.mark.parametrize(
    ("module", "function", "holds_poison", "state"),
    [
        (registry, "prepare", lambda _, __, scope: scope["input"].get("poison"), "retryable"),
        (
            perform,
            "read_write",
            lambda reading: reading.call.scope["input"].get("poison"),
            "unknown",
        ),
        (leases, "add_report", lambda journal, *_: journal.run.id == "r2", "running"),
    ],
)
def test_case_20_our_own_error_harms_only_its_step(
    bench, destination, monkeypatch, module, function, holds_poison, state
):
    monkeypatch.setattr(module, function, poisoned(getattr(module, function), holds_poison))
    destination.on("POST /book", lambda request: created(request.headers["Idempotency-Key"]))
    bench.define(one_step())
    for number in range(5):
        bench.start("w", f"r{number}", {"poison": number == 2})
    bench.work()
    assert bench.get("/steps?ending=verified_success")["total"] == 4
    step = bench.step("r2/book")
    assert (step["state"], step["error"]) == (state, "execution_failed")
    [trace] = step["faults"] or [step["attempts"][0]["trace"]]
    assert "ZeroDivisionError" in trace
    assert "Traceback" not in step["claim"]
    monkeypatch.undo()
    bench.work(3600)
    assert len(destination.received) == 5
