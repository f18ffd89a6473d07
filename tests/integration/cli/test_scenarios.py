"""The scripts and their drills, through the API that the console reads."""

import re

import pytest

from app.policy.model.enums import ActionName, Category, Ending, RunState, State
from app.policy.reducer import apply
from app.scenarios.app import create_app
from app.scenarios.scenario import Surprise
from app.scenarios.scripts import SCENARIOS
from app.storage.queries import listings
from app.storage.runtime import runs
from tests.integration.cli.visitor import Visitor

CAPTURED = {
    "lost-response": ("unknown", "query_available", "verified_success"),
    "lost-response-keyed": ("unknown", "retry_scheduled", "idempotent_retry"),
    "key-expiring": ("unknown", "review_required", "idempotent_retry"),
    "late-worker": ("unknown", "query_available", "verified_success"),
    "rate-limit": ("rate_limited", "retry_scheduled", "verified_success"),
    "rejected-input": ("rejected", "review_required", "verified_success"),
    "stale-policy": ("policy_blocked", "review_required", "verified_success"),
    "failed-computation": ("retryable", "review_required", "verified_success"),
    "accepted-but-queued": ("accepted", "query_available", "verified_success"),
    "manual-evidence": ("unknown", "no_evidence_path", "manual_receipt"),
    "wrong-receipt": ("resolved", None, "manual_receipt"),
    "duplicate-reference": ("duplicated", "compensation_incomplete", "duplicate_repaired"),
    "compensation-unknown": ("unknown", "compensation_incomplete", "verified_success"),
    "partial-completion": ("rejected", "review_required", "verified_absence"),
    "held-resource": ("retryable", "compensation_incomplete", "waived"),
    "expired-proposal": ("resolved", None, "skipped"),
    "paused-workflow": ("policy_blocked", "review_required", "verified_success"),
    "outage": ("ready", None, "verified_success"),
    "wrong-definition": ("unknown", "no_evidence_path", "verified_success"),
    "statement": ("unknown", "no_evidence_path", "verified_success"),
    "waiting": ("pending", None, "verified_success"),
    "rollback": ("unknown", "compensation_incomplete", "verified_success"),
    "two-operators": ("unknown", "retry_scheduled", "idempotent_retry"),
    "lost-console-response": ("unknown", "retry_scheduled", "idempotent_retry"),
    "busy-worklist": ("unknown", "no_evidence_path", "accepted_uncertainty"),
    "duplicate-risk-drill": ("unknown", "no_evidence_path", "duplicate_repaired"),
}
FIRST_ANSWER = {Surprise.COLLEAGUE_ACTS_FIRST: 409, Surprise.REPLY_IS_LOST: 504}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return create_app(tmp_path_factory.mktemp("scenarios"))


@pytest.fixture
def visitor(app):
    return Visitor(app)


def as_operator(visitor, path):
    seat = visitor.root.rpartition("/")[2]
    visitor.sit("operator")
    found = visitor.api(path).json
    visitor.sit(seat)
    return found


def step_of(visitor, name):
    return as_operator(visitor, f"/runs/w-17/steps/{SCENARIOS[name].step}")


@pytest.mark.parametrize("name", CAPTURED)
def test_scenario_opens_at_its_moment_and_its_drill_runs_to_the_end(app, visitor, name):
    scenario, (state, category, ending) = SCENARIOS[name], CAPTURED[name]
    assert re.search(r"<title>Synthetic: ", visitor.open(name).text)
    step = step_of(visitor, name)
    assert (step["state"], step["category"]) == (state, category)

    for cue in scenario.drill:
        assert visitor.follow(cue).status in (200, FIRST_ANSWER.get(scenario.surprise, 202))
    assert step_of(visitor, name)["ending"] == ending
    last = getattr(scenario.drill[-1], "run", "w-17")
    assert as_operator(visitor, f"/runs/{last}")["state"] == "closed"

    with app.extensions["copies"].using(visitor.root.split("/")[3]) as copy:
        assert_rows_are_the_fold_of_their_events(copy.stage.engine)


