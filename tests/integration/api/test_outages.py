"""How an open circuit breaker shows: in the API, the commands, the metrics, the log and alerts."""

import logging
import re

import pytest

from app.web.app import create_app
from tests.integration.api.test_monitoring import scrape
from tests.support.alerts import ALERTS, HOOK, alerts, passing, wire
from tests.support.definitions import one_step
from tests.support.destination import named_by_key, reply
from tests.support.guards import Delivery, guarded
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases
HOUR = 3600
TRIALS = "/breakers/book/trials"
ALERTING = """
adapters:
  book: &book
    http: {url: "{{ env('URL') }}/book", headers: {Idempotency-Key: "{{ key }}"}}
    reference: "{{ reply.json.id }}"
    retryable: "{{ reply.status == 503 }}"
    retry: {attempts: 99, backoff: 1s, max_backoff: 1s}
  other: *book
workflows:
  w: {steps: {book: {adapter: book}}}
  other: {steps: {book: {adapter: other}}}
"""


@pytest.fixture
def outage(bench, destination):
    """Five writes are in doubt, and fifteen steps wait."""
    destination.on("POST /book", reply(503))
    bench.define(one_step(concurrency=5)).start_many("w", 20)
    bench.work()
    return bench


@pytest.fixture
def alerting(bench, destination):
    wire(bench, destination).define(ALERTING + ALERTS)
    return bench


def breaker(bench):
    return next(each for each in bench.get("/breakers")["items"] if each["adapter"] == "book")


def go_down(bench, destination, prefix="w", workflow="w"):
    destination.on("POST /book", reply(503))
    bench.start_many(workflow, 6, prefix)
    bench.work()


def heard(destination):
    return [each["type"].removeprefix("alert.breaker_") for each in alerts(destination)]


def test_the_list_says_since_when_how_many_wait_and_when_the_next_trial_goes(outage, destination):
    opened = breaker(outage)
    assert (opened["state"], opened["waiting"], opened["needs_person"]) == ("open", 15, False)
    assert opened["since"] < opened["next_trial_at"]
    outage.wait(1)
    claims = outage.claim()
    assert (breaker(outage)["trial_in_flight"], breaker(outage)["next_trial_at"]) == (True, None)
    destination.on("POST /book", named_by_key)
    outage.record(outage.send(claims))
    assert (breaker(outage)["state"], breaker(outage)["since"]) == ("recovering", None)
    outage.work()
    assert breaker(outage)["state"] == "closed"


def test_it_needs_a_person_after_an_hour_but_only_while_steps_wait(outage):
    outage.work(HOUR - 1)
    assert not breaker(outage)["needs_person"]
    outage.work(1)
    assert breaker(outage)["needs_person"]
    outage.work(HOUR)  # The last step has been a trial.
    assert (breaker(outage)["state"], breaker(outage)["needs_person"]) == ("open", False)


def test_the_summary_counts_a_long_outage_once(outage):
    def needing(query=""):
        found = outage.api("GET", f"/summary?{query}", **{"If-None-Match": '"none"'}).json
        return found["total_needing_person"] - found["total_dead_letters"], found["long_outages"]

    outage.work(HOUR - 61)
    assert needing() == (0, [])
    outage.time += 61  # Nothing is committed meanwhile.
    assert needing() == needing("adapter=book&dead=true") == (1, ["book"])
    assert needing("adapter=cancel") == needing("state=ready") == needing("dead=false") == (0, [])
    cli = Terminal(outage)
    try:
        assert re.search(r"long outages\W+book", cli("summary").stdout)
    finally:
        cli.close()


def test_an_operator_can_ask_for_a_trial_and_that_is_audited(outage, destination):
    outage.work(300)
    sent = len(destination.received)
    assert outage.api("POST", TRIALS, who="viewer").status == 403
    assert outage.api("POST", TRIALS, who="initiator").status == 403
    assert outage.api("GET", "/breakers", who="initiator").status == 403
    assert outage.api("POST", "/breakers/boko/trials").status == 404
    for _ in range(2):
        assert outage.api("POST", TRIALS, who="operator").status == 200
    outage.work()
    assert len(destination.received) == sent + 1
    (entry,) = outage.get("/audit?kind=trial_requested")["items"]
    assert "for book" in entry["text"]


def test_a_waiting_step_says_why_and_is_not_overdue(outage):
    outage.work(300)
    step = outage.step("w-5/book")
    assert (step["awaits_breaker"], step["next_at"]) == (True, breaker(outage)["next_trial_at"])
    assert step["outlook"].startswith("The destination is not answering")
    assert step["headline"] == "Waiting for the destination"
    assert "due" not in step["claim"]
    assert not [action for action in step["actions"] if " due " in action["why"]]
    assert not outage.step("w-0/book")["awaits_breaker"]
    waiting = outage.get("/runs/w-5")["plain"]
    assert waiting["text"].endswith("service is not answering. Nothing is needed from you.")
    assert "about to be sent" not in str(waiting)
    assert "not answering" not in outage.get("/runs/w-0")["plain"]["text"]


