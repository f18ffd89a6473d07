"""Starting and reading runs, tokens and roles, problems and limits."""

import json
import re

import pytest

from app.engine.commands import controls
from app.storage.accounts import accounts
from tests.support.definitions import one_step
from tests.support.destination import created, hang_up, reply

pytestmark = pytest.mark.both_databases

SCHEMA = {
    "type": "object",
    "required": ["amount"],
    "properties": {"amount": {"type": "number", "multipleOf": 0.01}},
}
RUN = {"id": "r", "workflow": "w", "input": {"amount": 19.9, "memo": "a"}}


@pytest.fixture
def api(bench):
    return bench.define(one_step(workflow={"input": SCHEMA})).api


def nested(depth):
    return {"amount": 1, "a": json.loads("[" * (depth - 1) + "]" * (depth - 1))}


def test_same_run_again_is_the_same_run(api):
    assert api("POST", "/runs", RUN).status == 201
    again = b'{"input": {"memo": "a", "amount": 19.90}, "workflow": "w", "id": "r"}'
    assert api("POST", "/runs", again).status == 200
    assert api("GET", "/steps").json["total"] == 1


@pytest.mark.parametrize(
    ("change", "who"),
    [
        ({"input": {"amount": 1}}, "admin"),
        ({"workflow": "other"}, "admin"),
        ({"test": True}, "admin"),
        ({}, "operator"),
    ],
)
def test_same_id_for_another_intent_is_a_conflict(api, change, who):
    api("POST", "/runs", RUN)
    answer = api("POST", "/runs", {**RUN, **change}, who)
    assert (answer.status, answer.json["code"]) == (409, "id_in_use")
    assert answer.headers["Content-Type"] == "application/problem+json"


def test_repeat_is_recognised_after_the_workflow_has_changed(bench, api):
    api("POST", "/runs", RUN)
    bench.define(one_step(workflow={"input": {"required": ["other"]}}))
    assert api("POST", "/runs", RUN).status == 200


@pytest.mark.parametrize("key", ["k-1", '"k-1"'])
def test_idempotency_key_stands_for_the_id(api, key):
    body = {"workflow": "w", "input": RUN["input"]}
    assert [*api("POST", "/runs", body).json["errors"]] == ["id"]
    assert api("POST", "/runs", body, **{"Idempotency-Key": key}).json["id"] == "k-1"


@pytest.mark.parametrize(
    ("change", "field"),
    [
        *[({"id": bad}, "id") for bad in ("", "-a", "a/b", "a b", "é", "a\n", "a" * 101, 7)],
        ({"workflow": "\ud800"}, "workflow"),
        ({"workflow": None}, "workflow"),
        ({"inptu": {}}, "inptu"),
        ({"test": "yes"}, "test"),
        ({"input": {}}, "input.amount"),
        ({"input": {"amount": "5"}}, "input.amount"),
        ({"input": {"amount": 1.001}}, "input.amount"),
        ({"input": {"amount": 1, "a": ["\ud800"]}}, "input.a.0"),
        ({"input": {"amount": 1, "\ud800": 1}}, "input"),
        ({"input": {"amount": 1, "a": "x" * 2**20}}, "input"),
        ({"input": nested(65)}, "input.a" + ".0" * 63),
    ],
)
def test_bad_run_is_refused_by_field_and_nothing_is_stored(api, change, field):
    answer = api("POST", "/runs", {**RUN, **change})
    assert (answer.status, [*answer.json["errors"]]) == (422, [field])
    assert api("GET", "/runs").json["total"] == 0


def test_input_at_the_limits_is_kept_exactly(api):
    given = {**nested(64), "text": "\x00\r\n" + "x" * (2**20 - 200)}
    assert api("POST", "/runs", {**RUN, "input": given}).status == 201
    assert api("GET", "/runs/r").json["input"] == given


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"{", b"[]", b"null", b"\xff", b"[" * 10**6, b'{"id": "a", "id": "b"}'),
        *(b'{"a": %s}' % number for number in (b"NaN", b"1e" + b"9" * 30, b"9" * 5000)),
    ],
    ids=lambda body: ascii(body[:12]),
)
def test_body_that_is_no_run_is_refused(api, body):
    for path in ("/runs", "/run-batches"):
        answer = api("POST", path, body)
        assert (answer.status, answer.json["code"]) == (422, "invalid")


def test_body_past_the_limit_is_refused_before_it_is_sent(stack):
    stack.define(one_step()).serve()
    headers = {"Authorization": f"Bearer {stack.token('admin')}", "Content-Length": 2**24 + 1}
    answer = stack.request("POST", "/api/v1/runs", headers=headers)
    assert (answer.status, answer.json["code"]) == (413, "body_too_large")
    assert "16 MiB" in answer.json["detail"]


