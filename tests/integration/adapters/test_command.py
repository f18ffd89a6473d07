"""The command adapter, with real processes."""

import asyncio
import hashlib
import json
import os
import sys
import time

import psutil
import pytest

from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from app.engine.worker.leases import Report
from tests.support.definitions import adapter, document, lookup
from tests.support.destination import hang_up, reply
from tests.support.keys import key_of
from tests.support.stack import until

CODES = {"succeeded": [0, 9], "rejected": [2], "retryable": [75], "rate_limited": [76]}
DONE = """echo '{"id": "x-1"}'"""
# The second process outlives the first, and ignores a polite request to end.
LINGER = "trap '' TERM; sleep 600 & echo $$ $! > pids.new; mv pids.new pids; "
MIRROR = """
import json, os, sys
print(json.dumps({"id": 1, "argv": sys.argv[1:], "env": dict(os.environ), "in": sys.stdin.read()}))
"""


def shell(script, *arguments, **more):
    return {"run": ["sh", "-c", script, "sh", *arguments], **more}


def mirror(*arguments, **more):
    return {"run": [sys.executable, "-IS", "-c", MIRROR, *arguments], **more}


def definitions(command, **contract):
    job = {"effect": "a job", "command": command, "reference": "{{ reply.json.id }}", **contract}
    job = {name: value for name, value in job.items() if value is not None}
    return document({"job": job}, {"job": {"adapter": "job"}})


def attempt(bench, command, given=None, **contract):
    bench.define(definitions(command, **contract)).start("w", input=given)
    bench.work()
    return bench.step("r/job")


def said(step):
    return step["evidence"]["observations"][-1]["text"]


def have_ended(folder):
    def is_over(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return until(lambda: all(map(is_over, map(int, (folder / "pids").read_text().split()))))


@pytest.mark.parametrize(
    ("ending", "state", "error", "words"),
    [
        (DONE, "resolved", None, "gave the reference x-1."),
        (f"{DONE}; exit 9", "resolved", None, "gave the reference x-1."),
        ("""echo '{"why": "Too big"}'; exit 2""", "rejected", "rejected", "reason: Too big."),
        ("echo No such user >&2; exit 2", "rejected", "rejected", "It said: No such user"),
        ("exit 75", "retryable", "refused_for_now", "had no effect"),
        ("exit 76", "rate_limited", "rate_limited", "code 76"),
        (f"{DONE}; exit 1", "unknown", "undeclared_status", "code 1"),
        (f"{DONE}; kill -KILL $$", "unknown", "killed", "SIGKILL"),
        (f"{DONE}; kill -TERM 0", "unknown", "killed", "SIGTERM"),
        ("echo done", "unknown", "no_reference", "not JSON"),
        ("yes", "unknown", "reply_too_large", "8 MiB"),
        ("seq 200000 >&2; exit 3", "unknown", "undeclared_status", "199999 200000"),
    ],
)
def test_each_ending_shows_only_what_is_declared(bench, ending, state, error, words):
    command = shell(f"echo >> ran; {ending}", exit_codes=CODES)
    step = attempt(bench, command, reason="{{ reply.json.why }}", retry={"attempts": 2})
    assert (step["state"], step["error"]) == (state, error)
    assert words in said(step)
    assert "HTTP" not in said(step)
    bench.work(2)
    runs = len((bench.folder / "ran").read_text())
    assert runs == (2 if state in ("retryable", "rate_limited") else 1)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ({"run": ["./missing"]}, "./missing: No such file"),
        ({"run": ["./counterfoil.db"]}, "Permission denied"),
        ({"run": ["true"], "directory": "missing"}, "missing: No such file"),
        ({"run": ["true", "{{ 'x' * 3000 }}{{ input.long }}"]}, "too long"),
    ],
)
def test_program_that_cannot_start_was_not_sent(bench, command, cause):
    step = attempt(bench, command, {"long": "x" * 1_047_000})
    assert (step["state"], step["error"]) == ("retryable", "not_started")
    assert cause in said(step)


def test_nothing_starts_once_the_lease_is_gone(bench):
    bench.define(definitions(shell("echo > ran"))).start("w")
    claims = bench.claim()
    bench.time += 31
    [report] = bench.send(claims)
    assert (report.attempt_result.observation.code, (bench.folder / "ran").exists()) == (
        "withheld",
        False,
    )


