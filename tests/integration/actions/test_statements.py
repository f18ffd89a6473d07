"""A statement settles the doubts that it can, and never shows a false absence."""

import csv
import hashlib
import io
import json
from contextlib import closing

import openpyxl
import pytest

from app.adapters.call import key_uuid
from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from app.engine.commands.bulk import run_bulks
from app.engine.maintenance.retention import Purger
from app.policy.statements.model import MAX_BYTES
from tests.support.bank import BY_VALUES, HEADINGS, Bank, as_csv
from tests.support.calls import iso
from tests.support.definitions import KEYED, lookup, one_step
from tests.support.keys import key_of
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases
once = pytest.mark.sqlite_only
CLEAN = {"a": "confirmed", "made": "found", "lost": "absent", "z": "confirmed"}
NO_INTERVAL = {"complete_from": None, "complete_to": None}


@pytest.fixture
def bank(bench, destination):
    return Bank(bench, destination).define()


@pytest.fixture
def day(bank):
    return bank.pay(a="paid", made="lost_reply", lost="lost", z="paid")


@pytest.fixture
def cli(bench):
    with closing(Terminal(bench)) as terminal:
        yield terminal


def state(bench, run):
    step = bench.step(f"{run}/book")
    return step["ending"] or step["state"]


def command(bank, *more):
    (file := bank.bench.folder / "statement.csv").write_bytes(as_csv(bank.rows))
    times = (f"--{name.replace('_', '-')}={value}" for name, value in bank.interval().items())
    columns = ("--key", "remittance", "--reference", "Transfer id", "--only", "Status=Booked")
    return ("reconcile", "book", str(file), *columns, *times, *more)


def test_one_reconcile_and_one_retry_leave_one_effect_each(day, bench, cli, destination):
    digest = hashlib.sha256(as_csv(day.rows)).hexdigest()
    shown = cli(*command(day, "--dry-run"))
    assert "1 found, 1 absent, 2 confirmed" in shown.stdout
    assert cli(*command(day)).exit_code == 5
    assert [state(bench, run) for run in ("made", "lost")] == ["unknown", "unknown"]

    done = cli.json(*command(day, "--yes", "--because", "January's statement"))
    zeros = dict.fromkeys(("missing", "duplicated", "foreign", "ambiguous"), 0)
    assert done["counts"] == {"found": 1, "absent": 1, "confirmed": 2, **zeros}
    bench.work(3600)
    assert [state(bench, run) for run in ("made", "lost")] == ["manual_receipt", "retryable"]
    assert len(destination.received) == 4
    history = json.dumps(bench.step("made/book"))
    assert f"(sha256:{digest}), row 3" in history
    assert "January's statement" in history
    assert "bulk reconcile" in bench.get("/audit?kind=bulk_confirmed")["items"][0]["text"]

    cli.json("bulk", "retry", "--dead", "--yes")
    bench.work(5)
    assert sorted(row[2] for row in day.rows) == ["a", "lost", "made", "z"]
    bench.check_projections()


def test_applying_a_statement_twice_changes_nothing(day, bench):
    day.rows.append(["tr_again", *day.row("a")[1:]])
    first, rival = day.preview(), day.preview()
    assert day.apply(first)["accepted"] == 3
    before = [bench.run(run) for run in CLEAN]
    assert day.apply(rival)["stale"] == 3
    again = day.preview()
    assert again["pending"] == 0
    assert day.verdicts(again)["a"] == "duplicated: already_known"
    assert [bench.run(run) for run in CLEAN] == before


def test_a_statements_receipts_can_be_retracted(day, bench):
    day.apply(day.preview())
    for run in ("made", "lost"):
        bench.act("retract", f"{run}/book", reason="The file was edited.")
        assert state(bench, run) == "unknown"
    bench.check_projections()


