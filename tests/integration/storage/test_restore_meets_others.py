"""A restore beside edited workflows, redone reads, retention, callbacks, access and metrics."""

import json
import sqlite3
from contextlib import closing

import pytest

from app.engine.maintenance import restore
from app.engine.maintenance.retention import Purger
from app.engine.worker.metrics import AttemptMetrics
from app.errors import CounterfoilError
from app.policy.model.enums import Role
from app.storage.accounts import accounts
from app.storage.store import Store
from app.web.app import create_app
from tests.support.definitions import adapter, document, lookup, one_step, progress
from tests.support.destination import created, hang_up, reply
from tests.support.guards import CALLBACK, SECRET, signed
from tests.support.keeping import DAY, FIXED, HOUR, kept, purge, run, url
from tests.support.keys import key_of


@pytest.mark.parametrize("is_new", [False, True])
def test_a_step_that_was_renamed_since_is_not_sent_under_its_new_key(bench, keeper, ledger, is_new):
    def named(name):
        return document({"book": adapter("book", lookup=lookup())}, {name: {"adapter": "book"}})

    bench.define(named("book").replace('"w"', '"another"') if is_new else named("book"))
    keeper.back_up()
    bench.define(named("book")).start("w")
    bench.work(HOUR)
    bench.define(named("reserve"))
    keeper.restore()
    bench.define(named("reserve")).start("w")
    keeper.resume()
    bench.work(HOUR)
    assert ledger.effects == [key_of("r/book")]
    assert bench.step("r/reserve")["category"] == "no_evidence_path"


def test_a_stop_after_the_restore_says_nothing_of_a_retry_that_was_lost(bench, keeper, destination):
    destination.on("POST /book", created("q-1"))
    adapters = {"book": adapter("book", progress=progress()), "notify": adapter("notify")}
    bench.define(document(adapters, {name: {"adapter": name} for name in adapters})).start("w")
    bench.work()
    keeper.back_up()
    keeper.restore()
    bench.act("stop", "r")
    destination.on("GET /book/q-1", reply(200, {"status": "refused"}))
    bench.work(60)
    assert bench.step("r/book")["state"] == "unknown"


@pytest.mark.parametrize(
    ("answer", "contract", "state"),
    [(hang_up, {}, "unknown"), (created("q-1"), {"progress": progress(every="1d")}, "accepted")],
)
def test_a_late_refusal_of_a_lost_write_does_not_speak_for_the_next(
    bench, keeper, destination, monkeypatch, answer, contract, state
):
    monkeypatch.setenv("HOOK", SECRET)
    destination.on("GET /book", reply(200, {"data": []}))
    destination.on("POST /book", answer)
    bench.define(one_step(FIXED, callback=CALLBACK, lookup=lookup(), **contract)).start("w")
    keeper.back_up()
    keeper.restore()
    bench.work(HOUR)
    keeper.resume()
    bench.work()
    content, headers = signed(
        {"type": "refused", "key": key_of("r/book"), "id": "q-1", "why": "No."}
    )
    told = bench.client.post("/api/v1/callbacks/book", data=content, headers=headers)
    assert (told.json, len(destination.got("POST /book"))) == ({"status": "recorded"}, 1)
    assert bench.step("r/book")["state"] == state


@pytest.mark.parametrize(
    ("number", "was_read", "sent"),
    [
        ("{{ steps.draw.reference }}", False, []),
        ("{{ steps.draw.reference }}", True, ["n-1"]),
        ("{{ input.number }}", False, ["n-0"]),
    ],
)
def test_a_lookup_by_input_that_may_have_differed_shows_no_absence(
    bench, keeper, destination, number, was_read, sent
):
    booked = []
    destination.on("GET /draw", reply(200, {"id": "n-1"}), reply(200, {"id": "n-2"}))
    destination.on("POST /book", lambda r: booked.append(r.json["number"]) or created())
    destination.on("GET /book", reply(200, {"data": []}))
    by_number = {"url": "{{ env('URL') }}/book", "query": {"number": "{{ input.number }}"}}
    draw = {"url": "{{ env('URL') }}/draw"}
    adapters = {
        "draw": {"mode": "read", "http": draw, "reference": "{{ reply.json.id }}"},
        "book": adapter("book", lookup=lookup(http=by_number)),
    }
    steps = {"draw": {"adapter": "draw"}, "book": {"adapter": "book", "input": {"number": number}}}
    bench.define(document(adapters, steps)).start("w", input={"number": "n-0"})
    if was_read:
        bench.record(bench.send(bench.claim()))
    keeper.back_up()
    if not was_read:
        bench.record(bench.send(bench.claim()))  # From here, n-1 could have been booked.
    keeper.restore()
    keeper.resume()
    bench.work(HOUR)
    assert booked == sent


