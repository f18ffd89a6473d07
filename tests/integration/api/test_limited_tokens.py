"""A token can expire, and can be limited to workflows. The limit holds over the whole URL map."""

import json

import pytest

from app.api.app import PREFIX
from app.policy.model.enums import ActionName
from tests.support.databases import contents
from tests.support.definitions import one_step

pytestmark = pytest.mark.both_databases

SHOP = "shop:initiator"


def definitions():
    defined = json.loads(one_step())
    defined["workflows"]["payroll"] = defined["workflows"]["w"]
    return json.dumps(defined)


def holder(bench, name="shop", role="initiator", **limits):
    token = bench.api("POST", "/tokens", {"name": name, "role": role, **limits}).json["token"]

    def call(method, path, body=None, **headers):
        return bench.api(method, path, body, Authorization=f"Bearer {token}", **headers)

    return call


@pytest.fixture
def limited(bench):
    """The account `shop` has a run of each workflow, and this token is limited to `w`."""
    bench.define(definitions())
    for run, workflow, batch in (
        ("mine", "w", "both"),
        ("salary", "payroll", "both"),
        ("bonus", "payroll", "salary"),
    ):
        body = {"id": run, "workflow": workflow, "input": {}, "batch": batch}
        assert bench.api("POST", "/runs", body, who=SHOP).status == 201
    return holder(bench, workflows=["w"])


def test_no_route_shows_or_changes_a_run_of_another_workflow(bench, limited):
    revision = bench.run("bonus")["revision"]
    command = {"operation_id": "salary", "revision": revision}
    assert bench.api("POST", "/runs/bonus/actions/stop", command, who=SHOP).status == 202
    run = {"id": "new", "workflow": "payroll", "input": {}}
    bodies = (
        None,
        run,
        {**run, "id": "salary"},
        {"runs": [{**run, "id": "fine", "workflow": "w"}, run]},
        {"operation_id": "next", "revision": bench.run("salary")["revision"]},
        {"run": "salary"},
        {"run": "new", "workflow": "payroll", "step": "book"},
        {"id": "s", "data": {}},
        {"name": "salary", "workflow": "payroll", "rows": []},
    )
    before, answered = contents(bench.engine.store), set()
    for rule in bench.client.application.url_map.iter_rules():
        if not rule.rule.startswith(PREFIX) or rule.endpoint == "openapi":
            continue
        path = rule.build(dict.fromkeys(rule.arguments, "salary") | {"kind": "workflow"})[1]
        path = path.partition("?")[0].removeprefix(PREFIX)
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            is_action = any(path.endswith(f"/actions/{name}") for name in ActionName)
            for body in [None] if method == "GET" else bodies[4:5] if is_action else bodies:
                answer = limited(method, path, body)
                assert "payroll" not in answer.text, path
                if answer.status < 400:
                    answered.add(f"{method} {path}")
    assert answered == {"GET /runs", "GET /batches", "GET /workflows"}
    assert contents(bench.engine.store) == before


def test_lists_and_counts_hold_only_its_workflows_even_in_a_shared_poll(bench, limited):
    polling = {"If-None-Match": '"old"'}
    for path, everything in (("/runs", 3), ("/batches", 2), ("/batches/both", 2)):
        assert bench.api("GET", path, who=SHOP, **polling).json["total"] == everything
        assert limited("GET", path, **polling).json["total"] == 1
    assert limited("GET", "/batches").json["items"][0]["total"] == 1
    assert limited("GET", "/runs?workflow=payroll").json["total"] == 0
    assert limited("GET", "/runs?among_workflows=payroll").status == 422
    assert limited("GET", "/runs/salary").json == limited("GET", "/runs/none").json


def test_it_works_within_its_workflows_and_is_told_its_limit(limited):
    run = {"id": "new", "workflow": "w", "input": {}}
    started = limited("POST", "/runs", run)
    command = {"operation_id": "o", "revision": started.json["revision"]}
    assert (started.status, limited("POST", "/runs/new/actions/stop", command).status) == (201, 202)
    other = {**run, "workflow": "payroll"}
    for method, path, body in (
        ("POST", "/runs", other),
        ("POST", "/runs", {**run, "workflow": "payrol"}),
        ("POST", "/run-previews", other),
        ("POST", "/run-batches?dry_run=true", {"runs": [other]}),
        ("PUT", "/guards/g", {"run": "r", "workflow": "payroll", "step": "boo"}),
        ("PUT", "/guards/g", {"workflow": "payrol"}),
        ("POST", "/runs", {"workflow": "payroll", "input": {}}),
    ):
        answer = limited(method, path, body)
        assert (answer.status, answer.json["detail"]) == (403, "This token can be used only for w.")


def test_token_expires_by_the_engines_clock(bench):
    night = holder(bench.define(one_step()), "night", "operator", expires_in="1m")
    bench.time += 59
    assert night("GET", "/runs").status == 200
    bench.time += 1
    assert night("GET", "/runs").status == 401
    states = {each["account"]: each["state"] for each in bench.get("/tokens")["items"]}
    assert (states["night"], states["admin"]) == ("expired", "active")
    assert "It expires at" in bench.get("/audit?name=night")["items"][0]["text"]