def test_guarded_steps_that_wait_are_counted(bench):
    bench.define(guarded(breaker=True))
    for number in range(5):
        Delivery(bench, run=f"r{number}").report("unclear")
    assert Delivery(bench, run="r5").verdict == "wait"
    assert breaker(bench)["waiting"] == 1
    assert [row["run"] for row in bench.get("/steps")["items"] if row["awaits_breaker"]] == ["r5"]


def test_metrics_show_the_outage_and_blame_no_worker_for_it(outage):
    client = create_app(outage.engine).test_client()
    outage.work(300)
    found = scrape(outage, client)
    assert found["counterfoil_oldest_due_seconds"] == 0
    assert found["counterfoil_breaker_open book"] == 1
    assert found["counterfoil_breaker_open_seconds book"] == 300
    assert found["counterfoil_breaker_waiting_steps book"] == breaker(outage)["waiting"] > 0
    outage.wait(311)  # The trial was due at 511 s, and no worker has taken it.
    assert scrape(outage, client)["counterfoil_oldest_due_seconds"] == 100


def test_commands_list_the_breakers_and_ask_for_a_trial(outage, destination):
    cli = Terminal(outage)
    try:
        assert cli("breakers").stdout.splitlines()[1].split()[:2] == ["book", "open"]
        assert cli("steps").stdout.count("breaker open") == 15
        assert "is requested" in cli("try-now", "book").stdout
        destination.on("POST /book", named_by_key)
        outage.work()
        assert "needs no trial" in cli("try-now", "book").stdout
    finally:
        cli.close()


def test_opening_and_closing_are_each_logged_and_alerted_once(alerting, destination, caplog):
    caplog.set_level(logging.INFO, "counterfoil")
    go_down(alerting, destination)
    passing(alerting, 60)
    assert heard(destination) == ["open"]
    (told,) = alerts(destination)[0]["data"]["breakers"]
    assert (told["adapter"], told["waiting"]) == ("book", 6)
    destination.on("POST /book", named_by_key)
    passing(alerting, 45)
    assert heard(destination) == ["open", "closed"]
    passing(alerting, 2 * HOUR)
    assert heard(destination) == ["open", "closed"]
    logged = [line for line in caplog.messages if line.startswith("The circuit breaker of book")]
    assert ["is open" in line for line in logged] == [True, False]


@pytest.mark.parametrize(
    "changes",
    [
        {"    retry:": "    breaker: false\n    retry:"},
        {"  book: &book": "  renamed: &book", "adapter: book": "adapter: renamed"},
    ],
    ids=["turned off", "removed"],
)
def test_a_breaker_that_is_taken_away_closes_and_says_so(alerting, destination, changes):
    go_down(alerting, destination)
    passing(alerting, 60)
    changed = ALERTING
    for old, new in changes.items():
        changed = changed.replace(old, new)
    passing(alerting.define(changed + ALERTS), 60)
    about = [each for each in alerts(destination) if each["type"].startswith("alert.breaker_")]
    assert [each["type"] for each in about] == ["alert.breaker_open", "alert.breaker_closed"]
    assert "answering again" not in about[1]["text"]
    assert "may still be down" in about[1]["text"]
    assert breaker(alerting.define(ALERTING + ALERTS))["state"] == "closed"


def test_a_breaker_that_closes_within_the_gather_time_alerts_nobody(alerting, destination):
    go_down(alerting, destination)
    destination.on("POST /book", named_by_key)
    passing(alerting, 2 * HOUR)
    assert heard(destination) == []


@pytest.mark.sqlite_only
def test_a_flapping_breaker_is_throttled_and_the_last_alert_is_true(alerting, destination):
    for flap in range(20):
        go_down(alerting, destination, f"flap{flap}")
        passing(alerting, 12)
        destination.on("POST /book", named_by_key)
        passing(alerting, 48)
    passing(alerting, HOUR)
    assert heard(destination) in (["open", "closed"] * 2, ["open", "closed"] * 3)


def test_breakers_that_open_together_share_an_alert(alerting, destination):
    go_down(alerting, destination)
    passing(alerting, 3)
    go_down(alerting, destination, "other", "other")
    passing(alerting, 60)
    assert [len(each["data"]["breakers"]) for each in alerts(destination)] == [2]


@pytest.mark.sqlite_only
def test_a_long_outage_alerts_once_when_a_step_waits_for_it(alerting, destination):
    go_down(alerting, destination)
    for number in range(6):
        alerting.act("stop", f"w-{number}")
    passing(alerting, HOUR + 100)
    assert heard(destination) == ["open"]
    alerting.start("w", "late")
    passing(alerting, 600)
    assert heard(destination) == ["open", "needs_person"]


def test_alert_receivers_have_no_breaker(alerting, destination):
    destination.on(f"POST {HOOK}", reply(503))
    for _ in range(8):
        alerting.api("POST", "/trial-alerts")
        alerting.work()
    assert len(alerts(destination)) == 8
    assert [each["adapter"] for each in alerting.get("/breakers")["items"]] == ["book", "other"]