def test_the_server_finishes_what_was_confirmed(day, bench, monkeypatch):
    monkeypatch.setattr("app.engine.commands.bulk.AT_ONCE", 1)
    monkeypatch.setattr("app.engine.commands.bulk.SECONDS_A_CALL", 0)
    view = day.preview(id="same")
    assert day.preview(id="same")["previewed_at"] == view["previewed_at"]
    assert day.upload(day.without("a"), id="same").status == 409
    assert bench.api("POST", "/bulk-actions/same/advance", {}).json["pending"] == 1
    run_bulks(bench.engine)
    assert bench.get("/statements/same")["state"] == "finished"
    assert state(bench, "lost") == "retryable"


@once
def test_a_cut_file_shows_no_absence_wherever_it_is_cut(bank):
    bank.pay(first="lost_reply", a="paid", b="lost_reply", c="paid", last="lost_reply")
    for rows in (bank.rows, bank.rows[::-1]):
        whole = as_csv(rows)
        for end in range(whole.index(b"\n"), len(whole), 7):
            assert bank.preview(whole[:end])["counts"]["absent"] == 0, whole[:end]


def test_incomplete_statements_show_no_absence(day, bench):
    assert day.judge() == CLEAN
    assert "is empty" in day.upload(b"").json["detail"]
    blocked = "undecided: success_missing"
    assert day.judge([]) == {"a": "missing", "z": "missing", "made": blocked, "lost": blocked}
    theirs = [
        [f"x{n}", f"{run}.book-v1.aaaaaaaaaa", run, 1, "booked"] for n, run in enumerate(CLEAN)
    ]
    assert day.judge(theirs)["made"] == blocked
    assert day.judge(key="Order")["made"] == blocked
    assert day.judge(only="Status=boked")["lost"] == blocked
    assert day.judge(day.without("a", "made"))["made"] == blocked
    assert day.judge(**NO_INTERVAL)["lost"] == "undecided: no_interval"
    assert day.judge(settles_within="1h")["lost"] == "undecided: not_settled"
    # The last success need not be listed yet, and without it nothing shows that the file is whole.
    short = day.judge(day.without("made", "z"), complete_to=iso(day.opened_at + 85))
    assert short["made"] == "undecided: no_later_effect"


def test_another_days_statement_shows_no_absence(day, bench):
    monday, tuesday_from = [*day.rows], iso(bench.time)
    day.pay(b="paid", late="lost_reply", y="paid")
    tuesday = day.rows[len(monday) :]
    assert day.judge(tuesday, complete_from=tuesday_from)["made"] == "undecided: sent_before"
    assert day.judge(tuesday)["made"] == "undecided: success_missing"
    assert day.judge(monday, complete_from=tuesday_from)["late"] == "undecided: success_missing"


def test_a_statement_of_the_new_account_says_nothing_of_the_old(bank, bench):
    bank.pay(made="lost_reply").define(http={"query": {"account": "new"}}).pay(z="paid")
    assert bank.judge(bank.without("made"))["made"] == "undecided: other_account"


def test_a_row_that_could_be_the_steps_prevents_absence(day):
    key = key_of("lost/book")
    for remittance, status, why in (
        (key, "pending", "row_left_out"),
        (f"{key} {key_of('a/book')}", "booked", "row_ambiguous"),
        (key[:-4] + " SEPA", "booked", "row_similar"),
        ("Payout lost.bo", "pending", "row_similar"),
        (key.replace(".", " ").upper(), "booked", "row_similar"),
        (key_uuid(key)[:18], "booked", "row_similar"),
    ):
        rows = [*day.rows, ["tr_x", remittance, "", "", status]]
        assert day.judge(rows)["lost"] == f"undecided: {why}", remittance
    assert day.judge([*day.rows, ["tr_x", "", key, "", "booked"]])["lost"] != "absent"
    assert day.judge([*day.rows, ["", key, "", "", "booked"]])["lost"] != "absent"
    assert day.judge([*day.rows, ["tr_x", "Rent", "", "", "booked"]])["lost"] == "absent"