def assert_rows_are_the_fold_of_their_events(engine):
    with engine.read_only() as uow:
        for number in listings.list_runs(uow.conn, listings.RunFilter(), 0, 100)[0]:
            journal = uow.journal(number)
            events = runs.load_events(uow.conn, number)
            replayed = apply.replay(journal.run.id, events, journal.workflow.plan)
            assert replayed == journal.run


def test_scenarios_together_reach_every_state_action_ending_and_category(visitor):
    """Counts only what a visitor meets: at the opening, or after a cue of the drill."""
    assert SCENARIOS.keys() == CAPTURED.keys()
    states, endings, categories, run_states, actions = set(), set(), set(), set(), set()

    def look():
        for step in as_operator(visitor, "/steps?limit=1000")["items"]:
            states.add(step["state"])
            endings.add(step["ending"])
        counts = as_operator(visitor, "/summary")["categories"]
        categories.update(each["name"] for each in counts if each["count"])
        run_states.update(run["state"] for run in as_operator(visitor, "/runs")["items"])

    for name, scenario in SCENARIOS.items():
        visitor.open(name)
        look()
        # Waiting is offered as text, so it is the one action that cannot be submitted.
        offered = step_of(visitor, name)["actions"]
        actions.update(a["name"] for a in offered if a["available"] and not a["button"])
        for cue in scenario.drill:
            if (answer := visitor.follow(cue)).status == 202:
                actions.add(answer.json["action"])
            look()

    assert states == {*State}
    assert endings == {*Ending, None} - {Ending.REPEATED}  # A list is shown as its items.
    assert categories == {*Category}
    assert run_states == {*RunState}
    assert actions == {*ActionName}


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario_is_the_same_every_time(app, name):
    def record():
        visitor = Visitor(app)
        visitor.open(name)
        return step_of(visitor, name), as_operator(visitor, "/steps"), visitor.api("/runs").json

    assert record() == record()


def test_late_report_is_what_settles_the_late_worker(visitor):
    visitor.open("late-worker")
    visitor.post("/clock", span="next")
    [attempt] = step_of(visitor, "late-worker")["attempts"]
    assert attempt["late"]


def test_expired_key_takes_the_retry_away(visitor):
    visitor.open("key-expiring")
    assert step_of(visitor, "key-expiring")["deadline_near"]
    visitor.post("/clock", span="hour")
    assert visitor.follow(SCENARIOS["key-expiring"].drill[0]).json["code"] == "action_unavailable"
    assert step_of(visitor, "key-expiring")["category"] == "no_evidence_path"


def test_stale_policy_is_stale_and_not_merely_unapproved(visitor):
    visitor.open("stale-policy")
    [approve] = [a for a in step_of(visitor, "stale-policy")["actions"] if a["primary"]]
    assert approve["reason"] == "approval_stale"


def test_busy_worklist_puts_one_doubt_above_fifty_retries(visitor):
    visitor.open("busy-worklist")
    assert visitor.api("/steps?sort=worklist").json["items"][0]["run"] == "w-17"
    assert visitor.api("/steps?category=retry_scheduled").json["total"] == 50


def test_duplicate_risk_drill_passes_through_two_references(visitor):
    visitor.open("duplicate-risk-drill")
    for cue in SCENARIOS["duplicate-risk-drill"].drill[:2]:
        visitor.follow(cue)
    step = step_of(visitor, "duplicate-risk-drill")
    assert (step["state"], sorted(step["references"])) == ("duplicated", ["po-410", "po-411"])


@pytest.mark.parametrize("is_colleague", [False, True])
def test_statement_settles_all_four_doubts_with_one_order_each(visitor, is_colleague):
    assert "Download the supplier" in visitor.open("statement").text
    for cue in SCENARIOS["statement"].drill:
        visitor.post("/colleague") if is_colleague else visitor.follow(cue)
    assert {run["state"] for run in visitor.api("/runs").json["items"]} == {"closed"}
    ordered = re.findall(r"Purchase order,\S+?,(w-\d+)", visitor.get("/statement.csv").text)
    assert sorted(ordered) == [f"w-{number}" for number in range(14, 20)]
    assert "nothing to do" in visitor.post("/colleague").json["message"]


