"""What a destination reports unasked is evidence like any other, once its signature holds."""

from datetime import UTC, datetime, timedelta

import pytest

from app.adapters.call import key_uuid
from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from app.web.app import create_app
from tests.support.definitions import KEYED, one_step, order, progress
from tests.support.destination import created, hang_up, reply
from tests.support.guards import CALLBACK, SECRET, Delivery, guarded, signed
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases
STEP, KEY = "r/book", key_of("r/book")
OTHER_SECRET = "whsec_c29tZWJvZHkgZWxzZSdzIHNlY3JldA=="


@pytest.fixture(autouse=True)
def _secret_of_the_server(monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)


def post(bench, content, headers, adapter="book"):
    """As a destination does: to the whole application, with no token."""
    client = create_app(bench.engine).test_client()
    return client.post(f"/api/v1/callbacks/{adapter}", data=content, headers=headers)


def tell(bench, kind="made", reference="x-1", key=KEY, message=None, adapter="book", **more):
    content, headers = signed({"type": kind, "key": key, "id": reference, **more}, message)
    answer = bench.client.post(f"/api/v1/callbacks/{adapter}", data=content, headers=headers)
    return answer.json.get("status") if answer.status_code == 200 else answer.status_code


def begin(bench, destination, *answers, **contract):
    destination.on("POST /book", *answers)
    bench.define(one_step(callback=CALLBACK, **contract)).start("w", input={"amount": 1})
    return bench


def test_callback_settles_a_doubt_once(bench, destination):
    begin(bench, destination, hang_up).work()
    assert "callback" in bench.step(STEP)["outlook"]
    body = {"type": "made", "key": KEY, "id": "x-1", "seat": "4A"}
    assert post(bench, *signed(body, "msg-a")).json == {"status": "recorded"}
    step = bench.step(STEP)
    assert (step["ending"], step["result"]) == ("verified_success", {"seat": "4A"})
    [cause] = [each for each in step["timeline"] if each["id"] == step["justified_by"]]
    assert (cause["role"], cause["source"]) == ("observation", "callback book")
    assert "msg-a" in cause["text"]
    assert (tell(bench, message="msg-a"), bench.step(STEP)) == ("repeated", step)


@pytest.mark.parametrize("answer", [created(), hang_up, None], ids=["reply", "lost", "crash"])
def test_callback_may_come_before_the_reply(bench, destination, answer):
    reports = begin(bench, destination, answer).send(bench.claim())
    tell(bench)
    assert bench.step(STEP)["ending"] == "verified_success"
    bench.record(reports if answer else [])
    bench.work(3600)
    step = bench.step(STEP)
    assert (step["ending"], step["references"]) == ("verified_success", ["x-1"])
    assert "Outcome unknown" not in str(step["timeline"])


def test_callback_reveals_a_duplicate_and_reopens_the_run(bench, destination):
    begin(bench, destination, created()).work()
    revision = bench.step(STEP)["revision"]
    tell(bench)
    assert (bench.run()["state"], bench.step(STEP)["revision"]) == ("closed", revision)
    tell(bench, reference="x-2")
    assert (bench.run()["state"], bench.step(STEP)["state"]) == ("open", "duplicated")


def test_callback_contradicts_a_receipt_of_absence_and_stops_the_retry(bench, destination):
    begin(bench, destination, hang_up).work(20)
    bench.act("attach_receipt", STEP, **bench.receipt(STEP, "absent"))
    bench.act("retry", STEP)
    tell(bench)
    bench.work(60)
    assert (bench.step(STEP)["references"], len(destination.received)) == (["x-1"], 1)


@pytest.mark.parametrize(("kind", "state"), [("made", "resolved"), ("refused", "rejected")])
@pytest.mark.parametrize("is_first", [False, True])
def test_callback_finishes_queued_work(bench, destination, kind, state, is_first):
    reports = begin(bench, destination, created(), progress=progress()).send(bench.claim())
    bench.record([] if is_first else reports)
    tell(bench, kind, why="No seats.")
    bench.record(reports if is_first else [])
    bench.work(120)
    assert (bench.step(STEP)["state"], len(destination.received)) == (state, 1)


@pytest.mark.parametrize("crashes", [False, True])
def test_rejection_ends_the_doubt_of_a_sole_write(bench, destination, crashes):
    reports = begin(bench, destination, hang_up, **KEYED).send(bench.claim())
    bench.record([] if crashes else reports)
    tell(bench, "refused", None, why="No seats.")
    bench.work(3600)
    step = bench.step(STEP)
    assert (step["state"], len(destination.received)) == ("rejected", 1)
    assert "No seats." in step["claim"]
    assert step["evidence"]["intent"]["key_ends_at"]


def test_rejection_that_may_be_of_another_attempt_settles_nothing(bench, destination):
    begin(bench, destination, reply(422, {"error": "No."}), hang_up).work()
    bench.act("retry", STEP)
    bench.work()
    assert (tell(bench, "refused"), bench.step(STEP)["state"]) == ("recorded", "unknown")


def test_rejection_takes_away_no_proven_effect(bench, destination):
    begin(bench, destination, created()).work()
    tell(bench, "refused")
    step = bench.step(STEP)
    assert step["ending"] == "verified_success"
    assert "settles nothing" in step["timeline"][-1]["text"]


def test_effect_under_an_earlier_key_answers_no_doubt_under_the_current_one(bench, destination):
    begin(bench, destination, reply(422, {"error": "No."}), hang_up).work()
    bench.act("revise", STEP, input={"amount": 2})
    bench.work()
    tell(bench)
    assert (bench.step(STEP)["state"], bench.step(STEP)["references"]) == ("unknown", ["x-1"])


