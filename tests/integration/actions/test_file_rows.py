"""`start --id NAME` takes effect once for each row, whatever happens to the file in between."""

import json
import random
from collections import Counter
from contextlib import closing

import pytest
from click.testing import CliRunner

from app.cli.main import counterfoil
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created
from tests.support.keeping import DAY, FIXED, Ledger, kept, purge
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases

A, B, C = ({"to": name, "sum": 2} for name in ("Zoé", "Bob", "Cy"))
RESPELT = {"sum": 2.0, "to": "Zoe\u0301"}
SENSITIVE = {"input": {"properties": {"to": {}, "sum": {}}}, "sensitive": ["to"]}


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


class Payroll:
    def __init__(self, terminal):
        self.terminal, self.bench = terminal, terminal.bench

    def __call__(self, rows, *flags, name="jan", workflow="w", code=0, **options):
        words = ("start", workflow, "--input", "-", "--id", name, *flags)
        return self.terminal.json(*words, typed=lines(rows), code=code, **options)

    def ids(self, *given, **options):
        return [run["id"] for run in self(*given, **options)["items"]]

    def new(self, *given, **options):
        return [run["created"] for run in self(*given, **options)["items"]]

    def refusal(self, *given, **options):
        before = self.total
        detail = self(*given, code=1, **options)["detail"]
        assert self.total == before
        return detail

    @property
    def total(self):
        return self.bench.get("/runs?limit=1")["total"]


@pytest.fixture
def pay(bench):
    with closing(Terminal(bench.define(one_step()))) as terminal:
        yield Payroll(terminal)


def test_row_added_to_a_file_of_one_row_does_not_start_the_first_again(pay):
    assert pay.ids([A]) == ["jan"]
    assert pay.new([A, B]) == [False, True]
    assert (pay.ids([A, B])[0], pay.total) == ("jan", 2)


def test_row_added_at_the_top_is_the_only_one_to_start(pay):
    first = pay.ids([A, B], who="initiator")
    assert pay.new([C, A, B], who="initiator") == [True, False, False]
    assert pay.ids([B, A], who="initiator") == first[::-1]
    assert (pay.ids([B], who="initiator"), pay.total) == (first[1:], 3)


def test_equal_rows_are_counted(pay):
    pay([A])
    assert pay.new([A, RESPELT, B]) == [False, True, True]
    assert pay.new([B, A, A, A]) == [False, False, False, True]
    assert "Gone:" in pay.refusal([B, A, A, C])


@pytest.mark.parametrize("path", ["/run-batches", "/run-batches?dry_run=true"])
def test_command_that_numbers_rows_cannot_start_them_again(pay, bench, path):
    def numbered(name):
        runs = [{"id": f"{name}-{n}", "workflow": "w", "input": r} for n, r in ((1, A), (2, B))]
        return bench.api("POST", path, {"runs": runs})

    pay([A, B])
    assert (numbered("jan").status, pay.total) == (409, 2)
    assert "Upgrade this copy" in numbered("jan").json["detail"]
    assert numbered("feb").status < 300


def test_numbered_rows_are_recognised_by_content(pay, bench):
    # The first row was paid twice, as it was when its file grew.
    for run, row in (("jan", A), ("jan-1", A), ("jan-2", B)):
        bench.start("w", run, row)
    assert pay.ids([C, B, RESPELT])[1:] == ["jan-2", "jan-1"]
    assert pay.total == 4


@pytest.mark.parametrize(("first", "second"), [([A], [C]), ([A, B], [C, B]), ([A, B], [C])])
def test_edit_is_refused_with_a_way_out_that_starts_only_the_new_row(pay, first, second):
    gone = pay.ids(first)[0]
    said = pay.refusal(second)
    assert all(part in said for part in (f"{gone} {{", "Zoé", ":1 {", "Cy", "--start-new"))
    assert pay.new(second, "--start-new") == [True, False][: len(second)]
    assert not any(pay.new(second))


def test_unrelated_runs_are_not_taken_for_rows(pay, bench):
    for run in ("jan-report", "jan-2-1", "jan-2-2", "JAN", "january", "jan.1"):
        bench.start("w", run, A)
    bench.start("w", "jan-7", C)
    bench.start("w", "jan-8", B, who="initiator")
    pay([A, B], name="jan-3")
    assert pay.new([A, B]) == [True, True]


@pytest.mark.parametrize("run", ["jan-1", "jan-2", "jan-abcdefghijklmnop"])
def test_equal_run_that_may_or_may_not_be_a_row_is_asked_about(pay, bench, run):
    bench.start("w", run, A)
    assert f":2: This row has the same input as the run {run}," in pay.refusal([B, RESPELT])


@pytest.mark.parametrize("first", [[A], [A, B]])
def test_name_is_not_shared(pay, bench, first):
    both = json.loads(one_step())
    both["workflows"]["other"] = both["workflows"]["w"]
    bench.define(json.dumps(both))
    pay(first)
    assert "another test label" in pay.refusal([A, B, C], "--test")
    assert "another workflow" in pay.refusal([A, B, C], workflow="other")
    # The answer is the same for a right guess and a wrong one.
    [said] = {pay.refusal(rows, "--start-new", who="operator") for rows in ([A], [C], [A, B])}
    assert "another initiator" in said


