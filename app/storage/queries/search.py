"""Searches steps for free text.

A whole reference and the start of a run id are found by an index. Other searches scan each table
once, as narrowly as possible.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    Select,
    Text,
    cast,
    exists,
    func,
    literal,
    literal_column,
    or_,
    select,
    tuple_,
)

from app import values
from app.policy.model.plan import MAX_ITEMS
from app.storage.backends.patterns import containing, ending_with
from app.storage.backends.statements import listed
from app.storage.queries import item_lists
from app.storage.tables import effects, payloads, runs, steps, versions

Condition = ColumnElement[bool]

# More matches than this are not held in memory: each query then looks for them again.
MOST_HELD = 20_000
# Shorter text would often start some random id by chance.
SHORTEST_PREFIX = 8
# In compact JSON, only a field's name ends with a quote and a colon.
_NOT_IN_A_NAME = r'(?!(?:[^"\\]|\\.)*":)'
_IS_COMPENSATION = steps.c.direction != literal_column("'forward'")  # Exactly as in its index.
_VERSIONED = re.compile(r"(.+)-v[0-9]*(\.[a-z2-7]{0,10})?", re.IGNORECASE)
# A step is found by either form of key, and by RUN/STEP.
_AS_IN_A_NAME = str.maketrans("/~", ".:")


def row_by_row(conn: Connection, text: str) -> Condition:
    """Return a condition that is tested on each row, for one query that may stop early."""
    return _anywhere(text, _in_many_references(conn, text))


def found_once(conn: Connection, text: str, within: Sequence[Condition] | None) -> Condition:
    """Search once, and return a condition that several queries can reuse.

    `within` holds the conditions that those queries share, if they leave few steps.
    """
    holding = select(effects.c.run, effects.c.step).where(containing(effects.c.reference, text))
    if (holders := _few(conn, holding)) is None:
        return _anywhere(text, _in_many_references(conn, text))
    matches = _anywhere(text, at(conn, holders))
    if within is None:
        if (candidates := _candidate_runs(conn, text)) is None:
            return matches
        within = [_among(conn, steps.c.run, candidates | {run for run, _ in holders})]
    matched = _few(conn, select(steps.c.run, steps.c.name).where(*within, matches))
    return matches if matched is None else at(conn, matched)


def _candidate_runs(conn: Connection, text: str) -> set[int] | None:
    """Scan for the runs that may match by key or input. Return None if there are many."""
    stem = versioned[1] if (versioned := _VERSIONED.fullmatch(text)) else text
    of_run, _, of_step = stem.translate(_AS_IN_A_NAME).partition(".")
    scans = [select(runs.c.number).where(containing(runs.c.id, of_run))]
    if not of_run or "/" not in stem:
        # A step is named in a definition, unless it is a withdrawal or a release.
        name = of_run or of_step
        if conn.scalar(select(exists().where(containing(versions.c.document, name)))):
            return None
        if name.isdigit() and len(name) <= len(str(MAX_ITEMS)) and item_lists.are_used(conn):
            return None  # It may be the number of an item.
        scans.append(select(steps.c.run).where(_IS_COMPENSATION, containing(steps.c.name, name)))
    scans.append(select(payloads.c.run).where(containing(payloads.c.value, _spelled(text))))
    found: set[int] = set()
    for scan in scans:
        if (rows := _few(conn, scan)) is None:
            return None
        found.update(run for (run,) in rows)
    return found


def whole_reference(conn: Connection, text: str) -> Condition | None:
    holders = select(effects.c.run, effects.c.step).filter_by(reference=text).correlate(None)
    if not conn.execute(holders.limit(1)).first():
        return None
    in_runs = steps.c.run.in_(holders.with_only_columns(effects.c.run))
    return in_runs & tuple_(steps.c.run, steps.c.name).in_(holders)


def start_of_run_id(conn: Connection, text: str) -> Condition | None:
    """Match the runs whose id starts with the text, or return None if the text names no run.

    It names a run if it is the whole id, or at least `SHORTEST_PREFIX` characters of its start.
    A bare number names none, since it may as well be that of a customer or an invoice.
    """
    if text.isdigit() or not re.fullmatch(values.ID_PATTERN, text):
        return None
    starts = id_starts_with(text)
    names = starts if len(text) >= SHORTEST_PREFIX else runs.c.id == text
    if conn.scalar(select(runs.c.id).where(names).order_by(runs.c.id).limit(1)) is None:
        return None
    starting = select(runs.c.number).where(starts)
    if conn.scalar(starting.offset(MOST_HELD).limit(1)) is None:
        return steps.c.run.in_(starting.correlate(None))
    # Otherwise each page of an export would collect all of these runs again.
    return starting.where(runs.c.number == steps.c.run).correlate(steps).exists()


def id_starts_with(start: str) -> Condition:
    # Unlike LIKE, a range can use the index. A tilde sorts after every character of an id.
    return (runs.c.id >= start) & (runs.c.id < f"{start}~")


def _anywhere(text: str, in_references: Condition) -> Condition:
    return or_(in_references, in_key(text), _in_input(text))


def _in_many_references(conn: Connection, text: str) -> Condition:
    holders = select(_label(effects.c.run, effects.c.step)).correlate(None)
    holders = holders.where(containing(effects.c.reference, text))
    if conn.dialect.name == "postgresql":
        # If the planner expected many matches, it would read them all again for each step.
        holders = select(func.unnest(func.array(holders.scalar_subquery())))
    return _label(steps.c.run, steps.c.name).in_(holders)


def in_key(text: str) -> Condition:
    """Match steps by their key, of any input version."""
    run_id = select(runs.c.id).where(runs.c.number == steps.c.run).correlate(steps)
    name = run_id.scalar_subquery() + "." + steps.c.name
    text = text.translate(_AS_IN_A_NAME)
    if versioned := _VERSIONED.fullmatch(text):
        return containing(name, text) | ending_with(name, versioned[1])
    return containing(name, text)


def _in_input(text: str) -> Condition:
    """Match the run's input, as submitted or as corrected, or the step's current input."""
    of_run = select(runs.c.input + runs.c.facts).where(runs.c.number == steps.c.run)
    holding = select(payloads.c.run).where(
        payloads.c.run == steps.c.run,
        containing(payloads.c.value, _spelled(text)),
        of_run.correlate(steps).scalar_subquery().contains(payloads.c.digest)
        | steps.c.facts.contains('"input":"' + payloads.c.digest),
        containing(payloads.c.value, _spelled(text), then=_NOT_IN_A_NAME),
    )
    return holding.correlate(steps).exists()


def _spelled(text: str) -> str:
    return values.text(text)[1:-1]


def _few(conn: Connection, wanted: Select[*tuple[Any, ...]]) -> Sequence[Any] | None:
    rows = conn.execute(wanted.limit(MOST_HELD + 1)).all()
    return rows if len(rows) <= MOST_HELD else None


def at(conn: Connection, matched: Sequence[tuple[int, str]]) -> Condition:
    labels = [f"{run}/{name}" for run, name in matched]
    in_runs = _among(conn, steps.c.run, {run for run, _ in matched})
    return in_runs & _among(conn, _label(steps.c.run, steps.c.name), labels)


def _label(run: ColumnElement[int], name: ColumnElement[str]) -> ColumnElement[str]:
    return cast(run, Text) + "/" + name


def _among(conn: Connection, column: ColumnElement[Any], items: Collection[int | str]) -> Condition:
    """Test membership with one parameter. PostgreSQL hashes an IN, but not an array."""
    given = literal(listed(items))
    if conn.dialect.name == "sqlite":
        return column.in_(select(func.json_each(given).table_valued("value").c.value))
    return column.in_(select(cast(func.json_array_elements_text(cast(given, JSON)), column.type)))
