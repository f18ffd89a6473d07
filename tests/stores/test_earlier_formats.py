"""Every release opens the stores of earlier ones whole.

NNNN.sql.xz is a dump of a store that the release with that format made, and NNNN.json.xz is what
that release's API said of it. Never make them again: that is their whole use. 0001 is from commit
34b7c68, by tests/support/backlog.py and a run in each state that the backlog lacks. 0006 is that
store after a restore and a purge, with every kind of adapter, sensitive fields, alerts and news.
0007 was made from 0001 in the same way, so it holds rows of both formats. 0008 was made from 0007,
and test_format_0008.py tests what it added.

Nothing is sent here, because the steps are bound to the address of a destination that is gone.
"""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app.engine.alerts.dispatcher import dispatch
from app.engine.maintenance.restore import declare, lift
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.verify import verify
from app.policy.alerts import INITIATOR as OURS
from app.storage import migrate
from app.storage.runtime import global_state
from tests.support.bench import Bench
from tests.support.calls import available
from tests.support.guards import Delivery

pytestmark = pytest.mark.both_databases
KEPT = sorted(file.name[:4] for file in Path(__file__).parent.glob("*.sql.xz"))
each_format = pytest.mark.parametrize("said", KEPT, indirect=True)


def rows(conn, table, columns):
    return sorted(conn.execute(f"SELECT {', '.join(columns)} FROM {table}"), key=repr)


def test_a_store_of_each_release_is_kept():
    changelog = Path(__file__).parents[2].joinpath("CHANGELOG.md").read_text()
    rows = re.findall(r"^\| (\d{4}) \| ([\d.]+) \|", changelog, re.MULTILINE)
    assert [*{release: format_ for format_, release in rows}.values()] == KEPT


@each_format
def test_it_reads_as_it_did(opened, said, request):
    states = {"0001": 11, "0006": 9, "0007": 9, "0008": 10}[request.node.callspec.params["said"]]
    assert len({step["state"] for step in said["steps"].values()}) == states
    listed = (opened.get(f"/runs?limit=1{whose}")["total"] for whose in ("", f"&initiator={OURS}"))
    assert sum(listed) == len(said["runs"])
    assert opened.get("/steps?limit=1")["total"] == len(said["steps"])
    for name, before in said["runs"].items():
        assert opened.run(name).items() >= before.items()
    for name, before in said["steps"].items():
        step = opened.step(name)
        step |= {"attempts": len(step["attempts"]), "events": [e["id"] for e in step["timeline"]]}
        assert available(step) >= {*before.pop("available")}, name
        assert {field: step[field] for field in before} == before, name
    assert opened.count("dead=true") == sum(step["dead"] for step in said["steps"].values())
    assert opened.step("again/main")["notes"][0]["text"] == "Asked the courier."
    assert opened.get("/bulk-actions/b")["action"] == "check"
    assert verify(opened.engine).differences == []


@pytest.mark.parametrize("said", KEPT[1:], indirect=True)
def test_it_keeps_its_audit_list_outputs_marks_guards_and_news(opened, said):
    entries = opened.get("/audit?limit=1000")["items"]
    entries = [each for each in entries if each["kind"] != "store_moved"]
    assert [{name: each[name] for name in said["audit"][0]} for each in entries] == said["audit"]
    headers = {"Authorization": f"Bearer {said['token']}"}
    output = opened.client.get("/api/v1/runs/report/steps/main/artifact", headers=headers)
    assert output.text == "the report\n"
    pin = opened.api("POST", "/runs/marked/reveals", {"field": "input.pin"}).json["value"]
    assert (pin, opened.run("marked")["input"]["pin"]) == (39911594241, "[sensitive]")
    for run, verdict in (("guard-done", "done"), ("guard-doubt", "unknown")):
        assert Delivery(opened, run=run, step="main").verdict == verdict
    alerts = opened.get("/runs?workflow=counterfoil:alert")["total"]
    opened.wait(3600)
    dispatch(opened.engine)
    assert opened.get("/runs?workflow=counterfoil:alert")["total"] == alerts + 1