def test_case_12_program_gets_its_data_as_data_in_a_clean_environment(bench, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_TOKEN", "not for the program")
    bench.environment["API_TOKEN"] = "tok-12345678"
    given = {"name": "a b; $(id) `id` 'é' * {{ 7*7 }}\n", "n": 9007199254740993, "all": ["-x", ""]}
    command = mirror(
        *("{{ input.name }}", "--n=-{{ input.n }}", "--", "{{ input.all }}"),
        environment={"API_TOKEN": "{{ env('API_TOKEN') }}", "NAME": "{{ input.name }}"},
    )
    step = attempt(bench, command, given, result="{{ reply.json }}")
    seen = step["result"]
    assert seen["argv"] == [given["name"], "--n=-9007199254740993", "--", "-x", ""]
    assert json.loads(seen["in"]) == given
    assert len(seen["env"].pop("COUNTERFOIL_KEY_UUID")) == 36
    seen["env"].pop("__CF_USER_TEXT_ENCODING", None)  # macOS adds it to every process.
    assert seen["env"] == {
        "COUNTERFOIL_KEY": key_of("r/job"),
        "API_TOKEN": "[redacted]",
        "NAME": given["name"],
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
    }
    assert step["evidence"]["requests"][0]["headers"]["API_TOKEN"] == "[secret API_TOKEN]"
    assert not any(b"tok-1234" in file.read_bytes() for file in bench.folder.glob("*.db*"))


def test_secret_of_several_lines_is_kept_out_of_the_errors(bench):
    bench.environment["PEM"] = "first-line-of-it\nsecond\nthird\nfourth-line-of-it"
    command = shell('echo "bad $PEM" >&2; exit 1', environment={"PEM": "{{ secret('PEM') }}"})
    assert "It said: bad [redacted]" in said(attempt(bench, command))


@pytest.mark.parametrize("value", ["--force", "-", -5, ["a", "-rf"], "a\0b", None, {"a": 1}])
def test_case_12_value_that_is_no_plain_argument_is_refused(bench, value):
    step = attempt(bench, shell("echo > ran", "{{ input.value }}"), {"value": value})
    assert (step["error"], (bench.folder / "ran").exists()) == ("request_invalid", False)
    assert "command.run.4" in step["claim"]


def test_double_dash_of_a_wrapper_does_not_let_options_through(bench):
    step = attempt(bench, {"run": ["env", "--", "ls", "{{ input.a }}"]}, {"a": "-R"})
    assert step["error"] == "request_invalid"


def test_program_need_not_read_its_input(bench):
    assert attempt(bench, shell(DONE), {"text": "x" * 900_000})["references"] == ["x-1"]


@pytest.mark.parametrize("then", ["wait", DONE])
def test_deadline_ends_the_whole_group(bench, then):
    step = attempt(bench, shell(LINGER + then), timeout="2s")
    assert (step["state"], step["error"]) == ("unknown", "timed_out")
    assert have_ended(bench.folder)


def test_nothing_of_a_finished_command_stays_behind(bench):
    step = attempt(bench, shell(f"sleep 600 > /dev/null 2>&1 & echo $! > pids; {DONE}"))
    assert step["ending"] == "verified_success"
    assert have_ended(bench.folder)


def disturbed(bench, script, timeout, disturb):
    """`disturb` gets the worker's task once the script runs, and holds up the worker's loop."""
    bench.define(definitions(shell(script), timeout=timeout)).start("w")
    [claim] = bench.claim()

    async def sending():
        sender = Sender(bench.folder)
        task = asyncio.create_task(sender.perform(claim.call, Gate(lambda: True), bench.now))
        while not ((bench.folder / "pids").exists() or task.done()):
            await asyncio.sleep(0.005)
        disturb(task)
        await sender.close()
        return await task

    bench.record([Report(claim.lease, asyncio.run(sending()))])
    return bench.step("r/job")


def test_shutdown_ends_the_whole_group_and_leaves_a_doubt(bench):
    step = disturbed(bench, LINGER + "wait", "10m", lambda task: task.cancel())
    assert (step["state"], step["error"]) == ("unknown", "interrupted")
    assert have_ended(bench.folder)


def test_command_keeps_its_deadline_while_the_worker_is_frozen(bench):
    step = disturbed(bench, LINGER + "wait", "2s", lambda _: have_ended(bench.folder))
    assert (step["state"], step["error"]) == ("unknown", "timed_out")


def test_success_is_still_read_by_a_worker_that_was_frozen_past_the_deadline(bench):
    def freeze(_):
        (bench.folder / "go").touch()
        time.sleep(2.3)

    script = f"echo > pids; until test -e go; do sleep 0.02; done; {DONE}"
    assert disturbed(bench, script, "2s", freeze)["references"] == ["x-1"]


def test_command_does_not_outlive_a_killed_worker(stack):
    stack.define(definitions(shell(LINGER + "wait"), timeout="10m"))
    server = stack.serve()
    stack.start("w")
    until((stack.folder / "pids").exists, "the command")
    stack.kill(server)
    assert have_ended(stack.folder)


def test_command_looks_up_a_write_of_any_kind(bench, destination):
    destination.on("POST /book", hang_up)
    query = {
        "command": shell('echo "$COUNTERFOIL_KEY" >> asked; cat found'),
        "references": "{{ reply.json }}",
        "absent_after": "1m",
    }
    bench.define(document({"book": adapter("book", lookup=query)}, {"job": {"adapter": "book"}}))
    bench.start("w")
    bench.work(70)  # `cat` fails, which rules nothing out.
    assert (bench.step("r/job")["state"], len(destination.received)) == ("unknown", 1)
    assert "No such file" in said(bench.step("r/job"))
    (bench.folder / "found").write_text('["b-7"]')
    bench.work(300)
    assert (bench.step("r/job")["references"], len(destination.received)) == (["b-7"], 1)
    assert {*(bench.folder / "asked").read_text().split()} == {key_of("r/job")}


def test_absence_by_http_lets_a_command_run_again(bench, destination):
    destination.on("GET /book", reply(200, {"data": []}))
    command = shell(f"test -e ran || {{ echo > ran; exit 1; }}; {DONE}")
    assert attempt(bench, command, lookup=lookup())["state"] == "unknown"
    bench.work(59)
    assert bench.step("r/job")["state"] == "unknown"
    bench.work(60)
    assert bench.step("r/job")["ending"] == "verified_success"


def test_command_polls_queued_work(bench):
    poll = {"command": {"run": ["cat", "{{ reference }}"]}, "done": "{{ reply.json.done }}"}
    assert attempt(bench, shell(DONE), progress=poll)["state"] == "accepted"
    (bench.folder / "x-1").write_text('{"done": true}')
    bench.work(31)
    assert bench.step("r/job")["ending"] == "verified_success"


def download(bench, who="operator"):
    headers = {"Authorization": f"Bearer {bench.token(who)}"}
    return bench.client.get("/api/v1/runs/r/steps/job/artifact", headers=headers)


PAGE = b"<script>1</script>\xff\x00"
FETCH = {"command": None, "http": {"url": "{{ env('URL') }}/make"}}


@pytest.mark.parametrize(
    ("contract", "content", "filename"),
    [
        ({"command": {"run": ["cat", "page"]}, "filename": "report.html"}, PAGE, "report.html"),
        (
            {"command": shell(DONE), "result": {"z": "{{ 1.25 * 2 }}", "a": "{{ reply.json.id }}"}},
            b'{"a":"x-1","z":2.5}',
            "output.json",
        ),
        (FETCH, PAGE, "output.html"),
    ],
)
def test_output_is_downloaded_as_the_bytes_its_digest_names(
    bench, destination, contract, content, filename
):
    (bench.folder / "page").write_bytes(PAGE)
    destination.on("POST /make", reply(200, PAGE, Content_Type="text/html; charset=utf-8"))
    step = attempt(bench, **contract, mode="compute", reference=None)
    got, digest = download(bench), f"sha256:{hashlib.sha256(content).hexdigest()}"
    assert (got.data, step["references"]) == (content, [digest])
    assert step["evidence"]["artifact"] == {"digest": digest, "bytes": len(content)}
    assert (got.mimetype, got.headers["X-Content-Type-Options"]) == (
        "application/octet-stream",
        "nosniff",
    )
    assert got.headers["Content-Disposition"] == f"attachment; filename={filename}"
    assert download(bench, "initiator").status_code == 403


def test_failed_computation_is_retryable_and_has_no_output(bench):
    step = attempt(bench, shell("echo half; kill $$"), mode="compute", reference=None)
    assert (step["state"], download(bench).status_code) == ("retryable", 404)


def test_output_that_holds_a_secret_is_not_kept(bench):
    bench.environment["TOKEN"] = "tok-12345678"
    command = shell('printf "\\377$TOKEN"', environment={"TOKEN": "{{ secret('TOKEN') }}"})
    step = attempt(bench, command, mode="compute", reference=None)
    assert (step["evidence"]["artifact"], download(bench).status_code) == (None, 404)
    assert "not kept, since it holds a secret" in said(step)


def test_contract_is_said_in_words(bench):
    step = attempt(bench, {"run": ["true"], "exit_codes": {"rejected": [1, 2]}})
    sentences = bench.get("/definitions")["adapters"][0]["sentences"]
    assert sentences == step["evidence"]["intent"]["guarantees"]
    assert "Exit code 2 means a rejection, with no effect." in sentences
    assert "Exit code 1 does too, although it is declared: a crash also gives it." in sentences


@pytest.mark.parametrize("meaning", ["rejected", "retryable", "rate_limited"])
@pytest.mark.parametrize("code", [1, 137])
def test_exit_code_of_a_crash_never_shows_that_nothing_was_done(bench, meaning, code):
    step = attempt(bench, shell(f"exit {code}", exit_codes={meaning: [code]}))
    assert (step["state"], step["error"]) == ("unknown", "undeclared_status")


@pytest.mark.parametrize(
    ("command", "contract", "fix"),
    [
        ({"run": "ls -l"}, {}, "There is no shell"),
        ({"run": ["{{ input.program }}"]}, {}, "cannot come from data"),
        ({"run": ["./bin/{{ run.id }}"]}, {}, "cannot come from data"),
        ({"run": ["/bin/bash", "-o", "pipefail", "-c", "echo {{ input.a }}"]}, {}, "as code"),
        ({"run": ["timeout", 5, "sh", "-c", "echo {{ input.a }}"]}, {}, "as code"),
        ({"run": ["env", "A=1", "python3", "{{ input.script }}"]}, {}, "as code"),
        ({"run": ["ssh", "host", "rm", "{{ input.a }}"]}, {}, "as code"),
        ({"run": ["a"], "environment": {"PATH": "{{ input.a }}"}}, {}, "chooses code"),
        ({"run": ["a"], "directory": "{{ input.a }}"}, {}, "`input` is not known here"),
        ({"run": ["a", "{{ secret('KEY') }}"]}, {}, "Put it in `environment`"),
        ({"run": ["a", "--token={{ env('API_TOKEN') }}"]}, {}, "Put it in `environment`"),
        ({"run": ["a", True]}, {}, "in quotes"),
        ({"run": ["a"], "environment": {"COUNTERFOIL_KEY": "x"}}, {}, "sets this itself"),
        ({"run": ["a"], "exit_codes": {"rejected": [0]}}, {}, "already means `succeeded`"),
        ({"run": ["a"], "exit_codes": {"rejected": [-9]}}, {}, "0 to 255"),
        ({"run": ["a"]}, {"rejected": "{{ reply.status != 0 }}"}, "exit_codes"),
        ({"run": ["a"]}, {"reference": None}, "needs the name of its effect"),
        ({"run": ["a"]}, {"filename": "a.pdf"}, "mode: compute"),
        ({"run": ["a"]}, {"mode": "compute", "filename": "../a"}, "up to 100 letters"),
        ({"run": ["a"]}, {"lookup": lookup(command={"run": ["b"]})}, "either `http` or"),
    ],
)
def test_unsound_definition_is_refused_with_its_fix(command, contract, fix):
    with pytest.raises(DefinitionsError, match=fix):
        from_text(definitions(command, **contract))
