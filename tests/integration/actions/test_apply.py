"""Which definitions take effect when a process starts, and `apply`."""

import json
from contextlib import closing

import pytest

from app.cli import consent
from app.cli.options import Place
from app.cli.server.serve import publish
from app.engine.core.engine import Engine
from app.storage.store import Store
from tests.support.databases import contents, old_store
from tests.support.definitions import one_step
from tests.support.destination import named_by_key
from tests.support.keeping import run, url
from tests.support.stack import until

pytestmark = pytest.mark.both_databases
LAST_WEEK = one_step()
THIS_WEEK = one_step(policy={"freeze": {"adapter": "book", "then": "deny"}})
SIGNED = one_step(http={"headers": {"Authorization": "Bearer {{ secret('BANK_TOKEN') }}"}})


def start_with(bench, text, name="counterfoil.yaml"):
    """Does what `serve` and `worker` do first. Returns the definitions that are then in use."""
    (file := bench.folder / name).write_text(text)
    publish(Place(file, bench.database))
    return bench.get("/definitions")


def apply(bench, text, *flags, code=0):
    (file := bench.folder / "applied.yaml").write_text(text)
    return run(bench.database, "apply", "--config", file, *flags, code=code)


def test_a_worker_with_last_weeks_file_lifts_no_rule_until_a_person_applies_it(stack, destination):
    destination.on("POST /book", named_by_key)
    stack.define(LAST_WEEK).serve()
    stack.kill(stack.server)
    stack.define(THIS_WEEK).serve()
    stack.start("w")
    stack.wait_for("r/book", state="policy_blocked")

    (stack.folder / "old.yaml").write_text(f"# Only this comment is new.\n{LAST_WEEK}")
    worker = stack.spawn("worker", "--config", "old.yaml")
    until(lambda: worker.pid in stack.workers())
    assert [rule["name"] for rule in stack.get("/definitions")["policy"]] == ["freeze"]
    assert (stack.step("r/book")["state"], destination.received) == ("policy_blocked", [])
    assert "old.yaml holds definitions that the store has replaced" in stack.log()
    assert "`counterfoil apply`" in stack.log()

    assert stack.cli("apply", "--config", "old.yaml", "--yes").returncode == 0
    stack.wait_for("r/book", state="resolved")
    assert stack.get("/definitions")["replaced_file"] is None


def test_new_versions_take_effect_and_the_notice_lasts_until_its_file_is_updated(bench):
    versions = [start_with(bench, each)["version"] for each in (LAST_WEEK, THIS_WEEK)]
    assert len({*versions}) == 2
    stale = start_with(bench, LAST_WEEK, "old.yaml")
    assert (stale["version"], stale["replaced_file"]) == (
        versions[1],
        str(bench.folder / "old.yaml"),
    )
    assert start_with(bench, THIS_WEEK) == stale
    assert start_with(bench, THIS_WEEK, "old.yaml")["replaced_file"] is None


def test_a_process_says_which_secrets_the_stores_definitions_need_and_it_lacks(bench, caplog):
    for each in (LAST_WEEK, SIGNED, LAST_WEEK):
        start_with(bench, each)
    assert "which are not set here: BANK_TOKEN" in caplog.text


def test_a_restored_store_remembers_what_it_had_replaced(bench, keeper):
    current = [start_with(bench, each) for each in (LAST_WEEK, THIS_WEEK)][-1]
    keeper.back_up()
    keeper.restore()
    assert start_with(bench, LAST_WEEK)["version"] == current["version"]


@pytest.mark.sqlite_only
def test_a_version_that_an_earlier_release_replaced_does_not_come_back(tmp_path):
    old_store("0007", file := tmp_path / "old.db")
    with closing(Store(file)) as store, Engine(store).read_only() as uow:
        current, rows = uow.stored_state.definitions, contents(store)["versions"]
    replaced = [text for version, name, text in rows if not name and version != current]
    assert replaced
    for text in replaced:
        (config := tmp_path / "counterfoil.yaml").write_text(text)
        publish(Place(config, url(file)))
    with closing(Store(file)) as store, Engine(store).read_only() as uow:
        assert uow.stored_state.definitions == current


def test_the_preview_says_what_stuck_steps_become_and_changes_nothing(bench):
    bench.define(LAST_WEEK).define(THIS_WEEK).start_many("w", 7, "pay")
    before = contents(bench.engine.store)
    said = " ".join(apply(bench, LAST_WEEK, "--dry-run").split())
    assert "goes back to a version that the store has replaced" in said
    assert "Removed rule freeze" in said
    assert "7 policy_blocked on book will be ready and go on without a person: pay-0/book" in said
    assert "and 2 more" in said
    told = json.loads(apply(bench, SIGNED, "--dry-run", "--output", "json"))
    assert (told["changed"], told["new_settings"]) == (["adapter book"], ["BANK_TOKEN"])
    assert (told["goes_back"], told["applied"], told["stuck"][0]["count"]) == (False, False, 7)
    assert "Pass --yes" in apply(bench, LAST_WEEK, code=1)
    assert "Leave out --url" in apply(bench, LAST_WEEK, "-y", "--url", "http://127.0.0.1", code=1)
    assert "already in use" in apply(bench, THIS_WEEK)
    assert contents(bench.engine.store) == before


def test_nothing_is_applied_over_definitions_that_the_preview_did_not_show(bench, monkeypatch):
    bench.define(LAST_WEEK)
    monkeypatch.setattr(consent, "ask", lambda *_: bench.define(THIS_WEEK))
    assert "took effect meanwhile" in apply(bench, SIGNED, code=1)
    assert bench.get("/definitions")["policy"]
