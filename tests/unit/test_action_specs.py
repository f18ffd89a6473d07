"""An action that is only partly defined is refused when its module is imported."""

import dataclasses
import runpy
from enum import StrEnum

import pytest

from app.policy.actions import table
from app.policy.actions.spec import ActionSpec, BulkScope, OnRun, OnStep
from app.policy.actions.table import SPECS
from app.policy.model import enums
from app.policy.model.enums import ActionName, Friction
from app.wording.actions.spec import ActionWording
from app.wording.actions.table import WORDING, check_wording


@pytest.mark.parametrize("kind", [ActionSpec, OnStep, OnRun, ActionWording])
def test_nothing_about_an_action_has_a_default(kind):
    for field in dataclasses.fields(kind):
        assert field.default is field.default_factory is dataclasses.MISSING, field.name


def test_an_action_without_a_spec_fails_the_import(monkeypatch):
    monkeypatch.setattr(enums, "ActionName", [*ActionName, *StrEnum("New", ["snooze"])])
    with pytest.raises(TypeError, match=r"exactly one ActionSpec.*: snooze\.$"):
        runpy.run_path(table.__file__)


def test_an_action_without_wording_is_refused():
    with pytest.raises(TypeError, match="check has no entry"):
        check_wording(SPECS[ActionName.CHECK], None)


@pytest.mark.parametrize(
    ("name", "part", "empty"),
    [
        (ActionName.STOP, "will_on_step", None),
        (ActionName.STOP, "will_on_run", None),
        (ActionName.STOP, "bulk_headline", None),
        (ActionName.WAIVE, "fields", {}),
        (ActionName.WAIVE, "review", ()),
    ],
)
def test_wording_that_lacks_what_the_spec_needs_is_refused(name, part, empty):
    with pytest.raises(TypeError, match=f"its spec in {part}"):
        check_wording(SPECS[name], dataclasses.replace(WORDING[name], **{part: empty}))


@pytest.mark.parametrize(
    "name", [ActionName.WAIVE, ActionName.ATTACH_RECEIPT, ActionName.WAIT, ActionName.CONFIRM]
)
def test_bulk_cannot_be_allowed_for_an_action_that_does_not_suit_it(name):
    with pytest.raises(ValueError, match="Bulk action"):
        dataclasses.replace(SPECS[name], bulk=BulkScope.EACH_STEP)


def test_a_bulk_action_cannot_need_a_review():
    with pytest.raises(ValueError, match="Bulk action"):
        dataclasses.replace(SPECS[ActionName.RETRY], friction=Friction.REVIEW)
