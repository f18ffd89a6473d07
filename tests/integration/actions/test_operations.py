"""Rule 13: a command is applied once, and only to the revision that its author saw."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.definitions import KEYED, lookup, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases

REFUSED = reply(422, {"error": "too_much"})


def twenty_at_once(stack, destination, operation_id):
    destination.on("POST /book", REFUSED, created())
    stack.define(one_step()).serve()
    stack.start("w")
    revision = stack.wait_for("r/book", state="rejected")["revision"]

    def retry(number):
        return stack.try_to("retry", "r/book", revision=revision, operation_id=operation_id(number))

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(retry, range(20)))
    stack.wait_for("r/book", state="resolved")
    assert len(destination.received) == 2
    return answers


def test_twenty_commands_on_one_revision_give_one_acceptance(stack, destination):
    answers = twenty_at_once(stack, destination, lambda number: f"op{number}")
    outcomes = Counter((answer.status, answer.json["code"]) for answer in answers)
    assert outcomes == {(202, None): 1, (409, "stale_revision"): 19}


def test_twenty_commands_with_one_id_give_one_effect_and_the_same_answer(stack, destination):
    answers = twenty_at_once(stack, destination, lambda _: "op")
    assert {(answer.status, answer.text) for answer in answers} == {(202, answers[0].text)}


@pytest.fixture
def rejected(bench, destination):
    destination.on("POST /book", REFUSED, created())
    bench.define(one_step()).start("w", input={"amount": 500, "account": 9007199254740993})
    bench.work()
    return bench.step("r/book")


def test_acceptance_and_completion_are_shown_apart(bench, rejected):
    assert bench.api("GET", "/operations/op").status == 404
    accepted = bench.act("retry", "r/book", operation_id="op")
    assert (accepted["status"], accepted["completion"]) == ("accepted", "pending")
    assert bench.get("/operations/op") == accepted
    bench.work()
    done = bench.get("/operations/op")
    assert (done["completion"], "x-1" in done["message"]) == ("completed", True)
    assert (
        bench.act("retry", "r/book", operation_id="op", revision=rejected["revision"]) == accepted
    )


def test_id_cannot_be_used_for_another_command_or_by_another_person(bench, rejected):
    fields = {"operation_id": "op", "revision": rejected["revision"]}
    bench.act("retry", "r/book", **fields)
    assert bench.try_to("stop", "r/book", **fields).json["code"] == "id_in_use"
    assert bench.try_to("retry", "r/book", "operator", **fields).json["code"] == "id_in_use"
    assert bench.api("GET", "/operations/op", who="initiator").status == 404


def test_stale_command_changes_nothing_and_says_what_changed(bench, destination):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": [{"id": "x-82"}]}))
    bench.define(one_step(**KEYED, lookup=lookup())).start("w")
    bench.work()
    seen = bench.step("r/book")["revision"]
    bench.work(5)
    before = bench.step("r/book")
    answer = bench.try_to("retry", "r/book", revision=seen, operation_id="op")
    assert (answer.status, answer.json["code"]) == (409, "stale_revision")
    assert answer.json["detail"] == (
        "Your action was not applied. While you were reading, the booking was verified as x-82."
    )
    assert answer.json["current"] == before == bench.step("r/book")
    stored = bench.get("/operations/op")
    assert (stored["status"], stored["code"]) == ("refused", "stale_revision")


def test_conflict_names_the_other_person(bench, rejected):
    bench.act("stop", "r/book", who="night:operator")
    answer = bench.try_to("retry", "r/book", revision=rejected["revision"])
    assert "night stopped the remaining work" in answer.json["detail"]


def test_refusal_stays_a_refusal_after_its_cause_has_passed(bench, destination):
    destination.on("POST /book", reply(429, Retry_After=90))
    bench.define(one_step()).start("w")
    bench.work()
    assert bench.try_to("retry", "r/book", operation_id="op").status == 409
    bench.wait(100)
    assert bench.try_to("retry", "r/book", operation_id="op").status == 409
    bench.act("retry", "r/book")


def test_case_5_revised_input_gets_a_new_key_and_keeps_the_history(bench, destination, rejected):
    for changes, field in (({"account": 1}, "input.account"), ({"amount": 500}, "input")):
        answer = bench.try_to("revise", "r/book", input=changes, operation_id="op")
        assert [*answer.json["errors"]] == [field]
    assert bench.step("r/book") == rejected
    bench.act("revise", "r/book", input={"amount": 400}, operation_id="op")
    bench.work()
    step = bench.step("r/book")
    assert [each["key"] for each in step["attempts"]] == [key_of("r/book"), key_of("r/book", 2)]
    assert destination.received[1].body == b'{"amount":400,"account":9007199254740993}'
    assert bench.run()["input"]["amount"] == 400


def test_case_5_step_in_doubt_cannot_be_revised(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step()).start("w")
    bench.work()
    answer = bench.try_to("revise", "r/book", input={"amount": 400})
    assert (answer.status, answer.json["code"]) == (409, "action_unavailable")


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("approve", {}),
        ("risk_duplicate", {}),
        ("accept_uncertainty", {"proceed": True}),
        ("waive", {"proceed": True}),
    ],
)
def test_risk_is_for_admins_and_needs_a_reason(bench, rejected, name, fields):
    assert bench.try_to(name, "r/book", "operator", reason="Because.", **fields).status == 403
    assert [*bench.try_to(name, "r/book", reason=" ", **fields).json["errors"]] == ["reason"]


def test_note_is_added_once_for_its_operation_id(bench, rejected):
    path, note = "/runs/r/steps/book/notes", {"text": "Rang them.", "operation_id": "n-1"}
    first, again = (bench.api("POST", path, note) for _ in range(2))
    assert (again.status, again.json) == (201, first.json)
    assert bench.api("POST", path, {**note, "text": "Other."}).json["code"] == "id_in_use"
    assert bench.api("POST", path, note, "operator").json["code"] == "id_in_use"
    for _ in range(2):
        bench.api("POST", path, {"text": "Rang them."})
    assert [each["operation_id"] for each in bench.step("r/book")["notes"]] == ["n-1", None, None]


def test_note_keeps_its_author_and_moves_no_revision(bench, rejected):
    text = "Rang support.\n<b>{{ 7*7 }}</b> {key}"
    assert bench.api("POST", "/runs/r/steps/book/notes", {"text": text}, "operator").status == 201
    step = bench.step("r/book")
    assert [(note["author"], note["text"]) for note in step["notes"]] == [("operator", text)]
    assert step["revision"] == rejected["revision"]
