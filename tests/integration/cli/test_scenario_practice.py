"""Practice mode: the derivation, what then happens, and the verdicts on a prediction."""

import re
from urllib.parse import urlencode

import pytest

from app.scenarios import practice
from app.scenarios.app import create_app
from app.scenarios.copies import Copies
from app.scenarios.drills import Act, take
from app.scenarios.practice import Doubt, Prediction, Sends
from app.scenarios.scripts import SCENARIOS
from app.scenarios.stage import VISITOR
from tests.integration.cli.visitor import Visitor


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    return Copies(tmp_path_factory.mktemp("copies"))


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return create_app(tmp_path_factory.mktemp("scenarios"))


@pytest.fixture
def visitor(app):
    return Visitor(app)


def tried(stage, step, action):
    with stage.engine.read_only() as uow:
        revision = uow.find("w-17").run.steps[step].revision
    prediction = Prediction("w-17", step, action, Sends.NOTHING, Doubt.NONE)
    return practice.carry_out(stage, prediction, revision)


def verdicts(page):
    return re.findall(r"</svg>(Right|Possible|Not so)<", page.text)


@pytest.mark.parametrize(
    ("name", "step", "action", "sends", "possible", "remains"),
    [
        ("lost-response", "deliver", "check", "question", "none effect", "none"),
        ("lost-response", "deliver", "retry", "refused", "effect", "effect"),
        ("lost-response", "deliver", "stop", "nothing", "effect", "effect"),
        ("lost-response", "pay", "withdraw", "undoing", "none undoing", "none"),
        ("lost-response-keyed", "pay", "retry", "repeat", "none effect", "none"),
        ("failed-computation", "render", "retry", "fresh", "none", "none"),
        ("accepted-but-queued", "post", "check", "question", "none result", "result"),
        ("held-resource", "hold.release", "retry", "fresh", "none undoing", "none"),
        ("held-resource", "hold", "retry", "refused", "none", "none"),
        ("partial-completion", "hold", "stop", "undoing", "none undoing", "none"),
        ("compensation-unknown", "pay.withdraw-1", "check", "question", "none undoing", "none"),
        ("compensation-unknown", "pay", "withdraw", "refused", "undoing", "undoing"),
    ],
)
def test_derivation_and_trial(copies, name, step, action, sends, possible, remains):
    trial = tried(copies.open(SCENARIOS[name], "test").stage, step, practice.ActionName(action))
    assert (trial.derivation.sends, " ".join(trial.derivation.doubts)) == (sends, possible)
    assert (trial.sends, trial.doubt) == (sends, remains)
    assert bool(trial.exchanges) == (sends not in ("nothing", "refused"))


@pytest.mark.parametrize("name", SCENARIOS)
def test_what_happens_is_always_among_what_was_derived(copies, name):
    """Every action on every step, one after another: at the opening, and after the first cue."""
    scenario = SCENARIOS[name]
    for is_begun, order in ((False, 1), (False, -1), (True, 1)):
        stage = copies.open(scenario, "test").stage
        if is_begun and isinstance(scenario.drill[0], Act):
            take(stage, VISITOR, scenario.drill[0])
        stage.work()
        with stage.engine.read_only() as uow:
            steps = [*uow.find("w-17").run.steps]
        for action in practice.PRACTISED[::order]:
            for step in steps[::order]:
                trial = tried(stage, step, action)
                assert trial.sends == trial.derivation.sends, (step, action)
                assert trial.doubt in trial.derivation.doubts, (step, action)


@pytest.mark.parametrize(
    ("sends", "doubt", "derived", "happened"),
    [
        ("question", "none", ["Right", "Possible"], ["Right", "Right"]),
        ("repeat", "effect", ["Not so", "Possible"], ["Not so", "Not so"]),
        ("question", "undoing", ["Right", "Not so"], ["Right", "Not so"]),
    ],
)
def test_prediction_is_judged_twice_and_only_the_trial_acts(
    visitor, sends, doubt, derived, happened
):
    visitor.open("lost-response")
    said = {"action": "check", "sends": sends, "doubt": doubt}
    assert verdicts(visitor.get(f"/practice/w-17/deliver/derivation?{urlencode(said)}")) == derived
    step = visitor.api("/runs/w-17/steps/deliver").json
    assert step["state"] == "unknown"
    result = visitor.post("/practice/w-17/deliver/trial", **said, revision=step["revision"])
    assert verdicts(result) == happened + derived
    assert "Wrote nothing, and listed x-82." in result.text


def test_prediction_about_a_step_that_has_since_changed_does_nothing(visitor):
    visitor.open("lost-response-keyed")
    revision = visitor.api("/runs/w-17/steps/pay").json["revision"]
    visitor.post("/colleague")
    said = {"action": "withdraw", "sends": "refused", "doubt": "effect", "revision": revision}
    assert visitor.post("/practice/w-17/pay/trial", **said).status == 409
    assert visitor.api("/runs/w-17/steps/pay").json["links"] == []


def test_same_answers_on_a_new_form_are_tried_again(visitor):
    visitor.open("lost-response-keyed")
    said = {"action": "retry", "sends": "repeat", "doubt": "none"}
    found = []
    for _ in range(2):
        form = re.search(r'name="form" value="(\w+)"', visitor.get("/practice/w-17/pay").text)
        revision = visitor.api("/runs/w-17/steps/pay").json["revision"]
        page = visitor.post("/practice/w-17/pay/trial", **said, form=form[1], revision=revision)
        found.append(verdicts(page)[0])
    assert found == ["Right", "Not so"]


def test_only_the_four_actions_can_be_practised(visitor):
    visitor.open("manual-evidence")
    said = {"action": "risk_duplicate", "sends": "<b>", "doubt": "none", "revision": 1}
    page = visitor.post("/practice/w-17/purchase/trial", **said)
    assert (page.status, re.findall(r'href="#(\w+)-1"', page.text)) == (422, ["action", "sends"])
    assert visitor.get("/practice/w-17/no-such").status == 404
