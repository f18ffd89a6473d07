"""Which alerts and callbacks are sent, how often, and that none is lost or duplicated."""

import logging
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks import WebhookVerificationError

from app.engine.alerts import dispatcher
from app.engine.alerts.dispatcher import dispatch, set_console
from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.worker import commit
from app.storage.store import LockScope
from app.web.app import create_app
from tests.support.alerts import (
    ALERTS,
    CALLBACKS,
    HOOK,
    SECRET,
    SHOP,
    alerts,
    passing,
    told,
    verified,
    wire,
)
from tests.support.destination import created, hang_up, reply

both = pytest.mark.both_databases
DECLINED = reply(402, b"<!channel> the card of Cardholder")
OURS = "/runs?initiator=counterfoil:system"
AS_SHOP = "shop:initiator"


@pytest.fixture
def shop(bench, destination):
    bench.time = time.time() - 5  # Receivers go by the real clock.
    destination.on("POST /charges", DECLINED)
    destination.on("POST /parcels", hang_up)
    wire(bench, destination).define(SHOP + ALERTS + CALLBACKS)
    set_console(bench.engine, "https://ops.example.com/recovery")
    passing(bench)
    return bench


def news(destination):
    return [each.json["type"] for each in destination.got("POST /news")]


def test_lone_problem_is_told_promptly_once_and_again_if_it_recurs(shop, destination):
    shop.start("pay", "_".join("abc"), {"card": "4242-private"})
    passing(shop, 10)
    [request] = destination.got(f"POST {HOOK}")
    link = "https://ops.example.com/recovery/runs/a_b_c/steps/pay"
    assert verified(request)["data"]["steps"][0]["url"] == link
    assert "`a_b_c/pay`" in request.json["text"]
    assert f"<{link}|Open>" in request.json["text"]
    assert not [word for word in (b"4242", b"Cardholder", b"<!") if word in request.body]

    shop.define(SHOP + ALERTS)  # Every open step is derived again.
    passing(shop, 7200)
    assert told(destination) == [["a_b_c/pay"]]
    shop.act("revise", "a_b_c/pay", input={"card": "another"})
    passing(shop, 10)
    assert told(destination) == [["a_b_c/pay"]] * 2
    assert not [word for word in (b"unguessable", SECRET[6:].encode()) if word in shop.stored()]


def test_outage_is_a_few_digests_and_does_not_hold_up_another_problem(shop, destination):
    for minute in range(20):
        shop.start_many("ship", 2, f"m{minute}")
        if minute == 8:
            shop.start("pay", "lone")
        passing(shop, 10)
        assert (["lone/pay"] in told(destination)) == (minute >= 8)
        passing(shop, 50)
    passing(shop, 3600)
    digests = [each["data"] for each in alerts(destination)]
    assert [each["needs_person"] for each in digests] == [2, 10, 1, 20, 8]
    assert [(each["adapter"], each["count"]) for each in digests[3]["causes"]] == [("ship", 20)]
    assert len(digests[3]["steps"]) == 10
    shop.start("ship", "much-later")
    passing(shop, 10)
    assert told(destination)[-1] == ["much-later/ship"]


def test_crowd_does_not_hide_a_lone_step_and_what_was_mended_is_left_out(shop, destination):
    shop.start_many("ship", 12)
    shop.start("pay", "lone"), shop.start("pay", "fixed")
    passing(shop, 1)
    shop.act("stop", "fixed")
    passing(shop, 9)
    [steps] = told(destination)
    assert steps[1] == "lone/pay"
    assert alerts(destination)[0]["data"]["needs_person"] == 13


def test_each_step_is_counted_once_within_the_hour(shop, destination):
    chance = random.Random(1)
    for number in range(12):
        shop.start(chance.choice(["pay", "ship"]), f"r{number}")
        passing(shop, chance.choice([0, 3, 40, 290, 700]))
    passing(shop, 3600)
    assert sum(each["data"]["needs_person"] for each in alerts(destination)) == 12


def test_key_that_is_about_to_pass_is_told_once_and_in_time(shop, destination):
    destination.on("POST /charges", hang_up)
    shop.start("keyed")
    passing(shop, 7 * 3600 - 60)
    assert alerts(destination) == []
    passing(shop, 1800)
    [warning] = alerts(destination)
    assert (warning["data"]["deadline_near"], warning["data"]["needs_person"]) == (1, 0)


