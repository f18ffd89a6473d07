"""Credentials that no `secret()` names: typed into the file, or replaced since they were sent."""

import json
from pathlib import Path

import pytest

import app
from app.definitions.load import from_document, from_text
from app.definitions.privacy.literal_credentials import literal_credentials
from app.definitions.source import DefinitionsError, read
from app.engine.commands.controls import publish
from app.policy.privacy.redaction import excerpt
from tests.support.definitions import KEYED, document, lookup, one_step
from tests.support.destination import created, hang_up, reply

TYPED = "0pen5esame77"


def command(*run, **more):
    job = {"effect": "a job", "command": {"run": ["job", *run], **more}, "reference": "{{ key }}"}
    return document({"job": job}, {"job": {"adapter": "job"}})


@pytest.mark.parametrize(
    ("text", "field"),
    [
        (one_step(http={"headers": {"Authorization": f"Bearer {TYPED}"}}), "Authorization"),
        (one_step(http={"headers": {"X-Api-Key": TYPED}}), "X-Api-Key"),
        (one_step(http={"headers": {"X-Auth-Key": TYPED}}), "X-Auth-Key"),
        (one_step(http={"headers": {"X-Any": f"sk_live_{TYPED}"}}), "X-Any"),
        (
            one_step(http={"headers": {"Authorization": f"Basic {{{{ 'a:{TYPED}'|b64encode }}}}"}}),
            "Authorization",
        ),
        (one_step(http={"url": f"https://shop:{TYPED}@shop.invalid/book"}), "url"),
        (one_step(http={"url": f"{{{{ env('URL') }}}}/book?api_key={TYPED}&a=b"}), "url"),
        (one_step(http={"url": f"https://hooks.slack.com/services/T1/B1/{TYPED}"}), "url"),
        (one_step(http={"proxy": f"http://shop:{TYPED}@proxy.invalid"}), "proxy"),
        (one_step(http={"query": {"access_token": TYPED}}), "access_token"),
        (one_step(http={"json": {"login": {"password": TYPED}}}), "login.password"),
        (one_step(http={"json": None, "body": f"id=1&client_secret={TYPED}"}), "body"),
        (one_step(step={"input": {"api_key": TYPED, "amount": 1}}), "input.api_key"),
        (
            one_step(lookup=lookup(http={"url": f"https://a.invalid/{{{{ key }}}}?token={TYPED}"})),
            "url",
        ),
        (command(environment={"PGPASSWORD": TYPED}), "PGPASSWORD"),
        (command(f"--password={TYPED}"), "run.1"),
        (command("--api-key", TYPED), "run.2"),
        (command("-H", f"Authorization: Bearer {TYPED}"), "run.2"),
    ],
    ids=lambda given: given[-20:].strip() if "\n" not in given else "",
)
def test_credential_in_the_file_is_refused_with_its_mend_and_not_repeated(text, field):
    with pytest.raises(DefinitionsError) as refusal:
        from_text(text)
    [problem] = refusal.value.problems
    assert problem.field.endswith(field)
    assert TYPED in text.splitlines()[problem.line - 1]
    assert "secret('NAME')" in problem.message
    assert TYPED not in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        one_step(http={"headers": {"Authorization": "Bearer {{ env('SHOP') }}"}}),
        one_step(http={"json": {"token": "{{ input.card }}", "page_token": "", "secret": False}}),
        one_step(http={"json": {"token": "ETH", "text": "Your password: unchanged."}}),
        one_step(http={"url": "{{ env('URL') }}/oauth/token?token={{ secret('T') }}"}),
        one_step(http={"proxy": "http://shop:{{ secret('P') }}@proxy.invalid"}),
        one_step(workflow={"input": {"properties": {"password": {"description": "a new one"}}}}),
        command("--password", "--verbose", "--token-file=/run/token"),
    ],
    ids=lambda _: "",
)
def test_what_only_sounds_like_one_is_accepted(text):
    assert from_text(text).adapters


def test_no_file_that_we_ship_holds_one():
    files = [*Path(app.__file__).parent.rglob("*.yaml")]
    assert len(files) > 8
    assert not [found for file in files for found in literal_credentials(read(file).content)]


@pytest.mark.both_databases
def test_store_that_already_holds_one_still_works(bench, destination):
    headers = {"Authorization": f"Bearer {TYPED}", "Idempotency-Key": "{{ key }}"}
    destination.on("POST /book", hang_up, created())
    publish(bench.engine, from_document(json.loads(one_step(**KEYED, http={"headers": headers}))))
    bench.start("w")
    bench.work()
    bench.define(one_step(**KEYED)).work(60)
    assert bench.step("r/book")["ending"] == "idempotent_retry"
    assert destination.received[1].headers["Authorization"] == f"Bearer {TYPED}"
    assert TYPED not in bench.api("GET", "/runs/r/steps/book").text


def test_replaced_secret_is_still_redacted(bench, destination):
    old, file = "an old phrase, like no other", bench.folder / "secret"
    bench.environment["SHOP_FILE"] = str(file)
    echo = {"id": "x", "seen": f"was {old}"}
    destination.on("POST /book", created(), reply(500, echo), reply(201, echo))
    bench.define(
        one_step(http={"headers": {"A": "{{ secret('SHOP') }}"}}, result="{{ reply.json }}")
    )
    for run, secret in (("first", old), ("failed", "new"), ("done", "new")):
        file.write_text(secret)
        bench.start("w", run)
        bench.work()
    assert bench.step("done/book")["result"]["seen"] == "was [redacted]"
    assert "was [redacted]" in bench.api("GET", "/runs/failed/steps/book").text
    assert old.encode() not in bench.stored()


@pytest.mark.parametrize(
    ("echoed", "current"),
    [
        (f"sk_live_{TYPED}", "other"),
        (f"xoxb-1-{TYPED}", "other"),
        (f"shop_{TYPED}", "shop_a1b2c3d4e5f6"),
        ("9f" * 16, "0a" * 16),
    ],
)
def test_secret_from_before_a_restart_is_known_by_its_shape(echoed, current):
    said = excerpt(f"{echoed} was revoked; see req_0123456789abcdef", [current])
    assert said == "[redacted] was revoked; see req_0123456789abcdef"
