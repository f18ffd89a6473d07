"""What is stored of a value is lean, and reads back as it was."""

import dataclasses
import json
from random import Random
from typing import get_args

import pytest

from app.policy.events import EventData
from app.policy.model.attempt import Attempt
from app.policy.model.enums import Kind, Outcome, State
from app.policy.model.frozen import frozen
from app.policy.model.run import Run
from app.policy.model.step import Approvals, Evidence, RuleMatch, Step, Writes
from app.policy.model.stored import stored, stored_fields
from app.storage.runtime import codec
from app.storage.runtime.bulks import Bulk
from app.storage.runtime.operations import Operation

DIGEST, OTHER = (f"sha256:{digit * 64}" for digit in "ab")
# Each looks like something that the stored text gives a meaning to.
TEXTS = ("", "0", '"input":0', f'"input":"{DIGEST}"', '\\"input\\":0', DIGEST, 'x","input":0,"y":"')


def any_step(chance):
    def text():
        return chance.choice(TEXTS)

    fields = {
        "state": chance.choice([*State]),
        "input": chance.choice((DIGEST, OTHER, None)),
        "detail": text(),
        "unbuilt_with": 0,
        "in_flight": Attempt(1, Kind.WRITE, text(), 1.5, 10.0, text(), request=DIGEST),
        "writes": Writes(count=1, outcome=chance.choice([*Outcome]), request=DIGEST),
        "evidence": Evidence(references=(text(), text())),
        "approvals": Approvals((text(), DIGEST), (RuleMatch("input", text(), False, text()),)),
    }
    some = chance.sample([*fields], chance.randint(0, len(fields)))
    return Step(chance.choice(("input", "pay")), "input", **{name: fields[name] for name in some})


@pytest.mark.parametrize("seed", range(3))
def test_a_step_reads_back_whatever_text_it_holds(seed):
    chance = Random(seed)
    for _ in range(200):
        step = any_step(chance)
        text = codec.dump_step(step, DIGEST)
        assert vars(codec.load_step(text, DIGEST)) == vars(step)
        changed = {f.stored_name for f in stored_fields(Step) if getattr(step, f.name) != f.default}
        assert json.loads(text).keys() == changed


def test_defaults_are_left_out_at_every_level_and_the_runs_input_is_not_repeated():
    step = Step("pay", "charge", input=DIGEST, writes=Writes(count=1))
    expected = {"name": "pay", "adapter": "charge", "input": 0, "writes": {"count": 1}}
    assert json.loads(codec.dump_step(step, DIGEST)) == expected
    assert json.loads(codec.dump_step(step, OTHER)) == expected | {"input": DIGEST}


def stored_kinds(hint):
    """Every class that a stored value of this type can hold."""
    if dataclasses.is_dataclass(hint):
        yield hint
    inner = (
        [f.type for f in stored_fields(hint)] if dataclasses.is_dataclass(hint) else get_args(hint)
    )
    for each in inner:
        yield from stored_kinds(each)


def test_every_stored_field_and_event_has_a_name_of_its_own():
    kinds = {*stored_kinds(EventData | Run | Operation | Bulk)}
    assert {Step, Attempt, RuleMatch} < kinds
    for kind in kinds:
        assert len({field.stored_name for field in stored_fields(kind)}) == len(stored_fields(kind))
    events = get_args(EventData)
    assert len({kind.TYPE.stored_name for kind in events}) == len(events)


def test_a_text_field_that_does_not_say_what_it_holds_cannot_be_stored():
    @frozen
    class Careless:
        words: tuple[str, ...] | None = stored("words")

    with pytest.raises(TypeError, match=r"Careless\.words"):
        codec.dump(Careless(("a secret",)))


def test_a_dataclass_that_would_be_stored_under_its_attribute_names_is_refused():
    @dataclasses.dataclass
    class Ordinary:
        new_name: int = stored("old")

    with pytest.raises(TypeError, match="Declare Ordinary with @frozen"):
        codec.dump(Ordinary(1))


def test_a_field_is_stored_under_its_declared_name():
    @frozen
    class Renamed:
        new_name: int = stored("old", default=1)

    assert codec.dump(Renamed(2)) == '{"old":2}'
    assert codec.load('{"old":3}', Renamed) == Renamed(3)
