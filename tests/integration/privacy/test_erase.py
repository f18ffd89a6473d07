"""What `erase` chooses, what it removes, what it leaves alone, and that nothing is sent again."""

import json
import logging
import sqlite3
from contextlib import closing

import pytest

from app.cli.commands import erase as command
from app.engine.maintenance import erasure
from app.engine.maintenance.verify import verify
from app.policy.privacy.mentions import Sought
from app.storage.maintenance import erasure as queries
from tests.support import keeping
from tests.support.bank import Bank
from tests.support.definitions import adapter, document, lookup, one_step, order
from tests.support.destination import created, hang_up, named_by_key, reply
from tests.support.flows import signal
from tests.support.guards import Delivery, guarded
from tests.support.keeping import DAY, kept, purge
from tests.support.terminal import Terminal

NAME = "quillfeather"
ANN = f"{NAME}@example.com"
GO = ("--yes", "--because", "Request 17.")
SENSITIVE = {"sensitive": ["email", "who"], "input": {"properties": {"email": {}, "who": {}}}}


@pytest.fixture
def cli(bench, destination):
    destination.on("POST /book", named_by_key)
    terminal = Terminal(bench)
    yield terminal
    terminal.close()
    assert verify(bench.engine).differences == []


def statuses(answer):
    return {each["id"]: each["status"] for each in answer["runs"]}


def is_stored(bench):
    return NAME.encode() in bench.stored().lower()


def start(bench, **inputs):
    runs = [{"id": run, "workflow": "w", "input": given} for run, given in inputs.items()]
    assert bench.api("POST", "/run-batches", {"runs": runs}).status == 201
    bench.work()


def note(bench, step, text):
    run, name = step.split("/")
    assert bench.api("POST", f"/runs/{run}/steps/{name}/notes", {"text": text}).status == 201


@pytest.mark.both_databases
def test_nothing_of_the_person_stays_anywhere(bench, cli, destination, caplog):
    """Run `r` puts the address in every place that takes text."""
    caplog.set_level(logging.INFO)
    steps = {
        "ok": {"wait_for": {"signal": "ok"}},
        "book": {"adapter": "book", "revisable": ["email"], "withdraw": {"adapter": "cancel"}},
    }
    adapters = {"book": adapter("book", result="{{ reply.json }}"), "cancel": adapter("cancel")}
    workflow = {**SENSITIVE, "one_at_a_time": "{{ input.who }}"}
    hook = {"webhook": {"url": "{{ env('URL') }}/news"}}
    told = {"alerts": {"to": {"team": hook}}}
    bench.define(json.dumps(json.loads(document(adapters, steps, workflow)) | told))
    destination.on("POST /book", reply(422, {"error": f"No {ANN}"}), reply(200, {"who": ANN}))
    destination.on("POST /cancel", reply(201, {"id": "c-1", "who": ANN}))
    bench.start("w", input={"email": f"old.{ANN}", "who": ANN})
    assert signal(bench, run="r", name="ok", data={"by": ANN}).status < 300
    bench.work()
    bench.act("revise", "r/book", input={"email": ANN})
    bench.work()
    note(bench, "r/book", f"Wrote to {ANN}.")
    for name, filters in (("hit", "run=r"), ("miss", f"query={ANN}")):
        body = {"id": name, "action": "stop", "reason": f"For {ANN}"}
        assert bench.api("POST", f"/bulk-actions?{filters}", body).status == 201
    said = dict.fromkeys(("source", "reason", "limitation"), f"Mail from {ANN}")
    receipt = bench.receipt("r/book", reference="x-1", result={"who": ANN}, **said)
    bench.act("attach_receipt", "r/book", **receipt)
    bench.act(
        "withdraw",
        "r/book",
        reason=f"{ANN} asked.",
        reference=bench.step("r/book")["references"][0],
    )
    bench.work()
    assert (bench.count(f"query={ANN}"), is_stored(bench)) == (0, True)

    preview = cli.json("erase", "--query", ANN.upper(), "--dry-run")
    assert (statuses(preview), preview["bulk_actions"]) == ({"r": "erasable"}, 2)
    assert not bench.run()["purged"]
    done = cli("erase", "--query", "-", "--expect", preview["code"], *GO, typed=f"{ANN}\n")
    assert (done.exit_code, "Erased: 1 run. Not touched: 0." in done.output) == (0, True)
    assert not is_stored(bench)
    assert NAME not in (caplog.text + done.output).lower()

    step = bench.step("r/book")
    assert (step["ending"], len(step["references"])) == ("counteracted", 1)
    assert step["timeline"][-1]["text"].startswith("admin erased")
    texts = [each["text"] for each in bench.get("/audit?kind=erased")["items"]]
    assert "A person's data was erased. Runs: r. Reason: Request 17." in texts
    assert bench.get("/audit?kind=erasure_previewed")["total"] == 2
    assert bench.get("/bulk-actions/miss")["filters"] == "query=%28removed%29"

    sent = len(destination.received)
    again = {"id": "r", "workflow": "w", "input": {"email": f"old.{ANN}", "who": ANN}}
    assert bench.api("POST", "/runs", again).status == 200
    bench.work(60)
    assert (len(destination.received), is_stored(bench)) == (sent, False)
    assert statuses(cli.json("erase", "r", *GO)) == {"r": "erased"}


