"""Doubts that reach across an upgrade: another rendering, or another form of key."""

import pytest
from sqlalchemy import URL, inspect

from app.adapters.http import render
from app.engine.core import inputs
from app.engine.maintenance.restore import back_up
from app.engine.maintenance.verify import verify
from app.policy.model import keys
from app.policy.rules import upgrades
from app.storage import migrate
from app.storage.backends.base import engine_for
from tests.support.bench import Bench
from tests.support.calls import action, available
from tests.support.databases import old_store
from tests.support.definitions import KEYED, lookup, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.keeping import FIXED, HOUR


def test_a_doubt_that_renders_differently_gets_no_repeat_and_no_absence(
    bench, destination, monkeypatch
):
    destination.on("POST /book", hang_up, created())
    destination.on("GET /book", reply(200, {"data": []}))
    http = {"query": {"amount": "{{ input.amount * 100 }}"}}
    bench.define(one_step(http=http, lookup=lookup(), **KEYED)).start("w", input={"amount": 19})
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(render, "as_text", lambda value: f"{value}{'.0' * (value == 1900)}")
        bench.record(bench.send(bench.claim()))
    bench.work(HOUR)
    step = bench.step("r/book")
    assert [each.query["amount"] for each in destination.got("POST /book")] == [["1900.0"]]
    assert (step["state"], step["dead"]) == ("unknown", True)
    assert action(step, "retry")["reason"] == "request_changed"
    destination.on("GET /book", reply(200, {"data": [{"id": "x-9"}]}))
    bench.act("check", "r/book")
    bench.work()
    assert bench.step("r/book")["references"] == ["x-9"]


def test_the_kept_doubts_of_the_last_release_render_as_they_were_sent(tmp_path):
    said = old_store("0007", tmp_path / "counterfoil.db")
    bench = Bench(tmp_path, URL=said["url"])
    bench.time, bench._tokens["admin"] = said["time"], said["token"]
    names = [name for name, step in said["steps"].items() if step["state"] == "unknown"]
    repeatable = [name for name in names if "retry" in available(bench.step(name))]
    for name in repeatable:
        bench.act("retry", name, operation_id=f"upgraded-{repeatable.index(name)}")
    repeats = {each.lease.attempt.key: each.lease.attempt.request for each in bench.claim()}
    assert repeatable
    for step in map(bench.step, repeatable):
        first = next(each for each in step["evidence"]["requests"] if each["key"] == step["key"])
        assert ("/" in step["key"], repeats[step["key"]]) == (True, first["digest"])
    bench.engine.store.close()


@pytest.fixture
def restored(bench, keeper, ledger):
    """Loses a store that was backed up before the upgrade, and submits its lost run `r` again."""

    def lose(sent_under, **contract):
        bench.define(one_step(FIXED, **contract)).token("admin")
        with engine_for(URL.create("sqlite", database=str(bench.folder / "old.db"))).begin() as old:
            migrate.upgrade(old, "0007")
            old.exec_driver_sql("ATTACH ? AS new", (str(bench.engine.store.file),))
            for table in ("versions", "adapters", "accounts", "tokens"):
                names = ", ".join(each["name"] for each in inspect(old).get_columns(table))
                old.exec_driver_sql(f"INSERT INTO {table} SELECT {names} FROM new.{table}")
            old.exec_driver_sql(
                "UPDATE store SET definitions = (SELECT definitions FROM new.store)"
            )
        back_up(bench.folder / "old.db", keeper.file, "keeper", bench.now)
        bench.time += HOUR
        keeper.restore()
        new_key = bench.start("w")["steps"][0]["key"]
        ledger.effects += [{"old": "r/book-v1", "new": new_key}[each] for each in sent_under]
        keeper.resume()
        bench.work(HOUR)
        return new_key

    return lose


@pytest.mark.parametrize("sent_under", [["old"], ["new"], []])
def test_a_resubmitted_run_is_looked_up_under_both_keys(bench, destination, restored, sent_under):
    new_key = restored(sent_under, lookup=lookup(), **KEYED)
    asked = {each.query["key"][0] for each in destination.got("GET /book")}
    assert asked == {"r/book-v1", new_key}
    assert bench.step("r/book")["references"] == ["e-0"]
    assert len(destination.got("POST /book")) == (not sent_under)


def test_it_is_not_absent_while_one_key_has_no_answer(bench, destination, restored):
    def only_the_new_key(request):
        return reply(500) if "/" in request.query["key"][0] else reply(200, {"data": []})

    destination.on("GET /book", only_the_new_key)
    restored(["old"], lookup=lookup())
    assert (bench.step("r/book")["state"], destination.got("POST /book")) == ("unknown", [])


def test_it_is_never_repeated(bench, destination, restored):
    restored(["old"], **KEYED)
    assert action(bench.step("r/book"), "retry")["reason"] == "either_key"
    assert destination.received == []


def test_a_computed_request_may_have_gone_with_another_amount(bench, destination, restored):
    http = {"query": {"cents": "{{ input.get('amount', 0.1) * 100 }}"}}
    restored([], http=http, lookup=lookup())
    assert (bench.step("r/book")["state"], destination.got("POST /book")) == ("unknown", [])


def test_an_old_key_is_not_found_at_the_end_of_another(bench, destination, restored):
    destination.on("GET /book", reply(200, [{"id": "other", "body": "For order-r/book-v1"}]))
    found = "{{ reply.json | selectattr('body', 'containing', key) | map(attribute='id') | list }}"
    restored([], lookup=lookup(references=found))
    assert bench.step("r/book")["references"] == ["e-0"]


@pytest.mark.parametrize(("limit", "sent"), [(80, []), (81, [{"cents": 80}])])
def test_what_the_last_release_prepared_is_built_and_screened_again(
    bench, destination, monkeypatch, limit, sent
):
    destination.on("POST /book", created())
    step = {"input": {"cents": "{{ input.lines | sum * 100 }}"}, **FIXED}
    rule = {"adapter": "book", "when": f"{{{{ input.cents >= {limit} }}}}", "then": "deny"}
    bench.define(one_step(step, policy={"large": rule}))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(keys, "seed_for", lambda *_: None)
        earlier_release.setattr(upgrades, "needs_recheck", lambda _: False)
        earlier_release.setattr(inputs, "value_of", lambda *_: {"cents": 79})
        assert bench.start("w", input={"lines": [0.7, 0.1]})["steps"][0]["state"] == "ready"
    bench.work()
    assert [each.json for each in destination.received] == sent
    assert verify(bench.engine).differences == []
