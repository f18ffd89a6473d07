"""Gives run ids to the rows of a file, and recognises the rows that already ran.

A file is started under a name. If it has one row, the run has that name as its id. Otherwise each
id is the name and a code, which is derived from the store's identity, the row's content and the
number of equal rows before it. Release 0.3.0 numbered the rows instead: `NAME-1`, `NAME-2` and so
on.
"""

import hmac
import itertools
import re
import unicodedata
from base64 import b32encode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from app.policy.model.context import RestoreGap

MAX_ROWS = 100_000
_LONGEST_ID, _LONGEST_NUMBER = 100, 4000
# The last characters of a code check the others, so that no other id is taken for a row's.
_CODE, _CHECK = 12, 4
_SUFFIX = re.compile(rf"[1-9][0-9]*|[a-z2-7]{{{_CODE + _CHECK}}}")
_EXACT = Context(MAX_PREC, Emin=MIN_EMIN, Emax=MAX_EMAX)


def plain(value: Any) -> Any:
    """Return a JSON value in its plainest spelling: 2 for 2.0, and accents composed."""
    match value:
        case str():
            return unicodedata.normalize("NFC", value)
        case list():
            return [plain(item) for item in value]
        case dict():
            names = [plain(name) for name in value]
            are_distinct = len({*names}) == len(names)
            return dict(
                zip(names if are_distinct else value, map(plain, value.values()), strict=True)
            )
        case float() | Decimal():
            number = Decimal(str(value)).normalize(_EXACT)
            is_whole = number == number.to_integral_value() and number.adjusted() < _LONGEST_NUMBER
            if is_whole and not (number.is_zero() and number.is_signed()):
                return int(number)
            return value if isinstance(value, float) else number
    return value


def numbered_name(ids: Sequence[str]) -> str | None:
    """Return the file's name, if these ids begin as the command of release 0.3.0 numbers rows."""
    name = ids[0].removesuffix("-1") if ids else ""
    return name if [*ids[:2]] == [f"{name}-1", f"{name}-2"] else None


def shortened(digest: str) -> str:
    """Return enough of an input's digest to tell rows apart, so that a file fits one request."""
    return digest.partition(":")[2][:24]


class Row(NamedTuple):
    content: str  # The shortened digest of its plainest spelling.
    spelling: str  # The shortened digest of the input as it is written.


class Earlier(NamedTuple):
    """A run whose id begins like the file's name."""

    number: int
    id: str
    workflow: str
    initiator: str
    test: bool
    input: str  # Its digest.
    started_at: float
    state: str


class LostAs(StrEnum):
    """How a file first ran, in the time that a restored store has lost."""

    LONE = "lone"
    SEVERAL = "several"
    NUMBERED = "numbered"


@dataclass(frozen=True)
class File:
    identity: str = field(repr=False)  # The store's. Whoever has it can test guesses against ids.
    name: str
    workflow: str
    initiator: str
    test: bool

    @cached_property
    def prefix(self) -> str:
        """The start of each row's id. A long name is cut, but the code depends on all of it."""
        return self.name[: _LONGEST_ID - 1 - _CODE - _CHECK] + "-"

    @property
    def id_length(self) -> int:
        return len(self.prefix) + _CODE + _CHECK

    def id_of(self, content: str, equal_before: int) -> str:
        code = self._keyed("row", content, equal_before)[:_CODE]
        return self.prefix + code + self._keyed("check", code)[:_CHECK]

    def names_a_row(self, run_id: str) -> bool:
        code = run_id[len(self.prefix) : -_CHECK]
        return len(code) == _CODE and run_id == (
            self.prefix + code + self._keyed("check", code)[:_CHECK]
        )

    def revision(self, runs: int) -> str:
        """Return a token that proves the rows were matched while the name had this many runs."""
        return self._keyed("revision", self.workflow, self.initiator, self.test, runs)

    def _keyed(self, *parts: object) -> str:
        keyed = hmac.digest(self.identity.encode(), repr((self.name, *parts)).encode(), "sha256")
        return b32encode(keyed[:15]).decode().lower()


@dataclass(frozen=True)
class New:
    """A row that has not run. With `equal_before`, its id is derived when it is started."""

    id: str
    equal_before: int | None = None


class Taken(Exception):
    """The name belongs to runs with another workflow, initiator or test label."""

    def __init__(self, other: str) -> None:
        self.other = other


class Ambiguous(Exception):
    """A row equals the input of a run which may or may not have come from this file."""

    def __init__(self, row: int, run_id: str) -> None:
        self.row, self.run_id = row, run_id


class Edited(Exception):
    """Rows have gone and others are new. A new one may be an old one that was changed."""

    def __init__(self, gone: list[str], new: list[int]) -> None:
        self.gone, self.new = gone, new


class FormLost(Exception):
    """A restore has lost the record of which ids the rows had, and so of their keys."""


@dataclass(frozen=True)
class History:
    """The runs that came from a file, and the caller's others whose ids only look that way."""

    file: File
    runs: list[Earlier]
    lookalikes: list[Earlier]

    def to_read(self, rows: Iterable[Row]) -> list[Earlier]:
        """Return the runs whose inputs must be read, since their digests match no row."""
        known = {digest for row in rows for digest in row}
        return [run for run in (*self.runs, *self.lookalikes) if shortened(run.input) not in known]


