"""What the pages read besides steps and runs, and that they need no sign-in to be served."""

from flask import g
from jinja2 import ChoiceLoader, DictLoader

from app.api.app import create_api
from app.policy.access import Actor
from app.policy.model.enums import Role
from app.web import pages, protection
from tests.support.calls import epoch
from tests.support.definitions import one_step

NEEDS_APPROVAL = {"always": {"adapter": "book", "when": "{{ true }}", "then": "approval"}}


def test_trend_counts_the_last_24_hours_by_the_hour(bench):
    bench.define(one_step(policy=NEEDS_APPROVAL))
    first = bench.time
    for run, hours_later in (("a", 0), ("b", 1), ("c", 20), ("d", 0), ("e", 3)):
        bench.time += hours_later * 3600
        bench.start("w", run)
    summary = bench.get("/summary")
    assert [bucket["count"] for bucket in summary["trend"]] == [1, *[0] * 19, 2, 0, 0, 1]
    assert (summary["total"], epoch(summary["oldest_dead_at"])) == (5, first)


def test_viewers_are_those_of_the_same_step_in_the_last_20_seconds(bench):
    bench.define(one_step())
    bench.start("w", "a")
    bench.start("w", "b")

    def view(run, who):
        return bench.api("PUT", f"/runs/{run}/steps/book/viewers", who=who).json

    view("a", "operator")
    assert view("b", "admin") == {"others": []}
    assert view("a", "admin") == {"others": ["operator"]}
    bench.time += 21
    assert view("a", "admin") == {"others": []}
    assert view("a", "initiator")["code"] == "forbidden"


def test_preview_starts_nothing_and_shows_an_initiator_only_their_own(bench):
    bench.define(one_step())
    bench.start("w", "theirs", {"a": 1, "b": 2}, who="other:initiator")
    bench.start("w", "mine", {"a": 1, "b": 2}, who="initiator")
    bench.start("w", "unlike", {"a": 2}, who="initiator")

    def alike(run, who):
        body = {"id": run, "workflow": "w", "input": {"b": 2, "a": 1}}
        return [r["id"] for r in bench.api("POST", "/run-previews", body, who=who).json["alike"]]

    assert alike("new", "initiator") == ["mine"]
    assert alike("new", "operator") == ["mine", "theirs"]
    assert alike("mine", "initiator") == []
    assert bench.get("/runs")["total"] == 3


def test_pages_can_be_served_with_another_actor_a_label_and_a_toolbar(bench):
    def identify():
        g.engine, g.actor = bench.engine, Actor("visitor", Role.ADMIN)

    app = create_api(bench.define(one_step()).engine, identify)
    protection.register(app, "a key", cookie="other")
    pages.register(app)
    app.config.update(CONSOLE_LABEL="Synthetic", CONSOLE_TOOLBAR="tools.html")
    app.jinja_loader = ChoiceLoader([app.jinja_loader, DictLoader({"tools.html": "The tools"})])
    page = app.test_client().get("/worklist")
    assert "<title>Synthetic: Worklist" in page.text
    assert "The tools" in page.text
    assert 'data-now="2030-03-17' in page.text
    assert "Sign out" not in page.text
    assert page.headers["Set-Cookie"].startswith("other_")