def test_the_same_statement_shows_no_absence_after_a_retry(day, bench):
    statement, interval = [*day.rows], day.interval()
    day.apply(day.preview())
    day.fates["lost"], retried_at = "lost_reply", bench.time
    bench.act("retry", "lost/book")
    bench.work(600)
    assert day.judge(statement, **interval)["lost"] == "undecided: not_settled"
    assert day.judge(statement)["lost"] == "undecided: no_later_effect"
    # A later statement need only cover the retry, and not the write that was shown absent.
    day.pay(y="paid")
    assert day.judge(day.rows[-1:], complete_from=iso(retried_at))["lost"] == "absent"
    assert day.judge(day.rows[-2:], complete_from=iso(retried_at))["lost"] == "found"


@pytest.mark.parametrize("is_reported", [True, False])
def test_a_repeat_after_the_preview_cancels_the_absence(bank, bench, is_reported):
    bank.define(**KEYED, retry={"attempts": 1}).pay(a="paid", lost="lost", z="paid")
    bench.act("retry", "lost/book")
    view = bank.preview()
    assert bank.verdicts(view)["lost"] == "absent"
    bank.fates["lost"] = "lost_reply"
    reports = bench.send(bench.claim())
    if is_reported:
        bench.record(reports)
    assert bank.apply(view)["refusals"][0]["outcome"] == "action_unavailable"
    assert state(bench, "lost") == "unknown"


def test_fee_and_return_rows_make_no_duplicate(day, bench):
    extra = [
        [f"{kind}_{run}", day.row(run)[1], run, "-1.00", kind]
        for run in ("a", "made")
        for kind in ("fee", "returned")
    ]
    view = day.preview([*day.rows, *extra, day.row("a")])
    assert (day.verdicts(view), view["rows_left_out"]) == (CLEAN, 4)


def test_two_references_make_a_step_duplicated(day, bench):
    twins = [[f"twin_{run}", *day.row(run)[1:]] for run in ("a", "made")]
    day.apply(day.preview([*day.rows, *twins]))
    assert [state(bench, run) for run in ("a", "made")] == ["duplicated", "duplicated"]
    bench.act("withdraw", "a/book", reference="twin_a", reason="Paid twice.")
    bench.check_projections()


def test_doubtful_references_are_not_recorded(day, bench):
    def with_reference(run, reference):
        return [[reference, *row[1:]] if row[2] == run else row for row in day.rows]

    assert day.judge(with_reference("a", "other"))["a"] == "ambiguous: other_reference"
    for reference in ("tr_0001", "1.23457E+17", "#REF!", ""):
        view = day.preview(with_reference("made", reference))
        assert (view["counts"]["found"], view["counts"]["ambiguous"]) == (0, 1), reference
    assert day.preview(reference="Amount")["pending"] == 0


def test_a_reference_that_another_step_took_meanwhile_is_refused(day, bench):
    view = day.preview(**NO_INTERVAL)
    bench.act("attach_receipt", "lost/book", **bench.receipt("lost/book", reference="tr_0002"))
    assert day.apply(view)["accepted"] == 0


def test_keys_are_found_in_every_form(bank, bench):
    bank.pay(upper="lost_reply", uuid="lost_reply", revised="refused")
    bank.fates["revised"] = "refused"
    bench.act("revise", "revised/book", input={"amount": 1})
    bench.work(5)
    rows = [
        ["t1", f"REF{key_of('upper/book').upper()}X", "", "", "booked"],
        ["t2", f"ref:{key_uuid(key_of('uuid/book')).upper()}", "", "", "booked"],
        ["t3", key_of("revised/book", version=1), "", "", "booked"],
    ]
    assert bank.apply(bank.preview(rows))["accepted"] == 3
    assert {state(bench, run) for run in ("upper", "uuid", "revised")} == {"manual_receipt"}


