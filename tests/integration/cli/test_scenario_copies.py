"""Copies are private, bounded and cleaned up."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.scenarios import copies
from app.scenarios.app import create_app
from app.scenarios.copies import Copies
from app.scenarios.scripts import SCENARIOS
from tests.integration.cli.visitor import Visitor

SMALL = SCENARIOS["manual-evidence"]
STEP = "/runs/w-17/steps/purchase"


@pytest.fixture
def app(tmp_path):
    return create_app(tmp_path)


def opened(app):
    visitor = Visitor(app)
    visitor.open(SMALL.name)
    return visitor


def on_disk(folder):
    return {each.name for each in folder.iterdir() if each.is_dir()}


def test_one_visitors_action_leaves_anothers_copy_alone(app):
    one, other = opened(app), opened(app)
    assert one.follow(SMALL.drill[0]).status == 202
    assert (one.api(STEP).json["state"], other.api(STEP).json["state"]) == ("resolved", "unknown")


def test_address_of_a_copy_is_no_use_to_another_visitor(app):
    owner, other = opened(app), opened(app)
    other.root = owner.root
    assert other.api(STEP).status == other.post("/colleague").status == 404
    assert "Open a fresh copy of “Only a person can find out”" in other.get(STEP).text
    other.request("GET", f"/scenarios/{SMALL.name}?replaces={owner.root.split('/')[3]}")
    assert owner.api(STEP).json["state"] == "unknown"


def test_reset_gives_a_fresh_copy_and_removes_the_old(app, tmp_path):
    visitor = opened(app)
    visitor.follow(SMALL.drill[0])
    old = visitor.root.split("/")[3]
    assert f"?replaces={old}" in visitor.get(STEP).text
    visitor.open(f"{SMALL.name}?replaces={old}")
    assert visitor.api(STEP).json["state"] == "unknown"
    assert on_disk(tmp_path) == {visitor.root.split("/")[3]} != {old}


def test_forged_request_changes_nothing_and_springs_no_surprise(app):
    visitor = Visitor(app)
    visitor.open("two-operators")
    visitor.csrf = "forged"
    assert visitor.follow(SCENARIOS["two-operators"].drill[0]).status == 403
    assert visitor.post("/clock", span="day").status == 403
    assert visitor.api("/runs/w-17/steps/pay").json["state"] == "unknown"


def test_outside_a_copy_there_is_only_the_index(app):
    visitor = Visitor(app)
    for path in ("/", "/worklist", "/truth", "/practice/w-17/pay", "/scenarios/x/0/operator"):
        assert visitor.request("GET", path).path == "/scenarios"
    assert visitor.request("GET", "/api/v1/runs").status == 401
    assert visitor.request("GET", "/scenarios/no-such").status == 404
    assert visitor.request("GET", "/sign-in").status == 404


def test_copies_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "MOST", 3)
    monkeypatch.setattr(copies, "MOST_EACH", 2)
    held = Copies(tmp_path, iter(range(1000)).__next__)
    quiet = held.open(SMALL, "quiet")
    eager = [held.open(SMALL, "eager") for _ in range(4)]
    assert on_disk(tmp_path) == {quiet.id, eager[2].id, eager[3].id}
    held.touch(quiet)
    third = held.open(SMALL, "third")
    assert on_disk(tmp_path) == {quiet.id, eager[3].id, third.id}


def test_idle_copy_is_removed(tmp_path):
    now = [0.0]
    held = Copies(tmp_path, lambda: now[0])
    idle, used = held.open(SMALL, "one"), held.open(SMALL, "one")
    now[0] = copies.IDLE_FOR - 1
    held.touch(used)
    now[0] += 2
    held.sweep()
    assert on_disk(tmp_path) == {used.id}
    with held.using(idle.id) as found:
        assert found is None


def test_full_copy_can_be_read_and_not_changed(app, monkeypatch):
    visitor = opened(app)
    monkeypatch.setattr(copies, "MOST_BYTES", 1)
    assert visitor.follow(SMALL.drill[0]).json["code"] == "copy_full"
    assert visitor.api(STEP).json["state"] == "unknown"


def test_visitors_at_once_are_served_or_told_that_their_copy_is_gone(app, monkeypatch, tmp_path):
    monkeypatch.setattr(copies, "MOST", 3)

    def visit(_):
        visitor = Visitor(app)
        path = visitor.request("GET", f"/scenarios/{SMALL.name}").path
        return {visitor.request("GET", path).status for _ in range(3)}

    with ThreadPoolExecutor(6) as pool:
        assert set().union(*pool.map(visit, range(12))) == {200}
    assert len(on_disk(tmp_path)) == 3


def test_health_is_answered_without_a_copy(app):
    assert app.test_client().get("/healthz").json == {"status": "ready"}


def test_large_body_is_refused(app):
    assert opened(app).api(f"{STEP}/notes", {"text": "x" * 300_000}).status == 413