def test_callback_settles_a_guarded_call_whose_job_died(bench):
    Delivery(bench.define(guarded(callback=CALLBACK)))
    bench.wait(60)
    tell(bench)
    assert Delivery(bench).answer["references"] == ["x-1"]


def test_callback_speaks_only_for_keys_of_its_own_adapter(bench, destination):
    destination.on("POST /hold", hang_up)
    bench.define(order(pay={"callback": CALLBACK})).start("w")
    bench.work()
    before = bench.run()
    keys = (
        key_of("r/hold"),
        key_of("r/pay"),
        key_of("r/pay", 2),
        key_of("other/pay"),
        "r",
        "",
        7,
        None,
        "r\x00/pay-v1",
    )
    assert {tell(bench, key=key, adapter="pay") for key in keys} == {"ignored"}
    assert (tell(bench, key=key_of("r/hold"), adapter="hold"), bench.run()) == (404, before)


def test_what_is_not_signed_in_time_or_cannot_be_read_changes_nothing(bench, destination):
    begin(bench, destination, hang_up).work()
    before, body = bench.step(STEP), {"type": "made", "key": KEY, "id": "x-1"}
    content, headers = signed(body)
    cases = [
        (403, content, {}),
        (403, content, {"Authorization": f"Bearer {bench.token('admin')}"}),
        (403, content + b" ", headers),
        (403, content, {**headers, "webhook-id": "another"}),
        (403, content, {**headers, "webhook-timestamp": "soon"}),
        (403, content, {**headers, "webhook-signature": "v1,é"}),
        (403, *signed(body, secret=OTHER_SECRET)),
        *[(403, *signed(body, at=datetime.now(UTC) + timedelta(minutes=by))) for by in (-6, 6)],
        (413, *signed({**body, "padding": "x" * 2**20})),
        (422, *signed(b"<html>")),
        (422, *signed({**body, "id": None})),
        (200, *signed({**body, "type": "viewed"})),
        (200, *signed([])),
    ]
    client = create_app(bench.engine).test_client()
    answers = [client.post("/api/v1/callbacks/book", data=c, headers=h) for _, c, h in cases]
    assert [answer.status_code for answer in answers] == [status for status, *_ in cases]
    assert bench.step(STEP) == before


@pytest.mark.parametrize("value", ["", "whsec_", "whsec_a"])
def test_without_a_usable_secret_the_sender_is_asked_to_try_later(
    bench, destination, monkeypatch, caplog, value
):
    begin(bench, destination, hang_up).work()
    monkeypatch.setenv("HOOK", value)
    assert (tell(bench), bench.step(STEP)["state"]) == (503, "unknown")
    assert "HOOK" in caplog.text


def test_secret_can_be_replaced_without_holding_up_a_doubt(bench, destination, monkeypatch):
    both = {**CALLBACK, "secret": ["{{ secret('NEXT') }}", "{{ secret('HOOK') }}"]}
    destination.on("POST /book", hang_up, created())
    bench.define(one_step(callback=both, **KEYED)).start("w")
    bench.work()
    monkeypatch.setenv("NEXT", OTHER_SECRET)
    bench.environment.update(NEXT=OTHER_SECRET)
    bench.work(5)
    assert tell(bench, seat=SECRET) == "recorded"
    step = bench.step(STEP)
    assert (step["ending"], step["result"]) == ("idempotent_retry", {"seat": "[redacted]"})


@pytest.mark.parametrize("secret", [SECRET, "{{ env('HOOK') }}", []])
def test_secret_cannot_be_written_into_the_file(secret):
    with pytest.raises(DefinitionsError, match="secret"):
        from_text(one_step(callback={**CALLBACK, "secret": secret}))


BY_UUID = {"http": {"headers": {"Idempotency-Key": "{{ key_uuid }}"}}}


@pytest.mark.parametrize("form", [str, str.upper, lambda uuid: uuid.replace("-", "")])
def test_key_uuid_finds_its_step_even_if_the_callback_was_added_later(bench, destination, form):
    destination.on("POST /book", hang_up)
    bench.define(one_step(**BY_UUID)).start("w")
    bench.work()
    bench.define(one_step(callback=CALLBACK, **BY_UUID))
    assert tell(bench, key=key_uuid(key_of("other/book"))) == "ignored"
    sent = destination.received[0].headers["Idempotency-Key"]
    assert tell(bench, key=form(sent), message="one") == "recorded"
    assert (tell(bench, message="one"), bench.step(STEP)["references"]) == ("repeated", ["x-1"])


def test_key_uuid_finds_a_guarded_call(bench):
    job = Delivery(bench.define(guarded(callback=CALLBACK)))
    assert tell(bench, key=job.answer["call"]["key_uuid"]) == "recorded"


def test_key_uuid_finds_a_write_that_a_restore_lost(bench, keeper):
    bench.define(one_step(callback=CALLBACK, **BY_UUID)).start("w")
    keeper.back_up()
    keeper.restore()
    bench.work()
    assert (tell(bench, key=key_uuid(KEY)), bench.step(STEP)["references"]) == ("recorded", ["x-1"])


def test_without_a_key_field_the_reference_finds_the_step(bench, destination):
    keyless = {name: value for name, value in CALLBACK.items() if name != "key"}
    destination.on("POST /book", created())
    bench.define(one_step(callback=keyless, progress=progress())).start("w")
    bench.work()
    assert (tell(bench, reference="x-2"), bench.step(STEP)["state"]) == ("ignored", "accepted")
    assert (tell(bench, key=None), bench.step(STEP)["state"]) == ("recorded", "resolved")
