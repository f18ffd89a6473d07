"""Starts a run for each row of a file, in batches. Nothing starts if any row is bad."""

import re
import sys
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import click

from app import values
from app.cli.client import Client, Refused
from app.cli.files.inputs import Fault, Inputs
from app.cli.files.json_inputs import id_for
from app.errors import CounterfoilError
from app.policy.rules.files.file_rows import LostAs, plain, shortened
from app.sheets.text import BadInput
from app.values import Json
from app.wording import file_rows as words

_BATCH_RUNS, _BATCH_BYTES = 1000, 15 * 1024 * 1024
_MOST_LISTED, _MOST_SHOWN = 10, 200
_MOST_ERRORS = 100  # The server names no more fields than this in one refusal.
# Each conflict means that somebody else has started a batch of the same file.
_MOST_CONFLICTS = 200
_AFTER_AN_EDIT = (
    "If a row was corrected, put it back as it was, and correct its run with `act revise`.",
    "If the new rows are new requests, pass --start-new, which starts only those.",
    "Another --id would start every row again.",
)
_AFTER_A_RESTORE = (
    "Say how the file first ran:",
    "  --lost-as several   with several rows, or it never ran",
    "  --lost-as LINE      with only the row that is now on that line",
    "  --lost-as numbered  under release 0.3.0 or earlier, with its rows in this order",
)


@dataclass
class _Checked:
    existing: dict[str | None, Json] = field(default_factory=dict)  # The runs, by their ids.
    ids: dict[int, str] = field(default_factory=dict)  # Those that the workflow made, by row.
    faults: list[Fault] = field(default_factory=list)