@pytest.mark.parametrize("said", ["0006", "0007"], indirect=True)
def test_its_receipts_can_be_retracted(opened, said):
    assert opened.step("vouched/main")["references"] == ["x-2", "x-5"]
    for name, reference in (("vouched/main", "x-5"), ("disputed/main", "x-4")):
        opened.act(
            "retract", name, operation_id=f"retract-{reference}", reason="It was another order."
        )
        step = opened.step(name)
        assert (step["ending"], step["references"]) == ("verified_success", [reference])
    assert verify(opened.engine).differences == []


def test_an_effect_that_is_owed_a_decision_becomes_a_dead_letter(tmp_path, said):
    file = tmp_path / "counterfoil.db"
    # No kept store has such a step, so one row is given the columns that it would have had.
    with closing(sqlite3.connect(file)) as conn, conn:
        conn.execute(
            """UPDATE steps SET category = 'compensation_incomplete' WHERE (run, name) IN
            (SELECT run, name FROM steps WHERE ending = 'verified_success' LIMIT 1)"""
        )
    bench = Bench(tmp_path, f"sqlite:///{file}")
    assert bench.count("dead=true&state=resolved") == 1
    bench.engine.store.close()


def test_its_work_goes_on_under_the_same_keys(opened, said):
    assert opened.start("later", "new")["state"] == "open"
    opened.wait(620)
    assert opened.step("slow/main")["error"] == "lease_expired"
    opened.wait(60)
    claims = {claim.lease.attempt.key: claim.lease.attempt for claim in opened.claim()}
    writes = {key for key, attempt in claims.items() if attempt.kind not in ("lookup", "poll")}
    assert opened.step("new/main")["key"] in writes
    due = ("ready", "limited", "slow", "again")
    assert writes >= {f"{run}/main-v1" for run in due}
    assert "held/main-v1" not in claims
    assert "polled/main-v1" in claims.keys() - writes
    in_doubt = {s["key"] for s in said["steps"].values() if s["state"] == "unknown" and s["dead"]}
    assert in_doubt
    assert not in_doubt & writes


def test_it_takes_marks_alerts_a_restore_and_retention_at_once(opened, said):
    with opened.engine.read_only() as uow:
        _, made = global_state.version(uow.conn, uow.stored_state.definitions)
    for workflow in made["workflows"].values():
        workflow |= {"input": {"properties": {"amount": {}}}, "sensitive": ["amount"]}
    made["alerts"] = {"to": {"chat": {"webhook": {"url": "{{ secret('CHAT') }}"}}}}
    opened.define(json.dumps({**made, "retention": {"after": "1h"}}))
    declare(opened.engine, "keeper", keep_access=True)
    lift(opened.engine, "keeper")
    for _ in range(2):
        opened.wait(7200)
        dispatch(opened.engine)
    purger = Purger(opened.engine)
    while purger.advance() < opened.time + 1:
        pass
    assert opened.get("/audit?kind=purged")["total"] == 1
    assert opened.get("/runs?workflow=counterfoil:alert")["total"]
    assert verify(opened.engine).differences == []
    headers = {"Authorization": f"Bearer {said['token']}"}
    *_, end = opened.client.get("/api/v1/export", headers=headers).text.splitlines()
    assert json.loads(end)["runs"] > len(said["runs"])


@each_format
@pytest.mark.sqlite_only
def test_migration_changes_no_evidence(tmp_path, said):
    with closing(sqlite3.connect(tmp_path / "counterfoil.db")) as conn:
        columns = {
            table: [column[1] for column in conn.execute(f"PRAGMA table_info({table})")]
            for table in ("events", "payloads", "effects", "operations", "versions", "tokens")
        }
        before = {table: rows(conn, table, names) for table, names in columns.items()}
        Bench(tmp_path).engine.store.close()
        assert rows(conn, "counterfoil_format", ["version_num"]) == [(migrate.FORMATS[-1],)]
        assert {table: rows(conn, table, names) for table, names in columns.items()} == before
    assert all(before.values())
