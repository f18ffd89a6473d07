"""Bulk actions touch only what was previewed, as it was previewed, and at most once."""

import threading
from collections import Counter
from contextlib import closing
from importlib.resources import files

import pytest
from werkzeug.serving import WSGIRequestHandler, make_server

from app.demo.app import create_app
from app.engine.commands import bulk
from app.engine.core.journal import Journal
from app.storage.runtime import bulks
from app.storage.store import StoreUnavailable
from tests.support.calls import epoch
from tests.support.definitions import KEYED, adapter, document, lookup, one_step
from tests.support.destination import created, reply
from tests.support.keys import key_of
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases

RETRY = ("bulk", "retry", "--dead")


@pytest.fixture
def cli(bench):
    with closing(Terminal(bench)) as terminal:
        yield terminal


def stuck(bench, destination, *runs, **contract):
    destination.on("POST /book", reply(503))
    bench.define(one_step(retry={"attempts": 1}, **(contract or KEYED)))
    for run in runs:
        bench.start("w", run)
    bench.work(5)


def fix(destination):
    destination.received.clear()
    destination.on("POST /book", lambda sent: created(sent.headers["Idempotency-Key"]))


def sent(destination):
    return sorted(each.headers["Idempotency-Key"] for each in destination.got("POST /book"))


def preview(bench, action="retry", query="dead=true", who="admin", **more):
    return bench.api("POST", f"/bulk-actions?{query}", {"id": "b", "action": action, **more}, who)


def advance(bench, who="admin"):
    return bench.api("POST", "/bulk-actions/b/advance", who=who)


def test_case_15_changed_step_is_stale_and_a_newcomer_is_untouched(bench, destination):
    stuck(bench, destination, "a", "b", "c")
    shown = preview(bench, reason="The outage is over.").json
    assert (shown["included"], shown["pending"], shown["confirmed_at"]) == (3, 3, None)
    bench.start("w", "newcomer")
    bench.act("retry", "b/book", who="other:operator")
    bench.work(5)
    assert bench.step("b/book")["retryable"]
    fix(destination)

    done = advance(bench).json
    assert (done["accepted"], done["stale"], done["pending"]) == (2, 1, 0)
    [stale] = bench.get("/bulk-actions/b/steps?outcome=stale_revision")["items"]
    assert stale["run"] == "b"
    assert "other" in bench.get(f"/operations/{stale['operation_id']}")["message"]
    bench.work(5)
    assert sent(destination) == [key_of("a/book"), key_of("c/book")]
    assert bench.get("/bulk-actions/b")["since"] == {"moving": 0, "resolved": 2, "dead": 0}
    assert any("The outage is over." in entry["text"] for entry in bench.step("a/book")["timeline"])


def test_key_that_expires_after_the_preview_is_not_sent(bench, destination):
    stuck(bench, destination, "a")
    preview(bench)
    fix(destination)
    bench.time += 24 * 3600
    assert [each["outcome"] for each in advance(bench).json["refusals"]] == ["action_unavailable"]
    bench.work(5)
    assert sent(destination) == []


def test_crash_before_progress_is_stored_repeats_no_operation(bench, destination, monkeypatch):
    stuck(bench, destination, "a", "b")
    preview(bench)

    def crash(*_):
        raise StoreUnavailable("Gone.")

    with monkeypatch.context() as patched:
        patched.setattr(bulks, "mark", crash)
        assert advance(bench).status == 503
    bench.work(5)  # They fail again, so that a second retry would be available.
    assert (advance(bench).json["accepted"], advance(bench).json["accepted"]) == (2, 2)
    bench.work(5)
    assert Counter(sent(destination)) == {key_of("a/book"): 2, key_of("b/book"): 2}


def test_one_run_that_raises_holds_up_no_other(bench, destination, monkeypatch):
    stuck(bench, destination, "a", "b")
    preview(bench)
    submit = bulk.submit
    monkeypatch.setattr(bulk, "submit", lambda e, a, c: 1 / 0 if c.run == "a" else submit(e, a, c))
    done = advance(bench).json
    assert (done["accepted"], done["refusals"][0]["outcome"]) == (1, "execution_failed")


def test_run_that_policy_cannot_read_is_still_listed_and_is_left_out(
    bench, destination, monkeypatch
):
    stuck(bench, destination, "a", "b")
    case = Journal.context
    monkeypatch.setattr(
        Journal, "context", lambda j, name: 1 / 0 if j.run.id == "a" else case(j, name)
    )
    expected = ["execution_failed", "key_live"]
    assert [row["retry_reason"] for row in bench.get("/steps")["items"]] == expected
    assert [group["reason"] for group in preview(bench).json["groups"]] == expected[::-1]


def test_rate_window_delays_a_safe_retry_and_keeps_it_out_of_a_bulk(bench, destination):
    stuck(bench, destination, "a")
    destination.on("POST /book", reply(429, Retry_After=600))
    bench.start("w", "limited")
    bench.work(1)
    [row] = bench.get("/steps?dead=true&retryable=true")["items"]
    assert (row["retryable"], epoch(row["retry_at"])) == (True, pytest.approx(bench.time + 599))
    assert [(g["included"], g["reason"]) for g in preview(bench).json["groups"]] == [
        (False, "waiting")
    ]


@pytest.mark.parametrize("action", ["risk_duplicate", "attach_receipt", "waive", "withdraw"])
def test_risks_and_receipts_are_never_bulk(bench, action):
    answer = preview(bench, action)
    assert (answer.status, "check, retry, stop" in answer.json["detail"]) == (422, True)