@dataclass(frozen=True)
class Rows:
    client: Client
    inputs: Inputs
    workflow: str
    test: bool
    may_show: bool  # True if the workflow has no sensitive fields.
    dry_run: bool  # If true, a row that would start is returned with no state.
    batch: str | None = None  # The label of the new runs.
    makes_ids: bool = False  # The workflow makes each run's id from its input.

    def refusal(self, faults: list[Fault]) -> BadInput:
        """Return an error that lists these faults, and all that the server finds in the rows."""
        names = {n: {} if self.makes_ids else {"id": uuid.uuid4().hex} for n in self.inputs.by_row}
        # A bad cell was left out of its row, so the server would only say that it is missing.
        known = {(fault.row, self.inputs.column_of(fault.path)) for fault in faults if fault.path}
        # Such a row also differs from the run that it may have started before.
        known |= {(fault.row, None) for fault in faults if self.makes_ids}
        found = [
            fault
            for fault in self._check_all(self._runs(names), {}).faults
            if fault.row and (fault.row, self.inputs.column_of(fault.path)) not in known
        ]
        return self._listing([*faults, *found])

    def start_unnamed(self) -> list[Json]:
        """Start each input under an id that is made from it."""
        if self.makes_ids:
            return [run for _, run in self._submit({n: {} for n in self.inputs.by_row}, {})]
        lines: dict[str, int] = {}
        repeats = []
        for line, value in self.inputs.by_row.items():
            if (first := lines.setdefault(id_for(self.workflow, value, self.test), line)) != line:
                repeats.append(Fault(line, "", words.same_input(f"{self.inputs.row_word} {first}")))
        if repeats:
            raise self.refusal(repeats)
        return [run for _, run in self._submit({n: {"id": i} for i, n in lines.items()}, {})]

    def start_named(self, name: str, start_new: bool, lost_as: str | None) -> list[Json]:
        """Start the rows that have not run under this name. The server says which those are."""
        if self.makes_ids:  # There is one row, and the server checks that this is its id.
            return [
                run for _, run in self._submit({n: {"id": name} for n in self.inputs.by_row}, {})
            ]
        asked = {"name": name, "workflow": self.workflow, "test": self.test, "start_new": start_new}
        asked |= {"rows": [*map(_digests, self.inputs.by_row.values())], **self._lost(lost_as)}
        started: dict[int, Json] = {}
        for _ in range(_MOST_CONFLICTS):
            try:
                answer = self.client.call("POST", "/row-matches", asked)
            except Refused as refused:
                raise self._explained(refused) from None
            new = {}
            for line, row in zip(self.inputs.by_row, answer["items"], strict=True):
                if state := row.pop("state"):
                    started.setdefault(line, {"id": row["id"], "state": state, "created": False})
                else:
                    new[line] = row
            try:
                for line, run in self._submit(new, {"file": name, "revision": answer["revision"]}):
                    started[line] = run
                return [started[line] for line in self.inputs.by_row]
            except Refused as refused:
                if refused.code != "stale_revision":
                    raise
        raise CounterfoilError(f"Others keep starting runs under the id {name}. Try again.")

    def _lost(self, lost_as: str | None) -> Json:
        if lost_as in (None, LostAs.SEVERAL, LostAs.NUMBERED):
            return {"lost_as": lost_as}
        lines = [*map(str, self.inputs.by_row)]
        if lost_as not in lines:
            raise BadInput("--lost-as takes `several`, `numbered`, or the line of a row.")
        return {"lost_as": LostAs.LONE, "lone_row": lines.index(lost_as)}

    def _runs(self, names: dict[int, Json]) -> dict[int, Json]:
        shared: Json = {"workflow": self.workflow, "test": self.test}
        shared |= {} if self.batch is None else {"batch": self.batch}
        return {n: {**name, **shared, "input": self.inputs.by_row[n]} for n, name in names.items()}

    def _submit(self, names: dict[int, Json], query: Json) -> Iterator[tuple[int, Json]]:
        runs = self._runs(names)
        # Check every batch first, so that nothing starts if any row is bad.
        checked = self._check_all(runs, query)
        if checked.faults:
            raise self._listing(checked.faults)
        if self.dry_run:
            for line, name in names.items():
                # The server derives a coded id only when the row starts.
                is_coded = name.get("equal_before") is not None
                run_id = None if is_coded else name.get("id") or checked.ids[line]
                new = {"id": run_id, "state": None, "created": False}
                yield line, checked.existing.get(run_id, new)
            return
        for lines in _with_progress("Starting", [*_batches(runs)]):
            answer = self._post(runs, lines, query)
            query = query and {**query, "revision": answer["revision"]}
            yield from zip(lines, answer["items"], strict=True)

    def _post(self, runs: dict[int, Json], lines: list[int], query: Json) -> Any:
        body = {"runs": [runs[line] for line in lines]}
        return self.client.call("POST", f"/run-batches?{urlencode(query)}", body)

    def _check_all(self, runs: dict[int, Json], query: Json) -> _Checked:
        checked, first_lines = _Checked(), dict[str, int]()
        for lines in _with_progress("Checking", [*_batches(runs)]):
            self._check(runs, lines, query, checked)
        for line, run_id in sorted(checked.ids.items()):
            if (first := first_lines.setdefault(run_id, line)) != line:
                said = f"Its id, {run_id}, is also that of {self.inputs.row_word} {first}."
                checked.faults.append(Fault(line, "", said))
        return checked

    def _check(self, runs: dict[int, Json], lines: list[int], query: Json, into: _Checked) -> None:
        """Add what the server says about one batch, with all of its faults."""
        try:
            answer = self._post(runs, lines, {**query, "dry_run": True})
        except Refused as refused:
            is_conflict = refused.code == "id_in_use"
            if not refused.errors or (is_conflict and not self.makes_ids):
                raise
            faults = _faults(refused, lines)
        else:
            into.existing.update({run["id"]: run for run in answer["items"]})
            into.ids.update(zip(lines, answer.get("ids", ()), strict=False))
            return
        if not all(fault.row for fault in faults):
            raise self._listing(faults)
        if len(faults) >= _MOST_ERRORS and len(lines) > 1:
            size = -(-len(lines) // 16)
            for at in range(0, len(lines), size):
                self._check(runs, lines[at : at + size], query, into)
            return
        into.faults += faults
        bad = {fault.row for fault in faults}
        # A refusal gives no ids, and those of the other rows may be repeated or in use.
        if self.makes_ids and (others := [line for line in lines if line not in bad]):
            self._check(runs, others, query, into)

    def _listing(self, faults: list[Fault]) -> BadInput:
        ordered = sorted(faults, key=lambda f: (f.row, self.inputs.column_of(f.path) or ()))
        report = [f"{self.inputs.place(f.row, f.path)}: {f.message}" for f in ordered]
        return BadInput("\n".join([*dict.fromkeys(report), words.NOTHING_STARTED]))

    def _explained(self, refused: Refused) -> CounterfoilError:
        """Add line numbers and flags to the server's error, since the server knows neither."""
        problem, lines = refused.problem, [*self.inputs.by_row]
        report = [str(refused)]
        if refused.errors:
            return self._listing(_faults(refused, lines))
        if "row" in problem:
            report = [f"{self.inputs.place(lines[problem['row']])}: {refused}"]
        elif "gone" in problem:
            gone, new = problem["gone"], [lines[at] for at in problem["new"]]
            report += _listed("Gone:", map(self._gone, gone[:_MOST_LISTED]), len(gone))
            report += _listed("New:", map(self._new, new[:_MOST_LISTED]), len(new))
            report += _AFTER_AN_EDIT
        elif refused.code == "ids_lost":
            report += _AFTER_A_RESTORE
        return Refused({**problem, "detail": "\n".join(report)}, refused.status)

    def _gone(self, run_id: str) -> str:
        run = self.client.call("GET", f"/runs/{run_id}")  # Its sensitive values come masked.
        if run["purged"]:
            return f"{run_id} (retention removed its input, so a reformatted row looks new)"
        return f"{run_id} {_shown(run['input'])}"

    def _new(self, line: int) -> str:
        shown = _shown(self.inputs.by_row[line]) if self.may_show else ""
        return f"{self.inputs.place(line)} {shown}".rstrip()


def _faults(refused: Refused, lines: list[int]) -> list[Fault]:
    faults = []
    for name, messages in refused.errors.items():
        line, path = 0, name.split(".")[-1].replace("name", "id")
        if found := re.match(r"runs\.(\d+)\.(input.*)", name):
            line, path = lines[int(found[1])], found[2]
        elif refused.code == "id_in_use":
            line, path = lines[int(name.split(".")[1])], ""
        faults.append(Fault(line, path, " ".join(messages)))
    return faults


def _with_progress(label: str, batches: list[list[int]]) -> Iterator[list[int]]:
    """Yield each batch. If there are several, a terminal shows how many rows are done."""
    hidden = len(batches) < 2 or not sys.stderr.isatty()
    total = sum(map(len, batches))
    with click.progressbar(
        length=total, label=label, hidden=hidden, show_pos=True, file=sys.stderr
    ) as bar:
        for lines in batches:
            yield lines
            bar.update(len(lines))


def _digests(value: Any) -> str:
    return " ".join(shortened(values.digest(each)) for each in (plain(value), value))


def _shown(value: Any) -> str:
    text = values.text(value)
    return text if len(text) <= _MOST_SHOWN else f"{text[:_MOST_SHOWN]}..."


def _listed(heading: str, first: Iterable[str], total: int) -> list[str]:
    more = [f"and {total - _MOST_LISTED:,} more"] if total > _MOST_LISTED else []
    return [heading, *(f"  {each}" for each in (*first, *more))]


def _batches(runs: dict[int, Json]) -> Iterator[list[int]]:
    lines, total = list[int](), 0
    for line, run in runs.items():
        size = len(values.encode(run)) + 1
        if lines and (len(lines) == _BATCH_RUNS or total + size > _BATCH_BYTES):
            yield lines
            lines, total = [], 0
        lines.append(line)
        total += size
    if lines:
        yield lines