def test_warning_of_a_deadline_does_not_wait_out_the_quiet(shop, destination):
    shop.start("hurried", "first")
    passing(shop, 60)
    shop.start("hurried", "second")
    passing(shop, 215)
    steps = [step for each in alerts(destination) for step in each["data"]["steps"]]
    assert [s["run"] for s in steps if s["concern"] == "deadline_near"] == ["first", "second"]


def test_short_deadlines_make_no_flood_of_warnings(shop, destination):
    for number in range(30):
        shop.start("hurried", f"r{number}")
        passing(shop, 35)
    assert 2 <= sum(bool(each["data"]["deadline_near"]) for each in alerts(destination)) <= 6


def test_decision_that_is_owed_on_an_effect_is_told(shop, destination):
    destination.on("POST /charges", created())
    destination.on("POST /parcels", DECLINED)
    shop.start("order")
    passing(shop, 10)
    shop.act("stop", "r")
    passing(shop, 10)
    assert told(destination) == [["r/ship"], ["r/pay"]]


def test_old_dead_letters_are_one_line_when_alerts_are_switched_on(bench, destination):
    destination.on("POST /charges", DECLINED)
    wire(bench, destination).define(SHOP).start_many("pay", 3)
    passing(bench, 60)
    passing(bench.define(SHOP + ALERTS), 3600)
    [alert] = alerts(destination)
    assert (alert["type"], alert["data"]["dead_letters"]) == ("alert.backlog", 3)


def test_test_runs_are_marked_or_left_out(shop, destination):
    shop.start("pay", "marked", test=True)
    passing(shop, 10)
    shop.define(SHOP + ALERTS + "  tests: false").start("ship", "unseen", test=True)
    passing(shop, 3600)
    assert told(destination) == [["marked/pay"]]
    assert "a test" in alerts(destination)[0]["text"]


def test_repeat_an_hour_later_has_the_same_id_and_body_and_a_fresh_signature(shop, destination):
    destination.on(f"POST {HOOK}", hang_up, reply(200))
    shop.time -= 3600
    shop.start("pay")
    passing(shop, 10)
    shop.wait(3590)
    passing(shop)
    first, second = destination.got(f"POST {HOOK}")
    assert (first.body, first.headers["webhook-id"]) == (second.body, second.headers["webhook-id"])
    with pytest.raises(WebhookVerificationError, match="too old"):
        verified(first)
    assert verified(second)["type"] == "alert.steps"
    assert shop.get(OURS)["items"][0]["steps"][0]["ending"] == "idempotent_retry"


@both
def test_alert_that_fails_raises_none_but_is_on_the_worklist_and_in_the_metrics(shop, destination):
    destination.on(f"POST {HOOK}", reply(404, b"no_service"))
    shop.start("pay")
    passing(shop, 7200)
    assert len(alerts(destination)) == 1
    assert [step["name"] for step in shop.get("/steps?dead=true")["items"]] == ["pay", "team"]
    metrics = (
        create_app(shop.engine)
        .test_client()
        .get("/metrics", headers={"Authorization": f"Bearer {shop.token('admin')}"})
    )
    assert 'undelivered{adapter="counterfoil:alert:team",dead="true"} 1.0' in metrics.text
    assert [run["id"] for run in shop.get("/runs")["items"]] == ["r"]
    assert shop.get("/runs?workflow=counterfoil:alert")["total"] == 1


def test_nobody_else_can_start_or_take_a_run_of_ours(shop):
    assert shop.api("POST", "/trial-alerts", who="viewer").status == 403
    ours = shop.api("POST", "/trial-alerts", who="operator").json
    again = {name: ours[name] for name in ("id", "workflow", "input")}
    assert shop.api("POST", "/runs", again).status == 409
    assert shop.api("POST", "/runs", {**again, "id": "mine"}).status == 422
    assert shop.define(SHOP).api("POST", "/trial-alerts").status == 404


@both
def test_crash_while_telling_loses_nothing(shop, destination, monkeypatch):
    shop.start("pay", who=AS_SHOP)
    shop.work(10)
    with monkeypatch.context() as patch:
        patch.setattr(
            dispatcher, "next_dispatch_at", lambda _: 1 / 0
        )  # Its last act before the commit.
        with pytest.raises(ZeroDivisionError):
            dispatch(shop.engine)
    assert shop.get(OURS)["total"] == 0
    passing(shop, 3600)
    assert (told(destination), news(destination)) == ([["r/pay"]], ["run.needs_correction"])