def history_of(file: File, found: Sequence[Earlier]) -> History:
    """Separate the file's own runs from those whose ids only look similar. Raises `Taken`.

    No input is read here, so a refusal reveals nothing about another person's values.
    """
    ids = {run.id for run in found}
    numbered = {*itertools.takewhile(ids.__contains__, map(_numbered(file), itertools.count(1)))}
    # Only a file of several rows was ever numbered.
    uncoded = {file.name, *(numbered if len(numbered) > 1 else ())}
    named = [run for run in found if run.id in uncoded or file.names_a_row(run.id)]
    runs = [run for run in named if not _difference(file, run)]
    for run in named:
        # Release 0.3.0 let `NAME` and `NAME-1` belong to different workflows.
        is_apart = runs and run.id in uncoded and run.workflow != file.workflow
        if (other := _difference(file, run)) and not is_apart:
            raise Taken(other)
    ours, start = {run.id for run in named}, f"{file.name}-"
    lookalikes = [
        run
        for run in found
        if run.id not in ours and not _difference(file, run) and run.id.startswith(start)
        if _SUFFIX.fullmatch(run.id, len(start))
    ]
    return History(file, runs, lookalikes)


@dataclass(frozen=True)
class Answers:
    """A person's answers to the questions that an earlier refusal asked."""

    start_new: bool = False  # The new rows are not changed versions of those that have gone.
    lost_as: LostAs | None = None
    lone_row: int | None = None


def match(
    history: History,
    rows: Sequence[Row],
    contents: Mapping[str, str],
    restore_gaps: Iterable[RestoreGap],
    answers: Answers,
) -> list[Earlier | New]:
    """Return each row's run, or how to name a new one. Raises `Ambiguous`, `Edited` or `FormLost`.

    `contents` has, by id, the content of each run in `to_read` that retention has not purged.
    """
    file, equal_before = history.file, _equal_before(rows)
    in_file = {digest: row.content for row in rows for digest in row}

    def content_of(run: Earlier) -> str | None:
        return in_file.get(shortened(run.input)) or contents.get(run.id)

    # A code shows a run's content even after retention.
    left = {run.id: run for run in history.runs}
    paired = [
        left.pop(file.id_of(row.content, before), None) if left else None
        for row, before in zip(rows, equal_before, strict=True)
    ]
    unpaired: defaultdict[str | None, list[Earlier]] = defaultdict(list)
    # The run `NAME` is paired last, so that it is the one left over if its row also has a number.
    for earlier in sorted(left.values(), key=lambda run: (run.id != file.name, -run.number)):
        unpaired[content_of(earlier)].append(earlier)
    for at, row in enumerate(rows):
        if paired[at] is None and unpaired.get(row.content):
            paired[at] = unpaired[row.content].pop()

    if new := [at for at, run in enumerate(paired) if run is None]:
        alike = {content_of(run): run.id for run in history.lookalikes}
        for at in new:
            if rows[at].content in alike:
                raise Ambiguous(at, alike[rows[at].content])
        # Release 0.3.0 ran a lone row again when its file grew. That extra run is not a removed
        # row.
        renumbered = {content_of(run) for run in paired if run and not file.names_a_row(run.id)}
        gone = [
            run
            for content, runs in unpaired.items()
            for run in runs
            if not (run.id == file.name and content in renumbered and _was_numbered(history))
        ]
        if gone and not answers.start_new:
            raise Edited([run.id for run in sorted(gone)], new)
        if len(rows) > 1 and answers.lost_as is None and _is_form_lost(history, restore_gaps):
            raise FormLost

    def named(at: int) -> New:
        if answers.lost_as is LostAs.NUMBERED and len(rows) > 1:
            return New(_numbered(file)(at + 1))
        is_lone = at == answers.lone_row or (len(rows) == 1 and not history.runs)
        return New(file.name, None if is_lone else equal_before[at])

    return [run or named(at) for at, run in enumerate(paired)]


def _is_form_lost(history: History, restore_gaps: Iterable[RestoreGap]) -> bool:
    """Whether a row may have been sent under another id than the one that it would get now.

    One of several rows may have run alone, before the file grew. That is ruled out if the lone
    run is here, or if the name was in use before the restore. Release 0.3.0 numbered all of them.
    """
    return any(
        restore_gap.old_keys
        or not any(
            run.id == history.file.name or run.started_at < restore_gap.at for run in history.runs
        )
        for restore_gap in restore_gaps
        if restore_gap.lifted_at is None
    )


def _was_numbered(history: History) -> bool:
    first = _numbered(history.file)(1)
    return any(run.id == first for run in history.runs)


def _numbered(file: File) -> Callable[[int], str]:
    return lambda position: f"{file.name}-{position}"


def _difference(file: File, run: Earlier) -> str | None:
    if run.initiator != file.initiator:
        return "initiator"
    if run.workflow != file.workflow:
        return "workflow"
    return "test label" if run.test != file.test else None


def _equal_before(rows: Iterable[Row]) -> list[int]:
    seen, counts = Counter[str](), []
    for row in rows:
        counts.append(seen[row.content])
        seen[row.content] += 1
    return counts