def test_one_bulk_adoption_frees_all_four_steps_and_orders_nothing(visitor):
    visitor.open("wrong-definition")
    asked = {"id": "all", "action": "adopt", "reason": "It is fixed."}
    assert visitor.api("/bulk-actions?dead=true", asked).json["included"] == 4
    visitor.api("/bulk-actions/all/advance", method="POST")
    assert {run["state"] for run in visitor.api("/runs").json["items"]} == {"closed"}
    assert visitor.get("/truth").text.count("<strong>Purchase order</strong>") == 4


@pytest.mark.parametrize(("name", "undone"), [("rollback", 1), ("waiting", 0)])
def test_rejection_or_timeout_rolls_the_hire_back_last_step_first(visitor, name, undone):
    def targets():
        return re.findall(r"It undoes (\S+)\.", visitor.get("/truth").text)

    visitor.open(name)
    assert len(targets()) == undone
    visitor.post("/clock", span="day")
    assert targets() == ["ch-204", "h-32", "h-31"]
    assert visitor.api("/runs/w-17").json["state"] == "closed"


def test_colleague_gets_in_first_once(visitor):
    visitor.open("two-operators")
    refusal = visitor.follow(SCENARIOS["two-operators"].drill[0]).json
    assert refusal["code"] == "stale_revision"
    assert "night-operator asked for a retry" in refusal["detail"]
    assert visitor.get("/truth").text.count("<strong>Card charge</strong>") == 1


def test_lost_reply_was_applied_and_only_the_first_is_lost(visitor):
    visitor.open("lost-console-response")
    body = {
        "operation_id": "mine",
        "revision": visitor.api("/runs/w-17/steps/pay").json["revision"],
    }
    assert visitor.api("/runs/w-17/steps/pay/actions/retry", body).status == 504
    assert visitor.api("/operations/mine").json["completion"] == "completed"
    assert visitor.api("/runs/w-17/steps/pay/actions/retry", body).status == 202


@pytest.mark.parametrize(
    ("name", "said", "ending"),
    [
        ("manual-evidence", "attached a receipt, on step purchase of run w-17", "manual_receipt"),
        ("paused-workflow", "resumed the workflow order", "verified_success"),
        ("rate-limit", "stopped the remaining work, on run w-17", "verified_absence"),
    ],
)
def test_another_operator_acts(visitor, name, said, ending):
    visitor.open(name)
    assert visitor.post("/colleague").json["message"] == f"night-operator {said}."
    assert step_of(visitor, name)["ending"] == ending
    assert visitor.post("/colleague").json["message"] == "night-operator found nothing to do."


def test_clock_moves_only_when_it_is_told_to(visitor):
    visitor.open("manual-evidence")
    assert visitor.api("/runs").headers["Counterfoil-Time"] == "2030-03-04T09:20:10.000Z"
    assert "Nothing is due" in visitor.post("/clock", span="next").json["message"]
    assert visitor.post("/clock", span="1e99").status == 422
    assert visitor.post("/clock", span="hour").json["clock"]["iso"] == "2030-03-04T10:20:10.000Z"


def test_truth_shows_what_counterfoil_does_not_know(visitor):
    visitor.open("lost-response")
    unknown = r"<code>(\S+)</code>\s*<span[^>]*>Counterfoil does not know of it"
    assert re.findall(unknown, visitor.get("/truth").text) == ["x-82"]
    visitor.follow(SCENARIOS["lost-response"].drill[0])
    assert re.findall(unknown, visitor.get("/truth").text) == []


def test_initiators_seat_has_only_the_initiators_rights(visitor):
    visitor.open("lost-response")
    visitor.sit("initiator")
    assert "evidence" not in visitor.api("/runs/w-17").text
    assert visitor.api("/steps").status == visitor.get("/practice/w-17/deliver").status == 403
