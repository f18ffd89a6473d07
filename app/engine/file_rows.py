"""Starting the rows of a file: first they are matched with earlier runs, then the new ones start.

The id of a row that has not run is never given out, or guesses could be tested against ids.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from app import values
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.starting import Intent, start_runs
from app.policy import rows
from app.policy.access import Actor
from app.policy.rows import Answers, Earlier, File, New, Row
from app.policy.run import Run
from app.storage import locks, named_runs, runs

_INPUTS_AT_ONCE = 50


class StaleMatch(Exception):
    """A run has started under the file's name since its rows were matched."""


@dataclass(frozen=True)
class Matched:
    rows: list[Earlier | New]
    revision: str


def content_of(value: Any) -> str:
    return rows.shortened(values.digest(rows.plain(value)))


def file_for(engine: Engine, actor: Actor, name: str, workflow: str, test: bool) -> File:
    with engine.reading() as desk:
        return File(desk.conditions.identity, name, workflow, actor.name, test)


def match_rows(engine: Engine, file: File, given: Sequence[Row], answers: Answers) -> Matched:
    """Raises the refusals of `app.policy.rows`."""
    with engine.reading_unmasked() as desk:
        history = rows.history_of(file, named_runs.find(desk.link, file))
        contents = _contents(desk, history.to_read(given))
        matched = rows.match(history, given, contents, desk.world.losses, answers)
        return Matched(matched, file.revision(named_runs.count(desk.link, file)))


def start_rows(
    engine: Engine, actor: Actor, file: File, revision: str, intents: Sequence[Intent]
) -> tuple[list[tuple[Run, bool]], str]:
    """As `start_runs`, and also return the next revision. Raises `StaleMatch`."""

    def check(desk: Desk) -> None:
        locks.reserve(desk.link, [file.name, *(intent.id for intent in intents)])
        _count_at(desk, file, revision)

    before = check_revision(engine, file, revision)
    started = start_runs(engine, actor, intents, first=check)
    new = [run.id for run, is_new in started if is_new]
    return started, file.revision(before + sum(i == file.name or file.names_a_row(i) for i in new))


def check_revision(engine: Engine, file: File, revision: str) -> int:
    """Return how many runs the file has. Raises `StaleMatch`."""
    with engine.reading() as desk:
        return _count_at(desk, file, revision)


def _count_at(desk: Desk, file: File, revision: str) -> int:
    count = named_runs.count(desk.link, file)
    if file.revision(count) != revision:
        raise StaleMatch
    return count


def _contents(desk: Desk, earlier: Sequence[Earlier]) -> dict[str, str]:
    contents, left = {}, iter(earlier)
    while some := [*itertools.islice(left, _INPUTS_AT_ONCE)]:
        inputs = runs.load_payloads(desk.link, [(run.number, run.input) for run in some])
        for run in some:
            if text := inputs.get((run.number, run.input)):
                contents[run.id] = content_of(values.decode(text))
    return contents
