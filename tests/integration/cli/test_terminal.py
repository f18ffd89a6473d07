"""Reading, acting and exporting from the command line."""

import csv
import getpass
import io
import json
import subprocess
import sys
import tracemalloc
from contextlib import closing

import pytest
from click.testing import CliRunner

from app.api.schemas.filters import StepFilter
from app.api.views import exports
from app.cli import consent, filters
from app.cli.main import counterfoil
from app.cli.output import printing
from app.storage.queries.listings import SORTS
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created, reply
from tests.support.terminal import Terminal

HOSTILE = "=1+1 <b>{{ 7*7 }}</b> \x1b[31m\x9b\x7f\r\n../\u202e;@SUM(1)"
EXACT = b'{"account": 123456789012345678901234567890, "rate": 0.12345678901234567890123}'
RETRY = ("act", "retry", "r/book", "--yes")


@pytest.fixture
def cli(bench):
    with closing(Terminal(bench)) as terminal:
        yield terminal


def stuck(bench, destination, *answers, **contract):
    destination.on("POST /book", *answers or (reply(503), created()))
    bench.define(one_step(retry={"attempts": 1}, **contract)).start("w", input={"amount": 5})
    bench.work(60)


def commands_taken(bench):
    return [e["source"] for e in bench.step("r/book")["timeline"] if e["role"] == "manual"][1:]


def test_options_are_the_filters_of_the_api():
    assert ({*filters.FILTERS}, [*filters.SORTS]) == ({*StepFilter().fields}, [*SORTS])


def test_talking_to_a_server_loads_no_server_code():
    code = "import sys, app.cli.main; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert {"click", "flask", "sqlalchemy", "marshmallow", "jinja2", "httptools"} & {
        *loaded.split()
    } == {"click"}


def test_all_help_fits_a_terminal_with_nothing_cut_short():
    for words in ([], *([name] for name in counterfoil.commands)):
        said = CliRunner().invoke(counterfoil, [*words, "--help"], prog_name="counterfoil").stdout
        listed = said.partition("Commands:")[2]
        assert (max(map(len, said.splitlines())) <= 80, "..." in listed) == (True, False), said


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_cells_are_folded_for_a_terminal_only(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    why = "It was sent under the key order-17/pay-v1, and no reply ever came for it."
    printing.table(("CHECK", "WHY"), [("repeat", why)])
    fold = "\n        " if is_terminal else " "
    assert capsys.readouterr().out == f"CHECK   WHY\nrepeat  {why.replace(', ', f',{fold}')}\n"


def test_wait_says_when_no_worker_could_end_it(bench, destination, cli):
    stuck(bench, destination, **KEYED)
    done = cli(*RETRY, "--wait", "--wait-timeout", "0")
    assert (done.exit_code, done.stderr.count("so nothing is sent")) == (4, 1)


def test_tables_and_json_show_the_record(bench, destination, cli):
    stuck(bench, destination, **KEYED)
    bench.start("w", "other")
    for arguments, path, words in (
        (["runs", "--not-handled", "--limit", "1"], "/runs?limit=1", "1 to 1 of 2 runs"),
        (["run", "r"], "/runs/r", "Nothing confirms or rules out"),
        (["steps", "--dead", "--dead-since", "2h"], "/steps?dead=true&limit=50", "dead since 2030"),
        (["step", "r/book"], "/runs/r/steps/book", "retry (recommended): Until"),
        (["summary", "--top", "1"], "/summary?top=1", "retry-exhausted"),
    ):
        assert words in cli(*arguments).stdout
        assert cli.json(*arguments) == bench.get(path)
    assert cli("steps", "--not-dead", "--state", "unknown").stdout == "No steps match.\n"
    assert "WHAT IS KNOWN" in cli("run", "r", who="admin:initiator").stdout


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["steps", "--state", "failed"], 2, "'pending', 'ready'"),
        (["steps", "--latest-event", "gone"], 1, "lease_expired"),
        (["steps", "--workflow", ""], 2, "--workflow is empty"),
        (["steps", "--dead-since", "soon"], 1, "how long ago"),
        (["step", "../../definitions"], 2, "Write RUN/STEP"),
        (["run", "missing"], 1, "no such run"),
        (["act", "revise", "r/book", "--input", "{"], 2, "--input is not JSON"),
    ],
)
def test_bad_input_is_named_and_is_json_on_request(cli, arguments, code, said):
    assert said in cli.json(*arguments, code=code)["detail"]
    assert said in cli(*arguments).stderr


def test_completion_offers_values_and_steps(bench, destination, cli):
    stuck(bench, destination)
    for words, offered in (
        ("steps --state unk", "unknown"),
        ("steps --latest-event lea", "lease_expired"),
        ("act retry r", "r/book"),
    ):
        asked = {"COMP_WORDS": f"counterfoil {words}", "COMP_CWORD": "3"}
        assert cli(_COUNTERFOIL_COMPLETE="bash_complete", **asked).stdout == f"plain,{offered}\n"
    assert "_COUNTERFOIL_COMPLETE=zsh_complete" in cli("completion", "zsh").stdout