def test_retention_waits_while_decisions_are_made_again(bench, keeper, ledger):
    bench.define(kept(one_step())).start("w")
    bench.work(29 * DAY)
    keeper.back_up()
    bench.wait(2 * DAY)
    keeper.restore()
    Purger(bench.engine).advance()
    assert not bench.run()["purged"]
    keeper.resume()
    purge(bench)
    assert bench.run()["purged"]


def test_a_callback_for_a_lost_run_is_asked_for_again(bench, keeper, monkeypatch):
    def tell(step="r/book"):
        key = key_of(step)
        content, headers = signed({"type": "made", "key": key, "id": "x-1", "seat": 1})
        return bench.client.post("/api/v1/callbacks/book", data=content, headers=headers)

    monkeypatch.setenv("HOOK", SECRET)
    bench.define(one_step(FIXED, callback=CALLBACK))
    keeper.back_up()
    keeper.restore()
    assert (tell().status_code, tell().json["code"]) == (503, "restore_paused")
    bench.start("w")
    assert tell().json == {"status": "recorded"}
    keeper.resume()
    assert bench.run()["state"] == "closed"
    assert tell("another/book").json == {"status": "ignored"}


def test_the_pause_shows_in_the_metrics(bench, keeper):
    def scraped():
        headers = {"Authorization": f"Bearer {bench.token('admin')}"}
        return create_app(bench.engine).test_client().get("/metrics", headers=headers).text

    bench.define(one_step())
    keeper.back_up()
    keeper.restore()
    assert "counterfoil_restore_paused 1.0" in scraped()
    AttemptMetrics(bench.engine, "worker").beat(claims=True)
    assert bench.client.get("/readyz").json["status"] == "restore_paused"
    keeper.resume()
    assert "counterfoil_restore_paused 0.0" in scraped()


def test_no_token_or_password_works_again_unless_that_is_asked_for(bench, tmp_path):
    token = bench.token("shop:initiator")
    with bench.engine.store.write() as conn:
        accounts.set_role(conn, "clerk", Role.ADMIN, bench.time, "root")
        accounts.set_password(conn, "clerk", "a hash", bench.time, "root")
    run(bench.database, "backup", file := tmp_path / "backup")
    said = run(url(tmp_path / "new.db"), "restore", file, code=1)
    assert all(each in said for each in ("shop", "clerk", "--keep-access", "--revoke-access"))
    assert not (tmp_path / "new.db").exists()
    for choice in ("keep", "revoke"):
        target = url(tmp_path / choice)
        told = json.loads(run(target, "restore", file, f"--{choice}-access", "--output", "json"))
        with closing(Store(target)) as store, store.read() as conn:
            works = (
                accounts.holder_of(conn, accounts.digest_of(token), 0),
                accounts.has_admin(conn),
                told["tokens"],
            )
        assert {*map(bool, works)} == {choice == "keep"}


def test_a_copy_whose_pause_is_still_in_its_log_is_not_put_in_place(bench, tmp_path, monkeypatch):
    """SQLite keeps the log, and says nothing, if a full disk stops its last checkpoint."""
    held = []

    def beside_a_reader(engine, *given, declare=restore.declare):
        held.append(sqlite3.connect(engine.store.file))
        held[0].execute("SELECT * FROM store").fetchall()
        return declare(engine, *given)

    restore.back_up(bench.database, tmp_path / "backup", "keeper")
    monkeypatch.setattr(restore, "declare", beside_a_reader)
    with pytest.raises(CounterfoilError, match="could not be finished"):
        restore.restore(tmp_path / "backup", tmp_path / "new.db", "keeper")
    held[0].close()
    assert not (tmp_path / "new.db").exists()