def test_values_pair_only_what_is_unique_both_ways(day, bench):
    assert day.judge(**BY_VALUES) == CLEAN
    european = [[*row[:3], row[3].replace(".", ","), row[4]] for row in day.rows]
    assert day.judge(european, **BY_VALUES) == CLEAN
    twice = day.preview([*day.rows, ["twin", *day.row("made")[1:]]], **BY_VALUES)
    assert (twice["counts"]["ambiguous"], twice["counts"]["duplicated"]) == (2, 0)
    assert day.verdicts(twice)["made"] == "undecided: row_ambiguous"
    net = [[*row[:3], "9.99", row[4]] if row[2] == "made" else row for row in day.rows]
    assert day.judge(net, **BY_VALUES)["made"] == "undecided: row_similar"
    by_amount = {**BY_VALUES, "match": "input.amount=Amount"}  # `lost` and `z` have one amount.
    assert day.judge(**by_amount)["lost"] == "undecided: row_ambiguous"
    assert "input.nope" in day.upload(**{**BY_VALUES, "match": "input.nope=Order"}).text


def test_a_pairing_by_values_alone_does_not_vouch_for_the_file(bank):
    bank.pay(a="paid", lost="lost", made="lost_reply")
    for _ in range(2):
        view = bank.preview(**BY_VALUES)
        assert bank.verdicts(view)["lost"] == "undecided: no_later_effect"
        bank.apply(view)


@once
def test_untidy_files_give_the_same_result(day):
    padded = [[f"  {cell} " for cell in row] for row in day.rows]
    total = ["", "Total", "", "33.00", "booked"]
    body = as_csv([*padded[:1], [], HEADINGS, *padded[1:], total], delimiter=";").decode()
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["Statement"], [], HEADINGS, *day.rows):
        book.active.append(row)
    book.save(saved)
    lines = "\n".join(json.dumps(dict(zip(HEADINGS, row, strict=True))) for row in day.rows)
    short_total = as_csv(day.rows) + b"Total,33.00"
    for content in (
        f"Relevé\n\n{body}".encode("utf-16"),
        saved.getvalue(),
        lines.encode(),
        short_total,
    ):
        assert day.judge(content) == CLEAN
        assert day.judge(content, only=None, every_row=True) == CLEAN


@once
@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"key": "Memo"}, 'no column "Memo". Its columns are "Transfer id", "Remittance"'),
        ({"only": None}, "which rows are effects"),
        ({"every_row": True}, "which rows are effects"),
        ({"only": "booked"}, "Status=booked"),
        ({"match": "input.order=Order"}, "either the column that holds the keys"),
        ({**BY_VALUES, **NO_INTERVAL}, "--complete-from"),
        ({"complete_to": None}, "--complete-to"),
        ({"complete_to": "2999-01-01T00:00Z"}, "in the future"),
        ({"settles_within": None}, "--settles-within"),
        ({"adapter": "boko"}, "no adapter `boko`"),
    ],
)
def test_a_bad_request_names_its_cause(bank, bench, options, said):
    bench.wait(10)
    assert said in bank.upload(**options).json["detail"]


@once
def test_a_file_past_the_limit_is_refused(bank, bench, cli):
    with (file := bench.folder / "large.csv").open("wb") as large:
        large.truncate(MAX_BYTES + 1)
    assert "limited to 64 MiB" in cli("reconcile", "book", str(file)).output
    assert bank.upload(file.read_bytes()).status == 413


def test_only_an_admin_shows_absence(day, bench):
    assert day.upload(who="viewer").status == day.upload(who="initiator").status == 403
    view = day.preview(who="operator")
    assert day.verdicts(view)["lost"] == "undecided: needs_admin"
    assert day.apply(view, who="operator")["accepted"] == 1
    admins = day.preview(who="kim:admin")
    assert (
        bench.api("POST", f"/bulk-actions/{admins['id']}/advance", {}, "kim:operator").status == 403
    )
    forged = bench.receipt("lost/book", statement={"finding": "{}", "source": "x"})
    assert bench.try_to("attach_receipt", "lost/book", **forged).status == 422