@pytest.mark.both_databases
def test_a_statement_keeps_no_cell_and_not_its_name(bench, cli, destination):
    bank = Bank(bench, destination).define().pay(made="lost_reply")
    bank.rows[0][2] = ANN
    view = bank.apply(bank.preview(name=f"{ANN} (payouts).csv"))
    assert statuses(cli.json("erase", "--query", ANN, *GO)) == {"made": "erased"}
    assert (is_stored(bench), bench.api("GET", f"/statements/{view['id']}").status) == (False, 404)


@pytest.mark.both_databases
def test_it_chooses_whole_values_across_pages_and_says_where_one_stays(bench, cli, monkeypatch):
    monkeypatch.setattr(erasure, "PAGE", 2)
    monkeypatch.setattr(queries, "RUNS_PER_SCAN", 3)
    monkeypatch.setattr(command, "_AT_ONCE", 2)
    bench.define(one_step())
    start(
        bench,
        a={"customer": {"number": 1042}},
        longer={"customer": {"number": 10421}, "total": 1042.5, "code": "C-1042"},
        b={"customer": {"number": "1042"}, "name": 'Zoë "Z" Ünal'},
        amount={"total": 1042},
        c={"lines": [{"memo": "For customer 1042."}]},
        noted={},
    )
    note(bench, "noted/book", "Same as 1042")

    def chosen(*arguments):
        return [*statuses(cli.json("erase", *arguments, "--dry-run"))]

    assert chosen("--query", "1042") == ["a", "b", "amount", "c", "noted"]
    assert chosen("--query", "1042", "--field", "customer.number") == ["a", "b"]
    assert chosen("--query", "1042", "a", "longer") == ["a"]
    assert chosen("--query", 'ZOË "z" ünal') == ["b"]
    assert chosen("--query", "1042", "--state", "unknown") == chosen("--query", "%") == []
    assert len(chosen("--workflow", "w", "--not-test", "--started-since", "1h")) == 6
    start(bench, **{"1042": {}})
    done = cli.json("erase", "--query", "1042", *GO, code=3)
    assert (done["erased"], done["stays_in"], done["complete"]) == (5, {"run_ids": 1}, False)
    assert "incomplete" in cli("erase", "--query", "1042", *GO).output
    assert [
        run["id"] for run in bench.get("/runs")["items"] if not bench.run(run["id"])["purged"]
    ] == [
        "1042",
        "longer",
    ]


@pytest.mark.parametrize(
    ("text", "is_mention"),
    [
        (f"请联系{ANN}谢谢", True),
        (f"{ANN}までご連絡ください", True),
        (rf'{{"error": "No such user:\n{ANN}"}}', True),
        (rf'{{"to": "\u003c{ANN}\u003e"}}', True),
        (f"é{ANN}", False),
        (rf"\u00e9{ANN}", False),
        (f"n{ANN}", False),
    ],
)
def test_a_word_may_end_without_a_space(text, is_mention):
    assert Sought(ANN).is_in(text) is is_mention
    assert not Sought("王伟").is_in("王伟明")