@pytest.mark.parametrize(
    ("arguments", "who", "code"),
    [
        (RETRY, "admin", "action_unavailable"),
        (("act", "retry", "r", "--yes"), "admin", "action_unavailable"),
        (("act", "stop", "r/book"), "admin", "confirmation_required"),
        (("act", "stop", "r/book", "-y", "--revision", "1"), "admin", "stale_revision"),
        (("act", "risk_duplicate", "r/book", "-y", "--reason", " "), "admin", "reason_required"),
        (("act", "risk_duplicate", "r/book", "-y", "--reason", "Due."), "operator", "forbidden"),
    ],
)
def test_precheck_refuses_before_anything_is_submitted(
    bench, destination, cli, arguments, who, code
):
    stuck(bench, destination)
    methods = set()
    cli.before = lambda method, path: methods.add(method)
    said = cli.json(*arguments, who=who, code=5, typed="y\n")
    assert (said["result"], said["error"]["code"], methods) == ("precheck_refused", code, {"GET"})


def test_missing_flags_are_named_before_the_confirmation(bench, destination, cli):
    stuck(bench, destination)
    accept = ("act", "accept_uncertainty", "r/book", "--reason", "Small.")
    said = cli(*accept).stderr.splitlines()
    assert len(said) == 2
    assert said[1].endswith("Give --proceed or --no-proceed.")

    def lacking(*given):
        return cli.json("act", "attach_receipt", "r/book", *given, code=5)["error"]["errors"]

    always = {"source", "observed_at", "reason", "input_digest"}
    assert {*lacking()} == {"finding", "reference", *always}
    assert {*lacking("--finding", "absent")} == always
    advice = lacking("--finding", "exists")
    assert {*advice} == {"reference", *always}
    pasted = [*advice["input_digest"][0].split()[-2:], *advice["observed_at"][0].split()[-2:]]
    assert {*lacking("--finding", "absent", *pasted)} == {"source", "reason"}
    assert pasted[1] == bench.step("r/book")["evidence"]["intent"]["input_digest"]


def test_question_follows_the_servers_confirmation(bench, destination, cli, monkeypatch):
    stuck(bench, destination)
    monkeypatch.setattr(consent, "has_terminal", lambda: True)
    risk = ("act", "risk_duplicate", "r/book", "--reason", "Due today.")
    declined = cli(*risk, typed="n\n")
    assert (declined.exit_code, commands_taken(bench)) == (5, [])
    assert "this makes a second one" in declined.stderr.split("Authorize one more send?")[0]
    assert (cli(*risk, typed="y\n").exit_code, commands_taken(bench)) == (0, ["admin"])


def test_acceptance_is_not_completion_and_a_repeat_changes_nothing(bench, destination, cli):
    stuck(bench, destination, **KEYED)
    first = cli.json(*RETRY, "--operation-id", "once", "--actor", "someone else")
    assert (first["result"], first["follow_up"]["completion"]) == ("accepted", "pending")
    assert (first["poll_count"], first["timed_out"], first["follow_up_error"]) == (1, False, None)
    bench.work()
    again = cli.json(*RETRY, "--operation-id", "once")
    assert (again["operation"], again["follow_up"]["ending"]) == (
        first["operation"],
        "idempotent_retry",
    )
    assert commands_taken(bench) == ["admin"]


@pytest.mark.parametrize(("answer", "code"), [(created(), 0), (reply(503), 3)])
def test_wait_watches_until_the_step_is_at_rest(bench, destination, cli, answer, code):
    stuck(bench, destination, reply(503), answer, **KEYED)
    looks = []

    def work_before_the_third_look(method, path):
        looks.extend([path] * ("/operations/" in path))
        return bench.work() if len(looks) == 3 else None

    cli.before = work_before_the_third_look
    assert cli.json(*RETRY, "--wait", "--wait-interval", "10ms", code=code)["poll_count"] == 3


def test_wait_can_time_out(bench, destination, cli):
    stuck(bench, destination, **KEYED)
    said = cli.json(*RETRY, "--wait", "--wait-timeout", "0", code=4)
    assert (said["result"], said["timed_out"]) == ("accepted", True)


def test_failed_call_and_failed_follow_up_are_told_apart(bench, destination, cli):
    stuck(bench, destination, **KEYED)
    cli.after = lambda method, path: "502 Bad Gateway" if method == "POST" else None
    lost = cli.json(*RETRY, code=6)
    assert (lost["result"], lost["follow_up"]) == ("call_failed", None)
    cli.after = lambda method, path: (
        "502 Bad Gateway" if "/steps/" in path and method == "GET" else None
    )
    flags = lost["message"].split("repeat with ")[1].rstrip(".").split()
    unseen = cli.json(*RETRY, *flags, code=7)
    assert (unseen["result"], unseen["follow_up_error"]["code"]) == ("accepted", "unreachable")
    assert cli.json(*RETRY, code=1)["result"] == "precheck_failed"
    assert commands_taken(bench) == ["admin"]