def test_the_adapters_settings_apply_and_editing_them_disturbs_no_step(bank, bench):
    contract = {"lookup": lookup(attempts=0)}
    bank.define(**contract).pay(a="paid", made="lost_reply", lost="lost", z="paid")
    version, before = bench.get("/definitions")["adapters"], bench.step("lost/book")
    settings = {
        "key": "Remittance",
        "reference": "Transfer id",
        "only": {"Status": ["booked", "ok"]},
    }
    bank.define(**contract, statement=settings)
    assert (bench.get("/definitions")["adapters"], bench.step("lost/book")) == (version, before)
    assert "statement settings of book" in bench.get("/audit")["items"][0]["text"]
    assert bank.judge(key=None, reference=None, only=None, settles_within=None) == CLEAN

    found = bench.api("POST", "/adapters/book/statement-columns", as_csv(bank.rows)).json
    assert [each["name"] for each in found["columns"]] == [*HEADINGS]
    assert found["columns"][-1]["values"] == [{"value": "booked", "count": 3}]
    assert (found["settings"]["only"], found["absent_after"]) == (
        ["Status=booked", "Status=ok"],
        "1m",
    )
    other = bench.api(
        "POST", "/adapters/book/statement-columns", b"Title\nId,Memo\n1,a\n2,b\n"
    ).json
    assert [each["name"] for each in other["columns"]] == ["Id", "Memo"]
    with pytest.raises(DefinitionsError, match="either `only` or `every_row`"):
        from_text(one_step(statement={**settings, "every_row": True}))


def test_the_result_lists_every_entry_and_is_safe_in_a_spreadsheet(day, bench, cli):
    day.rows[1][0] = "=1+1"
    day.rows.append(["tr_x", "Rent", "", "", "booked"])
    done = cli.json(*command(day, "--yes", "--result", str(file := bench.folder / "result.csv")))
    rows = [*csv.DictReader(io.StringIO(file.read_text(encoding="utf-8-sig")))]
    assert [(r["group"], r["references"], r["outcome"]) for r in rows[:3]] == [
        ("found", "'=1+1", "accepted"),
        ("absent", "", "accepted"),
        ("foreign", "", ""),
    ]
    page = bench.get(f"/statements/{done['id']}/entries?offset=2&limit=2")
    assert ([each["group"] for each in page["items"]], page["total"]) == (
        ["foreign", "confirmed"],
        5,
    )
    assert cli(*command(day, "--result", str(file))).exit_code == 1


def test_no_cell_is_kept_and_sensitive_references_are_masked(bank, bench):
    schema = {"properties": {"order": {}, "amount": {}, "iban": {}}}
    bank.define(workflow={"input": schema, "sensitive": ["iban"]})
    bank.fates["made"] = "lost_reply"
    bench.start("w", "made", {"order": "made", "amount": 1, "iban": "DE8937040044"})
    bench.work(120)
    rows = [["x-DE8937040044", *bank.rows[0][1:]], ["their-id", "their-memo", "", "", "booked"]]
    view = bank.preview(rows)
    bank.apply(view)
    [shown] = view["summary"][0]["examples"][0]["references"]
    assert shown.startswith("[sensitive")
    assert shown in json.dumps(bench.step("made/book"))
    headers = {"Authorization": f"Bearer {bench.token('viewer')}"}
    for path in ("statements/ID", "statements/ID/result", "bulk-actions/ID/steps"):
        answer = bench.client.get(f"/api/v1/{path.replace('ID', view['id'])}", headers=headers)
        assert (answer.status_code, "DE8937040044" in answer.text) == (200, False)
    assert not any(cell in bench.stored() for cell in (b"their-", b"THANKS"))
    guessing = {**BY_VALUES, "match": "input.iban=Order"}
    assert bank.upload(who="operator", **guessing).status == 403
    assert bank.upload(**guessing).status == 201
    assert bank.upload(who="operator", **BY_VALUES).status == 201


def test_purged_runs_are_audited_by_key_and_skipped_by_value(day, bench):
    bench.define(json.dumps({**json.loads(one_step(breaker=False)), "retention": {"after": "1m"}}))
    Purger(bench.engine).advance()
    assert bench.get("/audit?kind=purged")["total"] == 1
    assert day.judge() == CLEAN
    assert day.judge(**BY_VALUES)["lost"].startswith("undecided")