def test_it_names_each_run_that_it_cannot_touch(bench, cli, destination):
    fates = {"doubt": hang_up, "rejected": reply(422, {}), "owed": reply(422, {})}
    for name in ("hold", "unhold", "pay", "notify"):
        destination.on(f"POST /{name}", named_by_key)
    destination.on("POST /deliver", *fates.values(), named_by_key)
    definitions = json.loads(order())
    definitions["adapters"]["ask"] = {"effect": "a request", "record": {}}
    definitions["workflows"]["ask"] = {"steps": {"ask": {"adapter": "ask"}}}
    bench.define(json.dumps(definitions))
    for run in (*fates, "done"):
        start(bench, **{run: {"email": ANN}})
    bench.act("stop", "owed", reason="Given up.")
    bench.start("ask", "asked", {"email": ANN})
    bench.work()
    left = {
        "doubt": "in_doubt",
        "rejected": "open",
        "owed": "owed_decision",
        "asked": "not_handled",
    }
    assert statuses(cli.json("erase", "--query", ANN, *GO, code=3)) == {**left, "done": "erased"}
    assert [run for run in left if bench.run(run)["input"] != {"email": ANN}] == []
    said = cli("erase", "doubt", "typo", *GO)
    assert said.exit_code == 3
    assert "doubt (w): A step is in doubt" in said.output
    assert "typo: There is no run" in said.output


@pytest.mark.both_databases
def test_only_what_was_previewed_is_erased(bench, cli):
    bench.define(one_step())
    start(bench, a={"email": ANN}, b={"email": ANN})
    code = cli.json("erase", "--query", ANN, "--dry-run")["code"]
    start(bench, c={"email": ANN})
    assert (
        cli.json("erase", "--query", ANN, "--expect", code, *GO, code=5)["code"]
        == "preview_changed"
    )

    def meanwhile(method, path):
        if path.endswith("/erasures"):
            note(bench, "b/book", "Keep this for the dispute.")
            start(bench, d={"email": ANN})

    cli.before = meanwhile
    done = cli.json("erase", "--query", ANN, *GO, code=3)
    assert statuses(done) == {"a": "erased", "b": "changed", "c": "erased"}
    assert [bench.run(run)["purged"] for run in "abcd"] == [True, False, True, False]

    cli.before, cli.after = (
        lambda *_: None,
        lambda _, path: path.endswith("s") and "502 Bad Gateway",
    )
    assert cli("erase", "b", *GO).exit_code == 6
    cli.after = cli.before
    assert statuses(cli.json("erase", "b", *GO)) == {"b": "erased"}


def test_it_erases_nothing_without_a_selection_a_reason_consent_and_the_role(bench, cli):
    bench.define(one_step())
    start(bench, r={"email": ANN})
    refused = [
        (2, GO),
        (2, ("--query", " ", "--workflow", "w", *GO)),
        (2, ("--query", "-", "--workflow", "w", *GO)),
        (2, ("r", "--yes")),
        (1, ("r", "--field", "email", *GO)),
        (1, ("--query", ANN, "--yes", "--because", f"{ANN} asked.")),
        (5, ("r", "--because", "Asked.")),
    ]
    for code, arguments in refused:
        done = cli("erase", *arguments, "--json")
        assert (done.exit_code, "code" in json.loads(done.stdout)) == (code, True), arguments
    empty = (
        {},
        {"filters": {}},
        {"runs": []},
        {"filters": {"state": []}},
        {"filters": {"run": ""}},
    )
    for body in (*empty, {"query": "", "runs": ["r"]}, {"filters": {"query": "r"}}):
        assert bench.api("POST", "/erasures/preview", body).status == 422, body
    for path, body in (
        ("/preview", {"query": ANN}),
        ("/cleanup", {}),
        ("", {"runs": [], "reason": "Asked."}),
    ):
        assert bench.api("POST", f"/erasures{path}", body, who="operator").status == 403
    assert not bench.run()["purged"]


