"""Keeps free-text search from matching the hidden values of sensitive fields.

The usual search finds the steps that contain the text. Their runs are then masked as for display,
and a step matches only if the text is still visible.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from app import values
from app.definitions import load
from app.definitions.model import Workflow
from app.definitions.privacy.taint import Taint
from app.policy.privacy.sensitive_paths import MASK, SensitivePaths, hide
from app.storage.queries import search, sensitive_workflows
from app.storage.queries.sensitive_workflows import SensitiveWorkflows
from app.storage.runtime import global_state, runs
from app.storage.tables import effects, steps

Condition = ColumnElement[bool]
_AT_ONCE = 20


def by_index(conn: Connection, text: str, workflows: SensitiveWorkflows) -> Condition | None:
    """Match the text as a whole reference, or else as the start of a run id, or return None."""
    whole = _as_reference(conn, text, workflows)
    return search.start_of_run_id(conn, text) if whole is None else whole  # No id is masked.


def read_as(conn: Connection, text: str) -> str:
    """Return how `query` reads the text: as a `reference`, as a `run_id` or as any `text`."""
    if _as_reference(conn, text, sensitive_workflows.load(conn)) is not None:
        return "reference"
    return "text" if search.start_of_run_id(conn, text) is None else "run_id"


def _as_reference(conn: Connection, text: str, workflows: SensitiveWorkflows) -> Condition | None:
    """Match the steps that visibly have the text as their reference, or return None."""
    if not workflows:
        return search.whole_reference(conn, text)
    holders = conn.execute(select(effects.c.run, effects.c.step).filter_by(reference=text)).all()
    taints = _taints(conn, sorted({number for number, _ in holders}), workflows)
    hiding = {number for number, taint in taints if taint.hides(text)}
    shown = [(number, name) for number, name in holders if number not in hiding]
    return search.at(conn, shown) if shown else None


def unless_hidden(
    conn: Connection, text: str, workflows: SensitiveWorkflows, matching: Sequence[Condition]
) -> list[Condition]:
    """Return conditions that exclude the steps that contain the text only in hidden values."""
    if not workflows:
        return []
    doubtful = select(steps.c.run, steps.c.name)
    doubtful = doubtful.where(
        *matching, sensitive_workflows.is_among(workflows), ~search.in_key(text)
    )
    hidden = {(number, name) for number, name in conn.execute(doubtful)}
    for number, taint in _taints(conn, sorted({number for number, _ in hidden}), workflows):
        hidden.difference_update((number, name) for name in _showing(taint, text.casefold()))
    return [~search.at(conn, [*hidden])] if hidden else []


def _taints(
    conn: Connection, numbers: Sequence[int], workflows: SensitiveWorkflows
) -> Iterator[tuple[int, Taint]]:
    @cache
    def workflow_of(version: str) -> Workflow:
        return load.workflow_from(*global_state.version(conn, version))

    for start in range(0, len(numbers), _AT_ONCE):
        some = numbers[start : start + _AT_ONCE]
        loaded = {number: stored.run() for number, stored in runs.load(conn, some).items()}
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
        kept = runs.load_payloads(conn, wanted)
        for number, run in loaded.items():
            paths = workflows[run.workflow] | workflow_of(run.version).sensitive
            yield number, Taint(run, workflow_of, paths, partial(_payload, kept, number))


def _payload(kept: dict[tuple[int, str], str], number: int, digest: str) -> Any:
    return values.decode(kept[number, digest])


def _showing(taint: Taint, text: str) -> Iterator[str]:
    """Yield the steps that show the text in the run's input, their own input or a reference."""

    def shows(digest: str | None, paths: SensitivePaths) -> bool:
        try:
            return _holds(hide(taint.payload(digest or ""), paths), text)
        except KeyError:
            return False

    in_run = shows(taint.run.current_input, taint.marks)
    for name, step in taint.run.steps.items():
        named = (*step.evidence.references, *step.evidence.refused)
        if (
            in_run
            or any(text in each.casefold() and not taint.hides(each) for each in named)
            or shows(step.input, taint.of_step(name))
        ):
            yield name


def _holds(value: Any, text: str) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return any(_holds(item, text) for item in items)
    spelled = value if isinstance(value, str) else values.text(value)
    return spelled != MASK and text in spelled.casefold()
