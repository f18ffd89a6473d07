"""The `counterfoil` command, run as its users run it."""

import json

import pytest
from click.testing import CliRunner

from app.cli.files.json_inputs import BadInput, id_for, inputs_in
from app.cli.main import counterfoil
from tests.support.definitions import one_step
from tests.support.destination import created, hang_up

LINES = '{"n": 1}\n{"n": 2}\n'


def test_from_init_to_a_first_run(stack, destination):
    destination.on("POST /orders", created("o-1"))
    assert "counterfoil init" in stack.cli("check").stderr
    assert stack.cli("init").returncode == 0
    assert "left as it is" in stack.cli("init").stderr
    said = stack.cli("check").stdout
    assert "A write in doubt is never repeated." in said
    assert "not set here: ORDERS_URL" in said

    stack.environment["ORDERS_URL"] = destination.url
    stack.serve()
    for note in ("Done", "Started before"):
        done = stack.cli("start", "order", "--input", "-", "--wait", stdin='{"item": "tea"}')
        assert (done.returncode, note in done.stdout) == (0, True)
    assert [each.json for each in destination.received] == [{"item": "tea"}]


def test_bad_definitions_stop_every_command_before_anything_is_stored(stack):
    stack.define("adapters:\n  a:\n    htpp: {}\n")
    for command in (["check"], ["serve", "--port", "0"], ["worker"]):
        done = stack.cli(*command)
        assert done.returncode == 1
        assert done.stderr.startswith("counterfoil.yaml:3: adapters.a.htpp: Unknown field.")
    problem = json.loads(stack.cli("check", "--output", "json").stdout)
    assert (problem["code"], problem["problems"][0]["line"]) == ("invalid_definitions", 3)
    assert not stack.database.exists()


@pytest.mark.parametrize(
    "command",
    [
        "pause adapter book", "resume adapter book", "steps --dead", "runs", "summary", "audit",
        "export", "bulk stop --all --yes", "act stop r --yes", "trial-alert", "token list",
        "token revoke desk", "user list", "user disable desk", "user role desk viewer",
    ],
)  # fmt: skip
def test_no_command_answers_from_a_store_that_it_has_just_made(tmp_path, command):
    (config := tmp_path / "counterfoil.yaml").write_text(one_step())
    done = CliRunner().invoke(counterfoil, [*command.split(), "--config", str(config)])
    assert (done.exit_code, done.stdout) == (1, "")
    assert f"There is no store at {tmp_path / 'counterfoil.db'}." in done.stderr
    assert [*tmp_path.iterdir()] == [config]


def test_a_backups_own_time_is_taken_by_restore_and_the_audit_list_says_only_what_is(tmp_path):
    def cli(*words):
        return CliRunner().invoke(counterfoil, [*words, "--config", str(tmp_path / "c.yaml")])

    (tmp_path / "c.yaml").write_text(one_step())
    cli("token", "create", "desk", "--role", "viewer")
    at = json.loads(cli("backup", str(tmp_path / "copy"), "--output", "json").stdout)["at"]
    assert "and its zone" in cli("restore", "--in-place", "--since", at[:10]).stderr
    assert cli("restore", "--in-place", "--since", at, "--revoke-access").exit_code == 0
    said = cli("audit", "--since", "2h").stdout
    assert ("passwords were revoked." in said, "none" in said) == (True, False)
    assert cli("audit", "--until", "2h").stdout == "No entries match.\n"


def test_second_server_on_the_port_changes_nothing(stack):
    stack.define(one_step()).serve()
    version = stack.get("/definitions")["version"]
    done = stack.define(one_step(timeout="1s")).cli("serve", "--port", str(stack.port))
    assert (done.returncode, "Address already in use" in done.stderr) == (1, True)
    assert stack.get("/definitions")["version"] == version


@pytest.mark.parametrize("database", ["words", "sqlite://", "sqlite:///no/such/folder/a.db"])
def test_database_that_cannot_be_used_is_named_without_a_traceback(stack, database):
    done = stack.cli("token", "create", "a", "--role", "admin", "--database", database)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)


