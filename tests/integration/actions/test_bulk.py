"""Bulk actions touch only what was previewed, as it was previewed, and at most once."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib.resources import files

import pytest
from sqlalchemy import update
from werkzeug.serving import WSGIRequestHandler, make_server

from app.demo.app import create_app
from app.engine.commands import bulk, bulk_preview
from app.engine.core.journal import Journal
from app.engine.maintenance import restore
from app.policy.access import Actor
from app.policy.model.enums import ActionName, Role
from app.storage import migrate, tables
from app.storage.accounts import accounts
from app.storage.runtime import bulks
from app.storage.store import StoreUnavailable, backend_for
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


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """Lets one call finish a small bulk action, however busy the machine is."""
    monkeypatch.setattr(bulk, "SECONDS_A_CALL", 60)


@pytest.fixture
def slow(monkeypatch):
    """Makes each call, and each turn of a scheduler, submit one step."""
    monkeypatch.setattr(bulk, "AT_ONCE", 1)
    monkeypatch.setattr(bulk, "SECONDS_A_CALL", 0)


def stuck(bench, destination, *runs, **contract):
    destination.on("POST /book", reply(503))
    bench.define(one_step(retry={"attempts": 1}, breaker=False, **(contract or KEYED)))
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


def schedule(bench):
    """Do what a scheduler does until it is idle, and return the bulk action."""
    while bulk.run_bulks(bench.engine) is not None:
        pass
    return bench.get("/bulk-actions/b")


def listed(bench, query=""):
    return [each["run"] for each in bench.get(f"/bulk-actions/b/steps?{query}")["items"]]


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
    assert schedule(bench)["accepted"] == 2
    bench.work(5)  # They fail again, so that a second retry would be available.
    assert advance(bench).json["accepted"] == 2
    bench.work(5)
    assert Counter(sent(destination)) == {key_of("a/book"): 2, key_of("b/book"): 2}


@pytest.mark.parametrize("where", ["add", "rows"])
def test_one_run_that_raises_holds_up_no_other(bench, destination, monkeypatch, where):
    stuck(bench, destination, *"abcde")
    preview(bench)
    fix(destination)
    real = getattr(Journal, where)
    with monkeypatch.context() as patched:
        patched.setattr(
            Journal, where, lambda j, *a, **k: 1 / 0 if j.run.id == "c" else real(j, *a, **k)
        )
        advance(bench)
        assert schedule(bench)["accepted"] == 4
    assert listed(bench, "outcome=execution_failed") == ["c"]
    bench.work(5)
    assert sent(destination) == [key_of(f"{run}/book") for run in "abde"]
    bench.check_projections()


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
    assert (answer.status, "check, retry, " in answer.json["detail"]) == (422, True)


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


def test_preview_that_is_cut_off_is_finished_by_the_same_request(bench, destination, monkeypatch):
    monkeypatch.setattr(bulk_preview, "STORED_AT_ONCE", 3)
    steps = {"one": {"adapter": "book"}, "two": {"adapter": "book"}}
    bench.define(document({"book": adapter("book")}, steps))
    for run in "abcd":
        bench.start("w", run)
    real = bulks.add_members

    def crash_later(conn, bulk_id, members):
        if members[0].place > 1:
            raise StoreUnavailable("Gone.")
        real(conn, bulk_id, members)

    with monkeypatch.context() as patched:
        patched.setattr(bulks, "add_members", crash_later)
        assert preview(bench, "stop", "").status == 503
    assert advance(bench).status == 404
    bench.start("w", "later")
    shown = preview(bench, "stop", "").json
    assert (shown["matched"], shown["included"], shown["left_out"]) == (8, 4, 4)
    assert listed(bench) == listed(bench, "outcome=left_out") == [*"abcd"]
    bench.time += 2 * 24 * 3600
    assert preview(bench, "stop", "run=later").json["matched"] == 2
    assert listed(bench) == ["later"]


def test_schedulers_finish_it_with_no_caller_and_apply_each_step_once(bench, destination, slow):
    stuck(bench, destination, *"abcdefgh")
    preview(bench)
    assert bulk.run_bulks(bench.engine) is None
    assert bench.get("/bulk-actions")["items"] == []
    assert advance(bench).json["pending"] == 7
    [row] = bench.get("/bulk-actions?state=running", "viewer")["items"]
    assert (row["id"], row["accepted"]) == ("b", 1)
    with ThreadPoolExecutor(3) as pool:
        views = [*pool.map(schedule, [bench] * 3)]
    assert {(view["state"], view["accepted"]) for view in views} == {("finished", 8)}
    assert bench.count("min_manual_retries=1&max_manual_retries=1") == 8


def test_any_operator_cancels_the_rest_and_both_are_audited(bench, destination, slow, cli):
    stuck(bench, destination, *"abc")
    preview(bench)
    advance(bench)
    assert "1 of 3 accepted, 2 still to submit." in cli("bulks", "list").stdout
    for _ in range(2):
        said = cli("bulks", "cancel", "b", who="other:operator").stdout
        assert "1 of 3 accepted, 2 not applied. It was cancelled by other." in said
    done = advance(bench).json
    assert (done["state"], done["pending"], done["accepted"]) == ("cancelled", 0, 1)
    assert (listed(bench, "outcome=cancelled"), listed(bench, "outcome=pending")) == ([*"bc"], [])
    assert "c/book" in cli("bulks", "steps", "b", "--outcome", "cancelled").stdout
    assert "3 of 3 steps" in cli("bulks", "show", "b").stdout
    entries = bench.get("/audit?name=b")["items"]
    assert [(each["actor"], each["text"]) for each in entries] == [
        ("other", "The bulk retry b was cancelled. Steps not submitted: 2."),
        ("admin", "The bulk retry b was confirmed. Steps: 3."),
    ]


@pytest.mark.parametrize("loss", ["disabled", "revoked", "expired", "demoted"])
def test_rest_is_refused_once_the_author_loses_the_role(bench, destination, slow, loss):
    stuck(bench, destination, *"abc")
    with bench.engine.store.write() as conn:
        accounts.set_role(conn, "ann", Role.OPERATOR, bench.time, "admin")
    preview(bench, who="ann:operator")
    if loss == "demoted":  # In the console, the role is the account's own.
        bulk.confirm(bench.engine, Actor("ann", Role.OPERATOR), "b", token=None)
        bulk.run_bulks(bench.engine)
    else:
        advance(bench, "ann:operator")
    with bench.engine.store.write() as conn:
        if loss == "disabled":
            accounts.set_disabled(conn, "ann", bench.time)
        elif loss == "revoked":
            accounts.revoke_tokens(conn, "ann", bench.time, "admin")
        elif loss == "expired":
            of_ann = update(tables.tokens).filter_by(account="ann")
            conn.execute(of_ann.values(expires_at=bench.time))
        else:
            accounts.set_role(conn, "ann", Role.VIEWER, bench.time, "admin")
    assert (schedule(bench)["state"], listed(bench, "outcome=forbidden")) == ("refused", [*"bc"])
    assert bench.count("min_manual_retries=1") == 1


def test_copy_holds_it_until_moved_and_a_restore_cancels_it(bench, destination, slow):
    stuck(bench, destination, *"abcd")
    preview(bench)
    preview(bench, id="unconfirmed")
    advance(bench)
    with bench.engine.store.write() as conn:
        conn.execute(update(tables.store).values(copied_at=bench.time, stamp="copied"))
    assert (schedule(bench)["pending"], advance(bench).json["code"]) == (3, "store_copied")
    restore.declare_moved(bench.engine, "admin")
    bulk.run_bulks(bench.engine)
    restore.declare(bench.engine, "admin", keep_access=True)
    assert (schedule(bench)["accepted"], advance(bench).json["state"]) == (2, "cancelled")
    assert bench.get("/bulk-actions/unconfirmed")["state"] == "cancelled"


def test_upgrade_starts_no_half_done_bulk_action(tmp_path):
    with closing(backend_for(tmp_path / "old.db")) as old, old.migrating() as conn:
        migrate.upgrade(conn, "0007")
        for name, confirmed_at, outcome in (
            ("done", 1.0, "accepted"),
            ("half", 1.0, "pending"),
            ("new", None, "pending"),
        ):
            conn.exec_driver_sql("INSERT INTO bulks VALUES (?, 1, ?, '{}')", (name, confirmed_at))
            conn.exec_driver_sql(
                "INSERT INTO bulk_steps VALUES (?, 1, 'r', 's', 1, ?)", (name, outcome)
            )
        migrate.upgrade(conn)
        found = conn.exec_driver_sql("SELECT state FROM bulks ORDER BY id").scalars().all()
    assert found == ["finished", "interrupted", "previewed"]


def test_approve_needs_an_admin_and_a_reason_and_groups_by_what_it_allows(bench, destination, cli):
    rules = {
        name: {"adapter": "book", "when": f"{{{{ input.kind == '{name}' }}}}", "then": "approval"}
        for name in ("large", "abroad")
    }
    bench.define(one_step(policy=rules, **KEYED))
    for run, kind in {"a": "large", "b": "abroad", "c": "large"}.items():
        bench.start("w", run, {"kind": kind})
    fix(destination)
    assert preview(bench, "approve", who="operator").status == 403
    large, abroad = preview(bench, "approve").json["groups"]
    assert ("(large)" in large["will"][0], "(abroad)" in abroad["will"][0]) == (True, True)
    assert listed(bench, f"group={large['id']}") == ["a", "c"]
    assert [*advance(bench).json["errors"]] == ["reason"]
    assert advance(bench, "admin:operator").status == 403
    resume = ("bulk", "approve", "--resume", "b", "-y")
    assert cli.json(*resume, code=5)["error"]["code"] == "reason_required"
    assert cli.json(*resume, "--because", "Finance agreed.")["accepted"] == 3
    bench.work(5)
    assert len(sent(destination)) == 3
    assert any("Finance agreed." in entry["text"] for entry in bench.step("b/book")["timeline"])


def test_admins_action_ends_when_the_definitions_change(bench, destination, slow):
    rules = {"all": {"adapter": "book", "when": "{{ true }}", "then": "approval"}}
    bench.define(one_step(policy=rules))
    for run in "abc":
        bench.start("w", run)
    preview(bench, "approve", reason="Agreed.")
    advance(bench)
    bench.define(one_step(policy=rules, **KEYED))
    assert schedule(bench)["state"] == "finished"
    assert listed(bench, "outcome=definitions_changed") == ["b", "c"]


def test_keys_make_no_groups_and_groups_are_limited(bench, destination, monkeypatch):
    stuck(bench, destination, *"abc")
    assert [group["count"] for group in preview(bench).json["groups"]] == [3]
    monkeypatch.setattr(bulk_preview, "MOST_GROUPS", 1)
    monkeypatch.setattr(bulk_preview, "_will", lambda journal, *_: [journal.run.id])
    mixed, _ = preview(bench, id="many").json["groups"]
    assert (mixed["count"], "differs" in mixed["will"][-1]) == (2, True)


def test_members_can_have_commands_of_their_own(bench, destination):
    stuck(bench, destination, *"abc")
    members = []
    for place, (run, reference) in enumerate({"a": "x", "b": "x", "c": "y"}.items(), 1):
        fields = bench.receipt(f"{run}/book", reference=reference, observed_at=bench.time - 0.25)
        command = bulk_preview.own_command(ActionName.ATTACH_RECEIPT, fields)
        revision = bench.step(f"{run}/book")["revision"]
        members.append(bulks.Member(place, run, "book", revision, command=command))
    record = bulks.Bulk("b", "d", "admin", "settle", "", None, bench.time, 3, (), headline="Three.")
    for _ in range(2):
        bulk_preview.store(bench.engine, record, members)
    assert bench.get("/bulk-actions/b")["button"] == "Settle 3 steps"
    advance(bench)
    schedule(bench)
    # The second receipt names the reference that the first has just taken.
    assert listed(bench, "outcome=invalid") == ["b"]
    assert bench.count("state=resolved") == 2
    with pytest.raises(ValueError, match="accepts a risk"):
        bulk_preview.own_command(ActionName.RISK_DUPLICATE, {"reason": "Why not."})


def test_command_finishes_on_a_local_store_with_no_server(bench, destination, cli, slow):
    stuck(bench, destination, *"abc")
    local = {"COUNTERFOIL_URL": None, "COUNTERFOIL_DATABASE": bench.database}
    assert cli.json("bulk", "stop", "--all", "-y", **local)["accepted"] == 3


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


def test_command_asks_first_and_resumes_after_a_lost_answer(bench, destination, cli, slow):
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
    text = text.replace("    breaker: false", "")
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
