"""What is stored of a value is lean, and reads back as it was."""

import dataclasses
import json
from random import Random

import pytest

from app.policy.attempt import Attempt
from app.policy.step import Clearance, Demand, Evidence, Step, Writes
from app.policy.vocabulary import Kind, Outcome, State
from app.storage import codec

DIGEST, OTHER = (f"sha256:{digit * 64}" for digit in "ab")
# Each looks like something that the stored text gives a meaning to.
TEXTS = ("", "0", '"input":0', f'"input":"{DIGEST}"', '\\"input\\":0', DIGEST, 'x","input":0,"y":"')


def any_step(chance):
    def text():
        return chance.choice(TEXTS)

    fields = {
        "claim": chance.choice([*State]),
        "input": chance.choice((DIGEST, OTHER, None)),
        "detail": text(),
        "unbuilt_with": 0,
        "flight": Attempt(1, Kind.WRITE, text(), 1.5, 10.0, text(), request=DIGEST),
        "writes": Writes(count=1, outcome=chance.choice([*Outcome]), request=DIGEST),
        "evidence": Evidence(references=(text(), text())),
        "clearance": Clearance((text(), DIGEST), (Demand("input", text(), False, text()),)),
    }
    some = chance.sample([*fields], chance.randint(0, len(fields)))
    return Step(chance.choice(("input", "pay")), "input", **{name: fields[name] for name in some})


@pytest.mark.parametrize("seed", range(3))
def test_a_step_reads_back_whatever_text_it_holds(seed):
    chance = Random(seed)
    for _ in range(200):
        step = any_step(chance)
        stored = codec.dump_step(step, DIGEST)
        assert vars(codec.load_step(stored, DIGEST)) == vars(step)
        changed = {f.name for f in dataclasses.fields(Step) if getattr(step, f.name) != f.default}
        assert json.loads(stored).keys() == changed


def test_defaults_are_left_out_at_every_level_and_the_runs_input_is_not_repeated():
    step = Step("pay", "charge", input=DIGEST, writes=Writes(count=1))
    expected = {"name": "pay", "adapter": "charge", "input": 0, "writes": {"count": 1}}
    assert json.loads(codec.dump_step(step, DIGEST)) == expected
    assert json.loads(codec.dump_step(step, OTHER)) == expected | {"input": DIGEST}