def test_token_starts_runs_by_url_until_it_is_revoked(stack, destination):
    destination.on("POST /book", created(), hang_up)
    token = stack.cli("token", "create", "desk", "--role", "initiator").stdout.removesuffix("\n")
    stack.define(one_step(concurrency=1)).serve()
    start = ("start", "w", "--input", "-", "--url", stack.url, "--token", token, "--id", "day")
    done = stack.cli(*start, "--wait", "--output", "json", stdin=LINES)
    runs = json.loads(done.stdout)["items"]
    assert [(run["id"][:4], run["state"]) for run in runs] == [("day-", "closed"), ("day-", "open")]
    assert done.returncode == 3

    [listed] = json.loads(stack.cli("token", "list", "--output", "json").stdout)["items"]
    assert stack.cli("token", "revoke", listed["id"]).returncode == 0
    assert (
        json.loads(stack.cli(*start, "--output", "json", stdin=LINES).stdout)["code"]
        == "unauthorized"
    )


@pytest.mark.parametrize(
    ("last", "said"),
    [('{"m": 1}', ":1502: input.n: This field is required."), ('{"n": 0}', "same as on line 1")],
)
def test_one_bad_line_in_a_long_file_starts_nothing(stack, last, said):
    stack.define(one_step(workflow={"input": {"required": ["n"]}})).serve("--no-worker")
    lines = "".join(f'{{"n": {number}}}\n' for number in range(1500))
    done = stack.cli("start", "w", "--input", "-", stdin=f"{lines}\n{last}")
    assert (done.returncode, said in done.stderr) == (1, True)
    assert stack.get("/runs")["total"] == 0


def test_pause_and_resume(stack, destination):
    destination.on("POST /book", created())
    stack.define(one_step()).serve()
    assert "Did you mean `book`?" in stack.cli("pause", "adapter", "boko").stderr
    assert stack.cli("pause", "adapter", "book").returncode == 0
    stack.start("w")
    assert stack.settled("r/book")["state"] == "policy_blocked"
    assert stack.cli("resume", "adapter", "book").returncode == 0
    stack.wait_for("r/book", state="resolved")


def test_terminal_gets_no_escapes(stack):
    said = stack.define(one_step(effect="a \x1b[2J booking")).cli("check").stdout
    assert "a \\u001b[2J booking" in said


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n").encode(),
        ("\n" + LINES.replace("\n", " \n\n")).encode(),
        LINES.replace("\n", "\r").encode(),
        LINES.rstrip().encode(),
    ],
)
def test_input_file_as_people_save_it(saved):
    assert [value for _, value in inputs_in(saved, "f")] == [{"n": 1}, {"n": 2}]


def test_id_follows_the_inputs_meaning_and_not_its_spelling():
    made = id_for("w", {"a": "é", "n": 20}, test=False)
    assert id_for("w", {"n": 20.0, "a": "e\u0301"}, test=False) == made
    others = [("w", {"a": "é", "n": "20"}, False), ("w", {"a": "é", "n": 20}, True)]
    others += [("w", {"a": "é", "n": 10**40 + last}, False) for last in (0, 1)]
    others += [("w", {"a": "\n\u0303", "n": 20}, False)]
    assert made == "run-0bb5c95f4d79af1cf689"  # As in every release.
    assert len({made, *(id_for(*other) for other in others)}) == 6


def test_one_value_may_span_lines():
    assert inputs_in('{\n "n": "a\u2028b"\n}\n'.encode(), "f") == [(1, {"n": "a\u2028b"})]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b" \n", "f is empty"),
        (b'{"n": 1}\n\n{"n": }\n', "f:3: This is not JSON"),
        (b'{\n"n": 1,\n}', "f:[23]: This is not JSON"),
        (b'{"n": 1, "n": 2}', "f:1: .*appears twice"),
        (b'{"n": "caf\x81"}', "not text in UTF-8"),
        (b'{"n": "\\ud800"}', "f:1: input.n: "),
    ],
)
def test_bad_input_file_names_its_line(content, said):
    with pytest.raises(BadInput, match=said):
        inputs_in(content, "f")
