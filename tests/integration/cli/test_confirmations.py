"""In every scenario, each available action does what its confirmation says, and nothing unsaid.

Each sentence is read as a promise, and compared with what the scripted destination then received.
"""

import re
from dataclasses import dataclass

import pytest

from app.scenarios.app import create_app
from app.scenarios.drills import Act
from app.scenarios.scripts import SCENARIOS
from app.wording.phrases import definite
from tests.integration.cli.visitor import Visitor
from tests.support.calls import action as offered

RUN = "/runs/w-17"
HELD = re.compile("It is not sent yet|The policy is checked first|unless the request can now")


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return create_app(tmp_path_factory.mktemp("scenarios"))


@dataclass
class Outcome:
    step: str | None
    fields: dict
    will: list
    before: dict  # The run's steps by name, as the API shows them.
    after: dict
    calls: list  # What the destination received afterwards.

    def writes(self, name=None):
        key = self.after[name or self.step]["key"]
        return [call for call in self.calls if call.key == key and call.method != "GET"]

    def is_sent(self):
        sent = self.after[self.step]["attempt_count"] > self.before[self.step]["attempt_count"]
        return sent or any(map(HELD.search, self.will))

    def is_quiet(self):
        return not self.writes()

    def named(self, effect):
        steps = self.before.values()
        found = [s["name"] for s in steps if definite(s["effect"]) == definite(effect)]
        assert found, effect
        return found

    def new(self, direction=None):
        added = (step for name, step in self.after.items() if name not in self.before)
        return [s for s in added if s["parent"] and direction in (None, s["direction"])]

    def undoes(self, effect, direction=None):
        undoing = [s for s in self.new(direction) if s["parent"] in self.named(effect)]
        return bool(undoing) and all(self.writes(s["name"]) for s in undoing)

    def sends_no_forward_step(self):
        return not any(self.writes(name) for name, s in self.after.items() if not s["parent"])


def undone_by_an_ending(o, lead, effects, how):
    direction = "release" if how == "released" else "withdrawal"
    may_differ = lead != "Then" and o.fields["proceed"]
    return may_differ or all(o.undoes(each, direction) for each in re.split(", | and ", effects))


PROMISES = {
    r"Asks the destination about key (\S+)\. Nothing": lambda o, key: (
        (o.calls[0].method, o.calls[0].key) == ("GET", key)
        and (o.is_quiet() or "sent again" in o.will[-1])
    ),
    r"Sends .* exactly once more under key (\S+)\. ": lambda o, key: (
        [call.key for call in o.writes()] == [key]
    ),
    r"Sends .* under key (\S+)\. ": lambda o, key: o.is_sent() and o.after[o.step]["key"] == key,
    r"Sends .* under a new key": lambda o: (
        o.is_sent() and o.after[o.step]["key"] != o.before[o.step]["key"]
    ),
    r"(?:Builds|Reads) .* again|Allows .* with this input": Outcome.is_sent,
    r"It is not sent yet": lambda o: (
        not any(map(o.writes, [o.step, *(s["name"] for s in o.new())]))
    ),
    r"Records, under your name|Nothing is sent because of this": Outcome.is_quiet,
    r"Ends the step|Gives up on|Stops waiting": lambda o: (
        o.is_quiet() and o.after[o.step]["ending"]
    ),
    r"Lets .* stay": lambda o: all(s["parent"] != o.step for s in o.new("withdrawal")),
    r"Starts a step of its own to undo (.*) \(": lambda o, effect: (
        o.new()[0]["target"] == o.fields["reference"]
        and (o.undoes(effect) or any(map(HELD.search, o.will)))
    ),
    r"Later steps that need it .* held back": Outcome.sends_no_forward_step,
    r"Will not be sent: |No step is sent again": Outcome.sends_no_forward_step,
    r"Nothing has taken effect": lambda o: not any(s["references"] for s in o.before.values()),
    r"(?:.*items?.*: )?(.*) was made, and will be released\.": lambda o, effect: o.undoes(
        effect, "release"
    ),
    r"(?:.*items?.*: )?(.*) was made, and will be \w+ once": lambda o, effect: not o.undoes(effect),
    r"(?:.*items?.*: )?(.*) has already been made, and is not undone": lambda o, effect: (
        not any(s["parent"] in o.named(effect) for s in o.new())
    ),
    r"(Then|Unless later steps proceed,) (.*) will be (\w+)\.": undone_by_an_ending,
    r"A stopped run is not rolled back": lambda o: not o.new("withdrawal"),
    r"Starts the work": lambda o: not o.sends_no_forward_step(),
    r"Says that the team has dealt with": lambda o: not o.new(),
}
# These describe the past or a possibility, or promise nothing that a destination could see.
REMARKS = re.compile(
    r"A stop cannot be|A (withdrawal|release) calls|.* may already exist|If the answer rules out"
    r"|The policy is checked|The step goes back|Unsent steps that|Already sent|A change to"
    r"|.*\(step \S+\) (already went|was made from|may have gone)|\S+: (Stands|Withdrawn|Queued|May)"
    r"|.* has since been undone|.* the step that undoes it goes on|The rollback then|On the way"
    r"|The run no longer waits|Counterfoil does not make|A withdrawal of|\S+ is (already|the last)"
)