def test_name_with_no_room_for_a_code_can_still_grow(pay):
    name = "n" * 99
    pay([A], name=name + "a")
    assert pay.new([B, A, C], name=name + "a") == [True, False, True]
    assert pay.new([B, A], name=name + "b") == [True, True]
    assert not any(pay.new([C, B], name=name + "a"))


def test_sensitive_values_are_not_shown_and_cannot_be_guessed_from_ids(pay, bench):
    bench.define(one_step(workflow=SENSITIVE))
    digests = {"name": "jan", "workflow": "w", "rows": [f"{n:024} {n:024}" for n in (1, 2)]}
    early = bench.api("POST", "/row-matches", digests, who="operator").json
    assert [row["id"] for row in early["items"]] == ["jan", "jan"]
    ids = pay.ids([A, B])
    said = pay.refusal([C, B])
    assert (ids[0] in said, "Zo" in said, "Cy" in said) == (True, False, False)
    for guess in (A, C):
        runs = [{"id": "jan", "workflow": "w", "input": guess, "equal_before": 0}]
        path = f"/run-batches?dry_run=true&file=jan&revision={early['revision']}"
        answer = bench.api("POST", path, {"runs": runs}, who="operator")
        assert answer.json["code"] == "stale_revision"
    assert not {each[4:] for each in ids} & {each[4:] for each in pay.ids([A, B], name="feb")}


def test_rows_are_recognised_after_retention(pay, bench, destination):
    destination.on("POST /book", lambda request: created(request.headers["Idempotency-Key"]))
    bench.define(kept(one_step()))
    pay([A])
    pay([A, {**B, "sum": 2.0}])
    bench.work(40 * DAY)
    purge(bench)
    assert bench.run("jan")["purged"]
    assert pay.new([B, RESPELT, C]) == [False, False, True]
    assert "retention removed its input" in pay.refusal([B, C, C])


@pytest.mark.parametrize(("ours", "theirs"), [([A], [A, B]), ([A, B], [A]), ([A, B], [A, B])])
def test_rows_that_another_command_starts_meanwhile_do_not_start_twice(pay, bench, ours, theirs):
    def meanwhile(method, path):
        if path.endswith("/run-batches"):
            pay.terminal.before = lambda *_: None
            with closing(Terminal(bench)) as other:
                Payroll(other)(theirs)

    pay.terminal.before = meanwhile
    pay(ours)
    assert pay.total == 2


@pytest.mark.parametrize(
    ("history", "lost_as"),
    [([[A, B]], "several"), ([[A], [B, A]], "2"), ([[A, B], [A, B, C]], None)],
)
def test_restored_store_gives_rows_the_keys_that_they_had(
    pay, keeper, destination, history, lost_as
):
    bench, ledger = pay.bench, Ledger(destination, "book", keyed=["book"])
    bench.define(one_step(**KEYED, step=FIXED))
    for rows in history:
        if rows is history[0 if lost_as else 1]:
            keeper.back_up()
        ids = pay.ids(rows)
        bench.work(10)
    keeper.restore()
    if lost_as:
        assert "--lost-as" in pay.refusal(rows)
    assert pay.ids(rows, *(("--lost-as", lost_as) if lost_as else ())) == ids
    keeper.resume()
    bench.work(600)
    assert all(bench.run(each)["fulfilled"] for each in ids)
    assert len(ledger.effects) == len(rows)


def test_rows_that_were_lost_under_their_numbers_get_them_again(pay, keeper):
    keeper.back_up()
    keeper.restore()
    assert pay.ids([A, B], "--lost-as", "numbered") == ["jan-1", "jan-2"]


def test_file_of_several_batches(pay):
    rows = [{"n": number // 2} for number in range(2100)]
    assert all(pay.new(rows[1000:]))
    assert pay.new(rows) == [True] * 1000 + [False] * 1100


@pytest.mark.parametrize("seed", range(3))
def test_each_row_has_one_run_through_any_changes_to_the_file(pay, seed):
    chance, ran = random.Random(seed), Counter()
    for _ in range(12):
        numbers = chance.choices(range(6), k=chance.randint(1, 6))
        rows = [{"n": chance.choice((int, float))(number)} for number in numbers]
        if ran - Counter(numbers) and Counter(numbers) - ran:
            pay.refusal(rows)
        ids = pay.ids(rows, "--start-new")
        ran |= Counter(numbers)
        assert (len({*ids}), pay.total) == (len(rows), ran.total())
        assert [pay.bench.run(each)["input"]["n"] for each in ids] == numbers


@pytest.mark.parametrize(("flags", "code"), [([], 0), (["--wait", "--wait-timeout", "0"], 4)])
def test_start_names_the_store_that_no_worker_serves(tmp_path, flags, code):
    (config := tmp_path / "counterfoil.yaml").write_text(one_step())
    words = ["start", "w", "--input", "-", "--config", str(config), *flags]
    done = CliRunner().invoke(counterfoil, words, input="{}")
    assert done.exit_code == code
    assert f"No worker serves the new store {tmp_path / 'counterfoil.db'}," in done.stderr
