"""A viewer reads what an operator reads, and changes nothing. Both hold over the whole URL map."""

import pytest

from app.policy import access
from app.policy.actions.availability import may_take
from app.policy.model.enums import ActionName, Role
from app.web.app import create_app
from tests.support.databases import contents
from tests.support.definitions import KEYED, one_step
from tests.support.destination import hang_up
from tests.support.people import Person

PARTS = {
    "run_id": "r", "run": "r", "name": "book", "step": "book", "adapter": "book", "kind": "adapter",
    "workflow": "w", "bulk_id": "b", "operation_id": "o", "secret": "s",
}  # fmt: skip
# These give a role nothing: they take a password, a link or a signature, or end a sign-in.
WITHOUT_A_ROLE = {"sign_in.submit", "sign_in.sign_out", "first_admin.create", "callbacks.receive"}
WITHOUT_A_ROLE |= {"invitations.submit", "account_pages.change_password"}


@pytest.fixture
def app(bench, destination):
    destination.on("POST /book", hang_up)
    # Under the viewer's own name, so that an initiator's rights would show through.
    bench.define(one_step(retry={"attempts": 1}, **KEYED)).start("w", who="viewer:initiator")
    bench.work()
    assert bench.api("POST", "/bulk-actions", {"id": "b", "action": "retry"}).status == 201
    bench.act("mark_handled", "r", operation_id="o")
    return create_app(bench.engine)


def routes(app, *methods):
    for rule in app.url_map.iter_rules():
        action = "retry" if "bulk" in rule.rule else "waive"
        given = {name: {**PARTS, "action": action}.get(name, "x") for name in rule.arguments}
        for method in rule.methods & {*methods}:
            yield rule, method, rule.build(given)[1]


def test_every_route_that_could_change_something_refuses_a_viewer(bench, app):
    viewer, bearer = Person.signed_in(app, "viewer"), f"Bearer {bench.token('viewer')}"
    by_cookie, before = {"X-CSRF-Token": viewer.csrf()}, contents(bench.engine.store)
    found = list(routes(app, "POST", "PUT", "PATCH", "DELETE"))
    assert len(found) > 25
    assert {rule.endpoint for rule, _, _ in found} >= WITHOUT_A_ROLE
    for rule, method, path in found:
        for headers in (
            () if rule.endpoint in WITHOUT_A_ROLE else (by_cookie, {"Authorization": bearer})
        ):
            answer = viewer.client.open(path, method=method, headers=headers, json={})
            assert (answer.status_code, answer.json["code"]) == (403, "forbidden"), path
    assert contents(bench.engine.store) == before


@pytest.mark.both_databases
def test_viewer_reads_all_that_an_operator_reads_and_reading_changes_nothing(bench, app):
    viewer, operator = Person.signed_in(app, "viewer"), Person.signed_in(app, "operator")
    before, withheld, read = contents(bench.engine.store), set(), 0
    for _, _, path in routes(app, "GET"):
        theirs, ours = (who.get(path, buffered=True) for who in (operator, viewer))
        if theirs.status_code != ours.status_code:
            withheld.add(path)
        elif theirs.is_json and theirs.status_code == 200:
            assert ours.text == theirs.text.replace('"permitted":true', '"permitted":false'), path
            read += 1
    # Each is only a form that makes something.
    assert withheld == {"/start/w", "/bulk/retry", "/reconcile", "/reconcile/book"}
    assert read > 10
    assert contents(bench.engine.store) == before


@pytest.mark.parametrize("action", ActionName)
def test_policy_gives_a_viewer_no_action_even_on_a_run_in_their_name(action):
    class Run:
        initiator = "clerk"

    assert may_take(access.Actor("clerk", Role.ADMIN), Run, action)
    assert not may_take(access.Actor("clerk", Role.VIEWER), Run, action)