def test_receipt_from_flags_and_its_errors_by_flag(bench, destination, cli):
    stuck(bench, destination)
    receipt = bench.receipt("r/book", reference="b-7")
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in receipt.items()]
    attach = ("act", "attach_receipt", "r/book", "-y")
    refused = cli(*attach, *flags[2:])
    assert (refused.exit_code, "--input-digest: " in refused.stderr) == (5, True)
    assert cli.json(*attach, *flags)["follow_up"]["ending"] == "manual_receipt"


def test_local_use_names_the_person_beside_the_account(bench, destination, cli):
    stuck(bench, destination, reply(422, {"error": "No."}))
    local = {
        "COUNTERFOIL_URL": None,
        "COUNTERFOIL_DATABASE": f"sqlite:///{bench.engine.store.file}",
    }
    cli.json(
        "act", "revise", "r/book", "-y", "--input", '{"amount": 4}', "--actor", "on call", **local
    )
    assert bench.step("r/book")["actor"] == f"on call (local:{getpass.getuser()})"
    assert cli("export", "r", **local).stdout.count("\n") == 3


def test_case_12_hostile_text_is_inert_and_numbers_keep_their_digits(bench, destination, cli):
    destination.on("POST /book", reply(422, {"error": HOSTILE}), created("0" + "9" * 20))
    bench.define(one_step(workflow={"outcome": "{{ input.memo }}"}))
    given = EXACT[:-1] + b', "memo": %s}' % json.dumps(HOSTILE).encode()
    bench.api("POST", "/runs", b'{"id": "r", "workflow": "w", "input": %s}' % given)
    bench.work()
    bench.start("w", "s", {"memo": "-2"})
    bench.work()
    bench.api("POST", "/runs/r/steps/book/notes", {"text": HOSTILE})
    reading = (["runs"], ["run", "r"], ["steps"], ["step", "r/book"], ["summary"])
    for arguments in (*reading, *([*each, "--output=json"] for each in reading), ["export"]):
        printed = cli(*arguments).stdout_bytes.decode()
        assert "{{ 7*7 }}" in printed
        assert printed.replace("\n", "").isprintable(), arguments
    for arguments in (["run", "r", "--output=json"], ["step", "r/book"], ["export", "r"]):
        assert "0.12345678901234567890123" in cli(*arguments).stdout
    assert cli.json("run", "r")["input"] == json.loads(given)

    table = cli("export", "--format", "csv").stdout_bytes.decode("utf-8-sig")
    first, second = csv.DictReader(io.StringIO(table))
    assert (first["outcome"][:5], second["outcome"]) == ("'=1+1", "'-2")
    assert second["references"] == "'0" + "9" * 20
    assert table.replace("\r\n", "", 3).isprintable()


def test_export_has_each_matching_step_once_and_says_that_it_is_whole(
    bench, destination, cli, monkeypatch
):
    monkeypatch.setattr(exports, "_FOUND_AT_ONCE", 2)
    stuck(bench, destination, reply(503))
    for n in range(4):
        bench.start("w", f"more-{n}", test=n == 2)
    file = bench.folder / "out.jsonl"
    assert cli("export", "--not-test", "--file", str(file)).exit_code == 0
    *lines, end = map(json.loads, file.read_text().splitlines())
    assert [each["run"] for each in lines[1::2]] == ["r", "more-0", "more-1", "more-3"]
    assert lines[1] == {"type": "step", **bench.step("r/book")}
    assert (lines[0]["type"], end["type"], end["runs"], end["steps"]) == ("run", "end", 4, 4)

    before = file.read_bytes()
    assert "no such run" in cli("export", "typo", "--file", str(file)).stderr
    assert "role viewer" in cli("export", "--file", str(file), who="initiator").stderr
    assert file.read_bytes() == before


@pytest.mark.parametrize("name", ["counterfoil.db", "counterfoil.db-wal", "counterfoil.yaml"])
def test_export_does_not_replace_the_store_or_the_definitions(bench, destination, cli, name):
    stuck(bench, destination)
    file = bench.folder / name
    file.touch()
    before = file.read_bytes()
    config = str(bench.folder / "counterfoil.yaml")
    assert "Name another --file" in cli("export", "--config", config, "--file", str(file)).stderr
    assert file.read_bytes() == before


def test_export_holds_one_step_at_a_time(bench):
    bench.define(one_step())
    for n in range(40):
        bench.start("w", f"r-{n}", {"text": "x" * 100_000})
    headers = {"Authorization": f"Bearer {bench.token('admin')}"}
    tracemalloc.start()
    try:
        size = sum(map(len, bench.client.get("/api/v1/export", headers=headers).iter_encoded()))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size / 3


def test_name_that_is_not_text_is_refused_without_a_traceback(bench, destination, cli):
    stuck(bench, destination, **KEYED)
    done = cli("pause", "adapter", "a/\udcff")
    assert (done.exit_code, "not found" in done.stderr) == (1, True)