def test_a_late_report_sends_nothing_and_what_it_brings_can_be_erased(bench, cli, destination):
    destination.on("POST /book", reply(422, {"error": ANN}))
    destination.on("GET /book", reply(200, {"data": []}))
    bench.define(one_step(lookup=lookup())).start("w", input={"email": ANN})
    late = bench.send(bench.claim())
    bench.wait(120)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", reference="x-1"))
    cli.json("erase", "r", *GO)
    bench.record(late)
    bench.work(600)
    assert len(destination.got("POST /book")) == 1
    assert statuses(cli.json("erase", "--query", ANN, *GO, code=3)) == {"r": "open"}
    bench.act("waive", "r/book", reason="Too late.", proceed=False)
    cli.json("erase", "--query", ANN, *GO)
    assert not is_stored(bench)


def test_a_guard_still_says_done(bench, cli):
    bench.define(guarded())
    Delivery(bench).tell("succeeded", reference="x-1", result={"who": ANN})
    assert cli.json("erase", "--query", ANN, *GO)["erased"] == 1
    assert (Delivery(bench).answer["verdict"], is_stored(bench)) == ("done", False)


def test_it_waits_for_a_restored_store_to_be_resumed(bench, cli, tmp_path):
    bench.define(one_step())
    start(bench, r={"email": ANN})
    keeper = keeping.Keeper(bench, lambda: keeping.url(tmp_path / "restored.db"))
    keeper.back_up()
    keeper.restore()
    assert statuses(cli.json("erase", "r", *GO, code=3)) == {"r": "store_paused"}
    keeper.resume()
    assert "Erased: 1 run." in keeping.run(bench.database, "erase", "r", *GO)


def test_it_says_when_a_reader_keeps_the_data_in_the_log(bench, cli):
    bench.define(one_step())
    start(bench, r={"email": ANN})
    with closing(sqlite3.connect(bench.engine.store.file)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM runs")
        assert cli.json("erase", "--query", ANN, *GO, code=3)["cleanup"] == "log_in_use"
        assert is_stored(bench)
    assert cli.json("erase", "--query", ANN, *GO)["complete"] is True
    assert not is_stored(bench)


def test_a_copy_in_unused_space_goes_or_the_erasure_is_incomplete(bench, cli, monkeypatch):
    bench.define(one_step())
    start(bench, r={"email": ANN})
    with closing(sqlite3.connect(bench.engine.store.file)) as other:
        # This leaves bytes that belong to no row, as a page that is split now and then does.
        other.executescript(
            f"""PRAGMA secure_delete=OFF; INSERT INTO console VALUES ('{ANN * 9}');
            DELETE FROM console;"""
        )
    with monkeypatch.context() as patch:
        patch.setattr(queries, "SMALL_FILE", 1000)
        said = cli("erase", "r", *GO)
        assert (said.exit_code, "again with --compact" in said.output) == (3, True)
        done = cli.json("erase", "r", *GO, code=3)
        assert (done["complete"], done["cleanup"]) == (False, "not_compacted")
        assert bench.api("POST", "/erasures/cleanup", {}).status == 409
        assert is_stored(bench)
        assert cli.json("erase", "r", "--compact", *GO)["complete"] is True
        assert not is_stored(bench)
    assert cli.json("erase", "r", *GO)["cleanup"] == "done"
    start(bench, later={})
    assert bench.run("later")["state"] == "closed"  # It is not taken for a copy of the store.


def test_retention_removes_a_bulk_actions_search_and_an_erasure_then_its_reasons(
    bench, cli, destination
):
    destination.on("POST /book", reply(422, {}), created())
    bench.define(kept(one_step()))
    start(bench, r={"email": ANN})
    bench.api("POST", f"/bulk-actions?query={ANN}&state=rejected", {"id": "b", "action": "retry"})
    assert bench.api("POST", "/bulk-actions/b/advance", {}).json["accepted"] == 1
    bench.work(31 * DAY)
    purge(bench)
    assert not is_stored(bench)
    destination.on("POST /cancel", created("c-1"))
    bench.act("withdraw", "r/book", reason=f"{ANN} asked.", reference="x-1")
    bench.work(31 * DAY)
    purge(bench)
    assert is_stored(bench)
    assert cli.json("erase", "--query", ANN, *GO)["runs"][0]["found_in"] == "text"
    assert not is_stored(bench)