def ways_to_fill(scenario, view, action):
    """Return each set of fields to try."""
    name, form, reason = action["name"], action.get("form") or {}, {"reason": "To see."}
    if name in ("waive", "accept_uncertainty"):
        choices = (False, True) if view["name"] == scenario.step else (False,)
        return [{**reason, "proceed": proceed} for proceed in choices]
    if name == "withdraw":
        return [{**reason, "reference": each} for each in form["references"]]
    if name == "revise":
        field = form["fields"][0]
        changed = field["text"] + "1" if field["is_text"] else int(field["text"]) + 1
        drilled = [c.fields for c in scenario.drill if getattr(c, "action", None) == name]
        is_drilled = drilled and view["name"] == scenario.step
        return drilled[:1] if is_drilled else [{"input": {field["name"]: changed}}]
    if name == "attach_receipt":
        known = {
            "reference": (form["queued"] or ["found-1"])[0],
            "target": form["target"],
            "content_digest": "0" * 64,
            "resulting_state": "undone",
            "business_result": "done",
        }
        needed = {key: known[key] for key in form["findings"][0]["required"] if key in known}
        return [{**reason, **needed, "finding": "exists", "source": "their dashboard"}]
    return [reason]


def steps_of(visitor):
    return {step["name"]: step for step in visitor.api(RUN).json["steps"]}


def opened(app, name):
    visitor = Visitor(app)
    visitor.open(name)
    visitor.sit("operator")
    return visitor


def carried_out(app, name, before, step, action, fields):
    visitor = opened(app, name)
    with app.extensions["copies"].using(visitor.root.split("/")[3]) as copy:
        copy.surprise, stage = None, copy.stage
    earlier = len(stage.destination.ledger.exchanges)
    if action["name"] == "confirm":
        visitor.sit("initiator")
    answer = visitor.follow(
        Act("", action["name"], "w-17", step, {**fields, "basis": action["basis"]})
    )
    assert answer.status == 202, answer.text
    visitor.sit("operator")
    stage.work(1.0)
    calls = [c for c in stage.destination.ledger.exchanges[earlier:] if c.key.startswith("w-17.")]
    return Outcome(step, fields, action["will"], before, steps_of(visitor), calls)


def offers(visitor):
    """Yield each available action of the run and its steps. A step's stop is the run's."""
    run = visitor.api(RUN).json
    yield from ((None, run, action) for action in run["actions"] if action["available"])
    for name in [*steps_of(visitor)][:8]:
        view = visitor.api(f"{RUN}/steps/{name}").json
        for action in view["actions"]:
            if action["name"] == "stop":
                assert action["will"] == offered(run, "stop")["will"]
            elif action["available"] and action["button"]:
                yield name, view, action


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_action_does_what_its_confirmation_says(app, name):
    before = steps_of(visitor := opened(app, name))
    for step, view, action in [*offers(visitor)]:
        if action["name"] == "adopt":
            continue  # Its sentences come from adopting in memory, which test_adopt.py compares.
        for fields in ways_to_fill(SCENARIOS[name], view, action):
            outcome = carried_out(app, name, before, step, action, fields)
            about = (step, action["name"], fields, action["will"], outcome.calls)
            for sentence in action["will"]:
                matches = ((re.match(words, sentence), kept) for words, kept in PROMISES.items())
                found, is_kept = next((each for each in matches if each[0]), (None, None))
                assert found or REMARKS.match(sentence), f"Add a promise for: {sentence}"
                assert not found or is_kept(outcome, *found.groups()), (sentence, about)
            if action["name"] == "stop" or fields.get("proceed") is False:
                said = " ".join(action["will"]).lower()
                for undoing in outcome.new("release"):
                    effect = definite(outcome.before[undoing["parent"]]["effect"]).lower()
                    assert re.search(f"{effect}[^.]* will be released", said), about
