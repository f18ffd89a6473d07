"""Planted values reach their destinations, and no route, export, command or log shows them."""

import logging
import re
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest

from app import values
from app.engine.maintenance.verify import verify
from app.policy.model.enums import Role
from app.storage.runtime import runs
from app.web.app import create_app
from tests.support.guards import Delivery
from tests.support.mail import MailServer
from tests.support.people import Person
from tests.support.sensitive import MARKS, STATES, Planted, definitions
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases
PARTS = {"run_id": "r", "run": "r", "workflow": "w", "bulk_id": "b", "operation_id": "o"}
SEEDS = {"sqlite": 1, "postgresql": 2}


def paths(app, steps):
    for rule in app.url_map.iter_rules():
        # A page is a shell with the run's heading, so one step stands for them all.
        is_data = rule.arguments & {"name", "step"} and rule.rule.startswith("/api/")
        for step in (steps if is_data else ["derived"]) if "GET" in rule.methods else ():
            action = "retry" if "bulk" in rule.rule else "waive"
            given = {**PARTS, "name": step, "step": step, "action": action}
            yield rule.build({name: given.get(name, "x") for name in rule.arguments})[1]
    yield "/api/v1/export?format=csv"


def play(bench, destination, planted, marks):
    with closing(MailServer()) as mail:
        bench.define(definitions(marks, mail.port))
        planted.play(bench, destination, mail)
        assert planted.mail in mail.asked
    assert bench.api("POST", "/bulk-actions", {"id": "b", "action": "retry"}).status == 201
    bench.act("check", "r/form", operation_id="o")
    bench.work()
    assert {step["name"]: step["state"] for step in bench.run()["steps"]} == STATES


def shown_by_routes(bench, roles):
    app = create_app(bench.engine)
    for role in roles:
        person = Person.signed_in(app, role)
        for path in paths(app, STATES if role == "admin" else ["derived"]):
            answer = person.client.get(path)
            assert answer.status_code < 500 or path == "/readyz", path
            yield f"{role} {path}", f"{answer.headers}{answer.get_data().decode(errors='replace')}"


def shown_otherwise(bench, planted):
    with closing(Terminal(bench)) as terminal:
        commands = ["runs", "run r", "steps", "summary", "audit", "export"]
        for command in (*commands, "step r/derived"):
            done = terminal(*command.split())
            assert done.exit_code == 0, done.output
            yield command, done.output
    yield "stale", bench.try_to("retry", "r/derived", revision=999).text
    yield "guard", Delivery(bench, "other:operator", step="job").reply.text
    wrong = bench.try_to("withdraw", "r/queued", reference="no", reason="To see.")
    yield "withdrawal", wrong.text
    receipt = {**bench.receipt("r/queued", reference="no", business_result="done")}
    yield (
        "receipt",
        bench.try_to("attach_receipt", "r/queued", **receipt | {"input_digest": "0"}).text,
    )
    bad = {**planted.input, "card": {"number": planted.number + "x"}, "pin": str(planted.pin)}
    for path in ("/runs", "/run-previews"):
        answer = bench.api("POST", path, {"id": "bad", "workflow": "w", "input": bad})
        assert answer.json["errors"].keys() == {"input.card.number", "input.pin"}
        yield path, answer.text


def digests_that_confirm_a_guess(bench):
    with bench.engine.read_only_unmasked() as uow:
        stored = repr(runs.load_events(uow.conn, uow.find("r").number))
    return set(re.findall("sha256:([0-9a-f]{64})", stored))


def test_marking_later_hides_the_values_from_every_role(bench, destination, database_kind, caplog):
    caplog.set_level(logging.DEBUG, "counterfoil")
    planted = Planted(SEEDS[database_kind])
    play(bench, destination, planted, [])
    # The same reading finds them while they are not marked.
    for path in ("/summary", "/bulk-actions/b", *(f"/runs/r/steps/{name}" for name in STATES)):
        assert planted.found_in(bench.api("GET", path).text), path
    assert bench.count(f"query={planted.number}") == len(STATES)
    bench.define(definitions())
    assert_hidden(bench, planted, [role.value for role in Role], caplog)
    assert_no_guess_is_confirmed(bench, planted)
    assert verify(bench.engine).differences == []


@pytest.mark.sqlite_only
def test_marked_values_reach_their_destinations_and_no_view(bench, destination, caplog):
    caplog.set_level(logging.DEBUG, "counterfoil")
    planted = Planted(3)
    play(bench, destination, planted, MARKS)
    assert (
        destination.got("POST /whole")[0].json
        == planted.input
        == planted.job.answer["call"]["input"]
    )
    assert not any(b"[sensitive" in each.body for each in destination.received)
    headers = {"Authorization": f"Bearer {bench.token('admin')}"}
    exported = bench.client.get("/api/v1/export", headers=headers).text
    assert len(exported.splitlines()) == len(STATES) + 2
    assert not planted.found_in(exported + caplog.text)


def assert_hidden(bench, planted, roles, caplog):
    digests = digests_that_confirm_a_guess(bench)
    seen = dict((*shown_by_routes(bench, roles), *shown_otherwise(bench, planted)))
    for where, text in {**seen, "log": caplog.text}.items():
        assert not planted.found_in(text), where
        assert not digests & {*re.findall("[0-9a-f]{64}", text)}, where
    assert len(digests) > 15
    assert sum("order-4711" in text for text in seen.values()) > 15


def assert_no_guess_is_confirmed(bench, planted):
    guesses = (planted.number, planted.number[-5:], planted.names[0][:5], str(planted.pin + 1))
    for guess in (*guesses, planted.user, f"acct-{planted.user}", "[sensitive]", "card_declined"):
        for name in ("query", "reason"):
            assert bench.count(f"{name}={quote(guess)}") == 0, (name, guess)
    assert planted.number not in bench.api("GET", "/summary?query=window").text
    assert bench.count("query=ORDER-47") == bench.count("query=window") == len(STATES)
    assert bench.count("query=ch_1") == bench.count("query=r/whole") == 1
    assert bench.count("reason=rejected") == [*STATES.values()].count("rejected")
    exported = bench.client.get(
        f"/api/v1/export?format=csv&query={planted.number}",
        headers={"Authorization": f"Bearer {bench.token('admin')}"},
    )
    assert len(exported.text.splitlines()) == 1

    guess = {"id": "guess", "workflow": "w", "input": planted.input}
    for who, count in (("admin", 0), ("initiator", 1)):
        assert len(bench.api("POST", "/run-previews", guess, who).json["alike"]) == count
        assert (
            bench.get(f"/runs?input_digest={values.digest(planted.input)}", who)["total"] == count
        )


@pytest.mark.sqlite_only
def test_no_view_goes_round_the_masked_reader():
    folder = Path(runs.__file__).parents[2]
    direct = re.compile(
        r"load_events|load_payloads|runs\.load\(|read_only_unmasked|\.transaction\("
    )
    views = [file for part in ("api", "web") for file in (folder / part).rglob("*.py")]
    assert len(views) > 40
    assert [file.name for file in views if direct.search(file.read_text())] == []