def test_batch_is_all_or_none(api):
    runs = [{**RUN, "id": f"r{number}"} for number in range(1000)]
    assert [*api("POST", "/run-batches", {"runs": [*runs, RUN]}).json["errors"]] == ["runs"]
    invalid = api("POST", "/run-batches", {"runs": [*runs[:5], {**RUN, "input": {}}]})
    assert [*invalid.json["errors"]] == ["runs.5.input.amount"]
    assert api("POST", "/run-batches", {"runs": [RUN, {**RUN, "test": True}]}).status == 409
    assert api("POST", "/run-batches?dry_run=true", {"runs": runs}).status == 200
    assert api("GET", "/runs").json["total"] == 0

    repeated = api("POST", "/run-batches", {"runs": [runs[0], runs[0]]})
    assert [item["created"] for item in repeated.json["items"]] == [True, False]
    assert api("POST", "/run-batches", {"runs": runs}).status == 201
    page = api("GET", "/steps?limit=2&offset=998").json
    assert [item["run"] for item in page["items"]] == ["r998", "r999"]
    assert [page[name] for name in ("count", "total", "offset", "limit")] == [2, 1000, 998, 2]


def test_steps_are_filtered_and_counted(bench, destination):
    destination.on("POST /book", created("x-1"), hang_up, reply(422))
    bench.define(one_step())
    for run in ("fine", "lost", "refused"):
        bench.start("w", run)
        bench.work()
    for query, runs in {
        "state=unknown&state=rejected": ["lost", "refused"],
        "dead=true&category=review_required": ["refused"],
        "run=lost": ["lost"],
        "query=x-1": ["fine"],
        "query=lost/book-v1": ["lost"],
        "query=%25": [],
        "sort=worklist": ["lost", "refused", "fine"],
    }.items():
        assert [item["run"] for item in bench.get(f"/steps?{query}")["items"]] == runs
    assert bench.get("/summary")["total_dead_letters"] == 2


@pytest.mark.parametrize("query", ["limit=1001", "offset=-1", "state=failed", "stat=x", "run=%00"])
def test_bad_query_is_refused_by_field(api, query):
    [field] = api("GET", f"/steps?{query}").json["errors"]
    assert field.split(".")[0] == query.split("=")[0]


def test_every_path_is_described_and_needs_a_token(bench, api):
    paths = api("GET", "/openapi.json").json["paths"]
    rules = [r for r in bench.client.application.url_map.iter_rules() if "/api/" in r.rule]
    assert len(paths) == len({rule.rule for rule in rules}) - 1
    # A signature stands in for the token here, as test_callbacks.py shows.
    assert paths.pop("/api/v1/callbacks/{adapter}")["post"]["security"] == []
    for path, methods in {**paths, "/api/v1/openapi.json": {"get": 0}}.items():
        for method in {*methods} - {"parameters"}:
            for header in ("", "Bearer", "Bearer cf_wrong", f"Basic {bench.token('admin')}"):
                url = re.sub(r"\{\w+\}", "adapter", path)
                answer = bench.client.open(url, method=method, headers={"Authorization": header})
                assert answer.status_code == 401
    assert bench.client.get("/healthz").status_code == 200


def test_token_is_stored_hashed_and_stops_working_at_once(bench, api):
    token = bench.token("operator")
    assert token.encode() not in bench.stored()
    controls.set_disabled(bench.engine, "operator", True)
    assert api("GET", "/steps", who="operator").status == 401
    controls.set_disabled(bench.engine, "operator", False)
    assert api("GET", "/steps", who="operator").status == 200
    with bench.engine.store.write() as conn:
        accounts.revoke_tokens(conn, "operator", bench.time, "admin")
    assert api("GET", "/steps", who="operator").status == 401


def test_initiator_sees_only_the_plain_view_of_their_own_runs(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step()).start("w", who="desk:initiator")
    bench.work()
    view = bench.run(who="desk:initiator")
    assert view["plain"]["text"] == "Whether the booking went through needs review."
    assert "do not submit" in view["plain"]["warning"]
    assert not re.search(r"fail|\blease|book-v1|connection_lost", json.dumps(view))
    for path in ("/steps", "/runs/r/steps/book", "/summary", "/definitions"):
        assert bench.api("GET", path, who="desk:initiator").status == 403

    other = "other:initiator"
    assert bench.get("/runs?initiator=desk", other)["total"] == 0
    theirs, missing = (bench.api("GET", f"/runs/{run}", who=other) for run in ("r", "none"))
    assert (theirs.status, theirs.text) == (404, missing.text)
    assert bench.try_to("stop", "r", who=other).text == missing.text


def test_unchanged_answer_is_not_sent_again(api):
    api("POST", "/runs", RUN)
    tag = api("GET", "/runs/r/steps/book").headers["ETag"]
    assert api("GET", "/runs/r/steps/book", **{"If-None-Match": tag}).status == 304
