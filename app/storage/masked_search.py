"""Free text, where some runs have sensitive fields. Only what is shown of those can match.

The usual search finds the steps that hold the text. Those runs are then masked as in a view.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from app import values
from app.definitions import load
from app.definitions.exposure import Exposure
from app.definitions.model import Workflow
from app.policy.marks import MASK, Marks, hide
from app.storage import conditions, marked, runs, search
from app.storage.marked import Marked
from app.storage.tables import effects, steps

Condition = ColumnElement[bool]
_AT_ONCE = 20


def whole_reference(link: Connection, text: str, workflows: Marked) -> Condition | None:
    """None unless some step shows the text as its reference."""
    if not workflows:
        return search.whole_reference(link, text)
    holders = link.execute(select(effects.c.run, effects.c.step).filter_by(reference=text)).all()
    exposures = _exposures(link, sorted({number for number, _ in holders}), workflows)
    hiding = {number for number, exposure in exposures if exposure.hides(text)}
    shown = [(number, name) for number, name in holders if number not in hiding]
    return search.at(link, shown) if shown else None


def unless_hidden(
    link: Connection, text: str, workflows: Marked, matching: Sequence[Condition]
) -> list[Condition]:
    """Leaves out those of the matching steps that hold the text only where it is hidden."""
    if not workflows:
        return []
    doubtful = select(steps.c.run, steps.c.name)
    doubtful = doubtful.where(*matching, marked.is_among(workflows), ~search.in_key(text))
    hidden = {(number, name) for number, name in link.execute(doubtful)}
    for number, exposure in _exposures(link, sorted({number for number, _ in hidden}), workflows):
        hidden.difference_update((number, name) for name in _showing(exposure, text.casefold()))
    return [~search.at(link, [*hidden])] if hidden else []


def _exposures(
    link: Connection, numbers: Sequence[int], workflows: Marked
) -> Iterator[tuple[int, Exposure]]:
    compiled: dict[str, Workflow] = {}
    for start in range(0, len(numbers), _AT_ONCE):
        some = numbers[start : start + _AT_ONCE]
        loaded = {number: stored.run() for number, stored in runs.load(link, some).items()}
        loaded = {number: run for number, run in loaded.items() if run.workflow in workflows}
        wanted = [
            (number, digest)
            for number, run in loaded.items()
            for digest in (
                run.input,
                *(c.input for c in run.corrections),
                *(step.input for step in run.steps.values()),
            )
            if digest
        ]
        kept = runs.load_payloads(link, wanted)
        for number, run in loaded.items():
            if run.version not in compiled:
                compiled[run.version] = load.workflow_from(*conditions.version(link, run.version))
            workflow = compiled[run.version]
            marks = workflows[run.workflow] | workflow.sensitive
            yield number, Exposure(run, workflow, marks, partial(_payload, kept, number))


def _payload(kept: dict[tuple[int, str], str], number: int, digest: str) -> Any:
    return values.decode(kept[number, digest])


def _showing(exposure: Exposure, text: str) -> Iterator[str]:
    """The steps that show the text: in the run's input, in their own, or in a reference."""

    def shows(digest: str | None, marks: Marks) -> bool:
        try:
            return _holds(hide(exposure.payload(digest or ""), marks), text)
        except KeyError:
            return False

    in_run = shows(exposure.run.current_input, exposure.marks)
    for name, step in exposure.run.steps.items():
        named = (*step.evidence.references, *step.evidence.refused)
        if (
            in_run
            or any(text in each.casefold() and not exposure.hides(each) for each in named)
            or shows(step.input, exposure.of_step(name))
        ):
            yield name


def _holds(value: Any, text: str) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return any(_holds(item, text) for item in items)
    spelled = value if isinstance(value, str) else values.text(value)
    return spelled != MASK and text in spelled.casefold()