@both
def test_schedulers_that_tell_at_once_double_nothing(shop):
    shop.start("pay", who=AS_SHOP), shop.start("ship", "other")
    shop.work(10)
    with ThreadPoolExecutor(4) as threads:
        [*threads.map(dispatch, [Engine(shop.engine.store, shop.now) for _ in range(4)])]
    workflows = sorted(run["workflow"] for run in shop.get(OURS)["items"])
    assert workflows == ["counterfoil:alert", "counterfoil:callback:shop"]


def test_draft_that_another_scheduler_overtook_is_dropped(shop, destination, monkeypatch):
    shop.start("pay", "first")
    shop.work(10)
    with shop.engine.read_only() as uow:
        overtaken = dispatcher._draft(uow)
    dispatch(shop.engine)
    shop.start("pay", "second")
    shop.work()
    with monkeypatch.context() as patch:
        patch.setattr(dispatcher, "_draft", lambda _: overtaken)
        dispatch(shop.engine)
    passing(shop, 3600)
    assert told(destination) == [["first/pay"], ["second/pay"]]


@pytest.mark.postgresql_only
def test_change_that_commits_after_a_later_one_was_told_is_not_lost(shop, destination):
    shop.start("pay", "slow")
    shop.claim()
    shop.time += 31
    with shop.engine.transaction(LockScope.RUN) as uow:
        advance(uow.find("slow"))
        uow.save()
        shop.time += 1
        shop.start("pay", "quick")
        shop.claim()
        shop.wait(31)
        shop.time += 10
        dispatch(shop.engine)
    passing(shop, 3600)
    assert told(destination) == [["quick/pay"], ["slow/pay"]]


def test_initiator_is_called_back_about_its_own_runs_alone(shop, destination):
    destination.on("POST /charges", DECLINED, created())
    shop.start("pay", "r", {"card": "4242-private"}, who=AS_SHOP)
    passing(shop)
    shop.act("revise", "r/pay", input={"card": "another"})
    shop.start("pay", "theirs", who="other:initiator")
    passing(shop)
    asked, closed = (verified(each) for each in destination.got("POST /news"))
    assert (asked["type"], asked["data"]["step"]) == ("run.needs_correction", "pay")
    assert closed["type"] == "run.closed"
    seen = shop.run("r", who=AS_SHOP)
    assert closed["data"] == {
        **{n: seen[n] for n in ("id", "workflow", "initiator", "test", "state", "revision")},
        "fulfilled": True,
        "in_doubt": False,
        "step": None,
        "url": "https://ops.example.com/recovery/requests/r",
    }
    assert shop.get("/runs", who=AS_SHOP)["total"] == 1


def test_proposal_and_its_expiry_are_called_back(shop, destination):
    shop.define(SHOP + CALLBACKS + "    workflows: [proposed]")
    shop.start("proposed", who=AS_SHOP), shop.start("pay", "unwanted", who=AS_SHOP)
    passing(shop, 600)
    assert news(destination) == ["run.needs_confirmation", "run.expired"]


def test_run_that_late_evidence_reopens_is_called_back_again(shop, destination):
    destination.on("POST /charges", created("late"))
    shop.start("pay", who=AS_SHOP)
    late = shop.send(shop.claim())
    shop.wait(31)
    shop.act("attach_receipt", "r/pay", **shop.receipt("r/pay", reference="by-hand"))
    passing(shop)
    shop.record(late)
    passing(shop)
    assert news(destination) == ["run.closed", "run.reopened"]


def test_lost_lease_and_set_aside_run_are_logged_and_told(shop, destination, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "counterfoil")
    shop.start("pay", "lapsed")
    shop.claim()
    shop.wait(31)
    shop.start("ship", "broken")
    reports = shop.send(shop.claim())
    with monkeypatch.context() as patch:
        patch.setattr(commit, "record", lambda *_: 1 / 0)
        shop.record(reports)
    logged = [
        [each.about[n] for n in ("run", "step", "attempt", "code")] for each in caplog.records
    ]
    assert logged == [
        ["lapsed", "pay", 1, "lease_expired"],
        ["broken", "ship", 1, "execution_failed"],
    ]
    passing(shop, 10)
    assert told(destination) == [["lapsed/pay", "broken/ship"]]
