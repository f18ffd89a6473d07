"""The `start` command, which starts one run or one for each row of a file."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO
from urllib.parse import urlencode

import click

from app import values
from app.cli.client import Client, Refused
from app.cli.exits import NEEDS_A_PERSON, TIMED_OUT
from app.cli.files.json_inputs import id_for, inputs_in
from app.cli.files.text import content_of
from app.cli.options import Place, Span, anywhere, output
from app.cli.output import printing
from app.cli.waiting import Wait
from app.errors import CounterfoilError
from app.policy.model.enums import RunState
from app.policy.rules.file_rows import LostAs, plain, shortened
from app.sheets.text import BadInput
from app.values import Json


@click.command()
@click.argument("workflow")
@click.option("--input", "file", type=click.File("rb"), required=True, help="JSON or JSON Lines.")
@click.option("--id", "run_id", help="The run's id, or a name for the rows of the file.")
@click.option("--start-new", is_flag=True, help="Start new rows even if old rows are missing.")
@click.option(
    "--lost-as", metavar="several|numbered|LINE", help="After a restore: how the file ran."
)
@click.option("--test", is_flag=True, help="Label the runs as tests. They have real effects.")
@click.option("--wait", is_flag=True, help="Wait until no automatic work is left.")
@click.option("--wait-timeout", type=Span(0), default="10m")
@output
@anywhere
def start(place: Place, workflow: str, file: BinaryIO, run_id: str | None, **given: Any) -> None:
    """Start one run of WORKFLOW, or one for each line of JSON Lines.

    Without --id, a run's id is made from its workflow and input, so that repeating
    the command repeats no effect. With --id, rows that already ran under that id
    are recognised by their content, and only the others start.

    With --wait, the exit code is 0 if all went through, 3 if a run did not or needs
    a person, and 4 if the wait timed out.
    """
    name = getattr(file, "name", "<stdin>")
    if run_id is None and (given["start_new"] or given["lost_as"]):
        raise click.UsageError("--start-new and --lost-as need --id.")
    inputs = inputs_in(content_of(file, name), name)
    client = Client(place, create=True)
    defined = {each["name"]: each for each in client.call("GET", "/workflows")["items"]}
    if described := defined.get(workflow):
        if len(inputs) == 1:
            _check_that_it_is_one_input(described, inputs[0][1], name)
        if run_id is None:
            _refuse_derived_ids_if_sensitive(described)
    may_show = bool(described and not described.get("sensitive"))
    rows = Rows(client, name, dict(inputs), workflow, given["test"], may_show)
    if run_id is None:
        started = rows.start_unnamed()
    else:
        started = rows.start_named(run_id, given["start_new"], given["lost_as"])
    # Having no worker is not an error, since runs may be started before `serve`. With --wait, the
    # warning comes later, which gives `serve` time to start.
    has_work = any(run["state"] in (RunState.OPEN, RunState.PROPOSED) for run in started)
    if has_work and not given["wait"] and (warning := client.no_worker()):
        printing.line(warning, aside=True)
    code = _wait(client, started, given["wait_timeout"]) if given["wait"] else 0
    if given["output"] == "json":
        printing.as_json({"items": started, "count": len(started)})
    else:
        printing.table(("RUN", "STATE", "NOTE"), ((r["id"], r["state"], _note(r)) for r in started))
    if code:
        raise SystemExit(code)


def _check_that_it_is_one_input(workflow: Json, value: Any, name: str) -> None:
    """Refuse a list of objects, unless the workflow has an input schema.

    Exports write records as such a list. Only a schema can say that it is one run's input.
    """
    is_records = isinstance(value, list) and value and all(isinstance(each, dict) for each in value)
    if is_records and workflow["input_schema"] is None:
        raise CounterfoilError(
            f"{name} holds a list of {len(value):,}. For a run each, put one object on each line, "
            f"with no brackets or commas between. For one run, give {workflow['name']} the schema "
            "`input: {type: array}`. Nothing was started."
        )


def _refuse_derived_ids_if_sensitive(workflow: Json) -> None:
    if workflow.get("sensitive"):
        raise CounterfoilError(
            f"Pass --id. {workflow['name']} has sensitive fields, and guesses at them could be "
            "tried against an id that is made from the input. Nothing was started."
        )


def _wait(client: Client, started: list[Json], seconds: float) -> int:
    wait, code = Wait(client, seconds), 0
    for run in started:
        while (view := client.call("GET", f"/runs/{run['id']}"))["moving"]:
            if not wait.goes_on():
                code = TIMED_OUT
                break
        run.update(state=view["state"], plain=view["plain"], steps=view["steps"])
        code = max(code, 0 if view["fulfilled"] else NEEDS_A_PERSON)
    return code


def _note(run: Json) -> str:
    before = "" if run["created"] else "Started before, and not again. "
    return before + (f"{run['plain']['heading']}. {run['plain']['text']}" if "plain" in run else "")


_BATCH_RUNS, _BATCH_BYTES = 1000, 15 * 1024 * 1024
_MOST_LISTED, _MOST_SHOWN = 10, 200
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


@dataclass(frozen=True)
class Rows:
    client: Client
    file: str
    inputs: dict[int, Any]  # By line.
    workflow: str
    test: bool
    may_show: bool  # True if the workflow has no sensitive fields.

    def start_unnamed(self) -> list[Json]:
        """Start each input under an id that is made from it."""
        lines: dict[str, int] = {}
        for line, value in self.inputs.items():
            if (first := lines.setdefault(id_for(self.workflow, value, self.test), line)) != line:
                raise CounterfoilError(
                    f"{self.file}:{line}: This input is the same as on line {first}. Remove one, "
                    "or pass --id if both are meant. Nothing was started."
                )
        return [run for _, run in self._submit({n: {"id": i} for i, n in lines.items()}, {})]

    def start_named(self, name: str, start_new: bool, lost_as: str | None) -> list[Json]:
        """Start the rows that have not run under this name. The server says which those are."""
        asked = {"name": name, "workflow": self.workflow, "test": self.test, "start_new": start_new}
        asked |= {"rows": [*map(_digests, self.inputs.values())], **self._lost(lost_as)}
        started: dict[int, Json] = {}
        for _ in range(_MOST_CONFLICTS):
            try:
                answer = self.client.call("POST", "/row-matches", asked)
            except Refused as refused:
                raise self._explained(refused) from None
            new = {}
            for line, row in zip(self.inputs, answer["items"], strict=True):
                if state := row.pop("state"):
                    started.setdefault(line, {"id": row["id"], "state": state, "created": False})
                else:
                    new[line] = row
            try:
                for line, run in self._submit(new, {"file": name, "revision": answer["revision"]}):
                    started[line] = run
                return [started[line] for line in self.inputs]
            except Refused as refused:
                if refused.code != "stale_revision":
                    raise
        raise CounterfoilError(f"Others keep starting runs under the id {name}. Try again.")

    def _lost(self, lost_as: str | None) -> Json:
        if lost_as in (None, LostAs.SEVERAL, LostAs.NUMBERED):
            return {"lost_as": lost_as}
        lines = [*map(str, self.inputs)]
        if lost_as not in lines:
            raise BadInput("--lost-as takes `several`, `numbered`, or the line of a row.")
        return {"lost_as": LostAs.LONE, "lone_row": lines.index(lost_as)}

    def _submit(self, names: dict[int, Json], query: Json) -> Iterator[tuple[int, Json]]:
        shared = {"workflow": self.workflow, "test": self.test}
        runs = {n: {**name, **shared, "input": self.inputs[n]} for n, name in names.items()}
        batches = list(_batches(runs))
        # Check every batch first, so that nothing starts if any line is bad.
        for dry_run in [True] * (len(batches) > 1) + [False]:
            for lines in batches:
                path = f"/run-batches?{urlencode({**query, 'dry_run': dry_run})}"
                try:
                    answer = self.client.call("POST", path, {"runs": [runs[n] for n in lines]})
                except Refused as refused:
                    raise self._by_line(refused, lines) if refused.errors else refused from None
                if not dry_run:
                    query = query and {**query, "revision": answer["revision"]}
                    yield from zip(lines, answer["items"], strict=True)

    def _by_line(self, refused: Refused, lines: list[int]) -> CounterfoilError:
        report: dict[str, None] = {}
        for field, messages in refused.errors.items():
            place = field.split(".")[-1].replace("name", "id")
            if found := re.match(r"runs\.(\d+)\.(input.*)", field):
                place = f"{self.file}:{lines[int(found[1])]}: {found[2]}"
            report[f"{place}: {' '.join(messages)}"] = None
        return BadInput("\n".join([*report, "Nothing was started."]))

    def _explained(self, refused: Refused) -> CounterfoilError:
        """Add line numbers and flags to the server's error, since the server knows neither."""
        problem, lines = refused.problem, [*self.inputs]
        report = [str(refused)]
        if refused.errors:
            return self._by_line(refused, lines)
        if "row" in problem:
            report = [f"{self.file}:{lines[problem['row']]}: {refused}"]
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
        return f"{self.file}:{line} {_shown(self.inputs[line]) if self.may_show else ''}".rstrip()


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
