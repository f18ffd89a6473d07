"""Start the rows of a file: match them with earlier runs, and then start the new ones.

The id of a row that has not run is never given out, or guesses could be tested against ids.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from app import values
from app.engine.commands.accounts import require_workflows
from app.engine.commands.start import IdsInUse, Intent, start_runs
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.policy.access import Actor
from app.policy.model.run import Run
from app.policy.rules.files import file_rows
from app.policy.rules.files.file_rows import Answers, Earlier, File, New, Row
from app.storage.backends import locks
from app.storage.queries import named_runs
from app.storage.runtime import runs
from app.wording.file_rows import RENUMBERED

_INPUTS_AT_ONCE = 50


class StaleMatch(Exception):
    """A run has started under the file's name since its rows were matched."""


@dataclass(frozen=True)
class Matched:
    rows: list[Earlier | New]
    revision: str


def content_of(value: Any) -> str:
    return file_rows.shortened(values.digest(file_rows.plain(value)))


def file_for(engine: Engine, actor: Actor, name: str, workflow: str, test: bool) -> File:
    require_workflows(actor, workflow)
    with engine.read_only() as uow:
        return File(uow.stored_state.identity, name, workflow, actor.name, test)


def match_rows(engine: Engine, file: File, given: Sequence[Row], answers: Answers) -> Matched:
    """Match each row with an earlier run, or raise a refusal of `policy.rules.files.file_rows`."""
    with engine.read_only_unmasked() as uow:
        history = file_rows.history_of(file, named_runs.find(uow.conn, file))
        contents = _contents(uow, history.to_read(given))
        matched = file_rows.match(history, given, contents, uow.global_state.restore_gaps, answers)
        return Matched(matched, file.revision(named_runs.count(uow.conn, file)))


def start_rows(
    engine: Engine, actor: Actor, file: File, revision: str, intents: Sequence[Intent]
) -> tuple[list[tuple[Run, bool]], str]:
    """Start runs as `start_runs` does, and also return the next revision. Raises `StaleMatch`."""

    def check(uow: UnitOfWork) -> None:
        locks.reserve(uow.conn, [file.name, *(intent.id for intent in intents)])
        _count_at(uow, file, revision)

    before = check_revision(engine, file, revision)
    started = start_runs(engine, actor, intents, first=check)
    new = [run.id for run, is_new in started if is_new]
    return started, file.revision(before + sum(i == file.name or file.names_a_row(i) for i in new))


def refuse_renumbered(engine: Engine, actor: Actor, intents: Sequence[Intent]) -> None:
    """Refuse a file from the command of release 0.3.0, if this release has started its first row.

    That command would give each row another id, and so start it again.
    """
    name = file_rows.numbered_name([intent.id for intent in intents[:2]])
    if name is None or any(values.flaws((first := intents[0]).input)):
        return
    file = file_for(engine, actor, name, first.workflow, first.test)
    row = file.id_of(content_of(first.input), equal_before=0)
    with engine.read_only() as uow:
        found = runs.numbers_of(uow.conn, [first.id, row])
        if [*found] == [row] and uow.run(found[row]).initiator == actor.name:
            raise IdsInUse({"runs.0.id": [RENUMBERED]})


def check_revision(engine: Engine, file: File, revision: str) -> int:
    """Return how many runs the file has. Raises `StaleMatch`."""
    with engine.read_only() as uow:
        return _count_at(uow, file, revision)


def _count_at(uow: UnitOfWork, file: File, revision: str) -> int:
    count = named_runs.count(uow.conn, file)
    if file.revision(count) != revision:
        raise StaleMatch
    return count


def _contents(uow: UnitOfWork, earlier: Sequence[Earlier]) -> dict[str, str]:
    contents, left = {}, iter(earlier)
    while some := [*itertools.islice(left, _INPUTS_AT_ONCE)]:
        inputs = runs.load_payloads(uow.conn, [(run.number, run.input) for run in some])
        for run in some:
            if text := inputs.get((run.number, run.input)):
                contents[run.id] = content_of(values.decode(text))
    return contents