def test_preview_belongs_to_its_author_and_its_request(bench, destination):
    stuck(bench, destination, "a")
    assert preview(bench, who="initiator").status == 403
    assert preview(bench, query="workflow=").status == 422
    first = preview(bench, query="dead_since=2h").json
    bench.start("w", "later")
    bench.work(5)
    assert preview(bench, query="dead_since=2h").json == first
    assert preview(bench, "stop").json["code"] == "id_in_use"
    assert advance(bench, "other:admin").status == 403
    bench.time += 2 * 24 * 3600
    preview(bench, id="next")
    assert advance(bench).status == 404


def test_preview_says_what_lies_beyond_its_limit(bench, destination, monkeypatch):
    monkeypatch.setattr(bulk, "MOST_STEPS", 2)
    stuck(bench, destination, "a", "b", "c")
    shown = preview(bench).json
    assert (shown["matched"], shown["included"], shown["beyond_limit"]) == (3, 2, 1)
    assert "oldest of 3" in shown["headline"]


def test_check_looks_up_and_writes_nothing(bench, destination, cli):
    stuck(bench, destination, "a", "b", lookup=lookup(attempts=0))
    fix(destination)
    destination.on("GET /book", lambda got: reply(200, {"data": [{"id": got.query["key"][0]}]}))
    assert cli.json(*RETRY, "-y")["groups"][0]["reason"] == "no_key"
    cli.before = lambda method, path: bench.work() if method == "GET" else None
    done = cli.json("bulk", "check", "--dead", "-y", "--wait", "--wait-interval", "10ms")
    assert (done["since"]["resolved"], sent(destination)) == (2, [])


def test_stop_takes_each_run_once(bench, cli):
    steps = {"one": {"adapter": "book"}, "two": {"adapter": "book"}}
    bench.define(document({"book": adapter("book")}, steps))
    for run in ("a", "b"):
        bench.start("w", run)
    done = cli.json("bulk", "stop", "--all", "-y")
    assert [(g["reason"], g["count"]) for g in done["groups"]] == [
        ("work_remains", 2),
        ("same_run", 2),
    ]
    assert (done["accepted"], bench.get("/steps?ending=skipped")["total"]) == (2, 4)


def test_command_asks_first_and_resumes_after_a_lost_answer(bench, destination, cli, monkeypatch):
    monkeypatch.setattr(bulk, "AT_ONCE", 2)
    stuck(bench, destination, *"abcde")
    fix(destination)
    assert "--dead, --all or --resume" in cli("bulk", "retry", "-y").stderr
    assert "5 of 5 steps can be retried safely." in cli(*RETRY, "--dry-run", "-y").stdout
    assert cli.json(*RETRY, code=5)["error"]["code"] == "confirmation_required"
    assert bench.get("/summary")["total_dead_letters"] == 5

    cli.after = lambda method, path: "502 Bad Gateway" if path.endswith("advance") else None
    cut_off = cli(*RETRY, "-y")
    assert cut_off.exit_code == 6
    cli.after = lambda method, path: None
    bench.act("stop", "e/book")
    resumed = cli(*cut_off.stdout.split("To go on: counterfoil ")[1].split(), "-y")
    assert (resumed.exit_code, "Changed after the preview.\n  e/book" in resumed.stdout) == (
        3,
        True,
    )
    bench.work(5)
    assert sent(destination) == [key_of(f"{run}/book") for run in "abcd"]


def test_one_command_recovers_from_the_demos_outage(bench, cli, monkeypatch):
    shop = create_app(bench.folder / "destinations.db")
    # A lookup's answer is as old as its Date header says, so that must be by the bench's clock.
    date = WSGIRequestHandler.date_time_string
    monkeypatch.setattr(WSGIRequestHandler, "date_time_string", lambda own: date(own, bench.time))
    server, switch = make_server("127.0.0.1", 0, shop, threaded=True), shop.test_client()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    bench.environment["DESTINATIONS_URL"] = f"http://127.0.0.1:{server.server_port}"
    text = files("app.demo").joinpath("shop.yaml").read_text()
    bench.define(text.replace("    effect:", "    breaker: false\n    effect:"))
    order = {"item": "tent", "cents": 100, "card": "test-card", "address": "1 Mill Lane, 10115"}

    def held():
        orders = switch.get("/ledger.json").json["orders"]
        return Counter((name, each["kind"]) for name in orders for each in orders[name])

    try:
        for name in ("courier", "payments", "warehouse"):
            switch.put(f"/outages/{name}")
            for n in range(8):
                bench.start("order", f"batch-{name}-{n}", order)
            bench.work(120)
        assert {kind for _, kind in held()} == {"hold", "charge", "booking"}
        assert any(
            order.startswith("batch-payments") and kind == "charge" for order, kind in held()
        )
        for name in ("courier", "payments", "warehouse"):
            switch.delete(f"/outages/{name}")
        done = cli.json(*RETRY, "-y")
        bench.work(1)
    finally:
        server.shutdown()
        server.server_close()

    groups = {each["reason"]: each["included"] for each in done["groups"]}
    assert groups == {"key_live": True, "no_effect": True, "no_key": False}
    left = bench.get("/steps?dead=true")["items"]
    assert [(row["run"], row["attempt_count"]) for row in left] == [
        (f"batch-courier-{n}", 1) for n in range(8)
    ]
    assert (done["accepted"], max(held().values())) == (16, 1)
    assert sum(kind == "charge" for _, kind in held()) == 24
