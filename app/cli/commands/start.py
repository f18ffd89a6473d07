"""The `start` command, which starts one run or one for each row of a file."""

from typing import Any, BinaryIO

import click

from app.cli.client import Client
from app.cli.exits import NEEDS_A_PERSON, TIMED_OUT
from app.cli.files.inputs import Inputs
from app.cli.files.json_inputs import inputs_in
from app.cli.files.rows import Rows
from app.cli.files.sheet_inputs import Choices, inputs_in_sheet, is_sheet
from app.cli.files.text import content_of
from app.cli.options import Place, Span, anywhere, output
from app.cli.output import printing
from app.cli.waiting import Wait
from app.definitions.suggestions import suggestion
from app.errors import CounterfoilError
from app.policy.model.enums import RunState
from app.sheets.text import BadInput
from app.values import Json
from app.wording.initiator import WAITING


@click.command()
@click.argument("workflow")
@click.option(
    "--input",
    "file",
    type=click.File("rb"),
    required=True,
    help="JSON, JSON Lines, CSV, TSV or xlsx.",
)
@click.option("--id", "run_id", help="The run's id, or a name for the rows of the file.")
@click.option("--start-new", is_flag=True, help="Start new rows even if old rows are missing.")
@click.option(
    "--lost-as", metavar="several|numbered|LINE", help="After a restore: how the file ran."
)
@click.option("--worksheet", metavar="NAME", help="The worksheet to read, if several fit.")
@click.option("--ignore-column", metavar="HEADING", multiple=True, help="Leave a column out.")
@click.option(
    "--not-total",
    metavar="ROW",
    type=int,
    multiple=True,
    help="Start a row that looks like a total.",
)
@click.option("--dry-run", is_flag=True, help="Show what is new and what exists. Start nothing.")
@click.option("--batch", metavar="NAME", help="Label the new runs, to follow them together.")
@click.option("--test", is_flag=True, help="Label the runs as tests. They have real effects.")
@click.option("--wait", is_flag=True, help="Wait until no automatic work is left.")
@click.option("--wait-timeout", type=Span(0), default="10m")
@output
@anywhere
def start(place: Place, workflow: str, file: BinaryIO, run_id: str | None, **given: Any) -> None:
    """Start one run of WORKFLOW, or one for each row of a file.

    Without --id, a run's id is made from its workflow and input, so that repeating
    the command repeats no effect. With --id, rows that already ran under that id
    are recognised by their content, and only the others start. A workflow that
    makes its own ids needs no --id.

    With --wait, the exit code is 0 if all went through, 3 if a run did not or needs
    a person, and 4 if the wait timed out or a run waits for a signal.
    """
    name = getattr(file, "name", "<stdin>")
    if run_id is None and (given["start_new"] or given["lost_as"]):
        raise click.UsageError("--start-new and --lost-as need --id.")
    if given["dry_run"] and given["wait"]:
        raise click.UsageError("--dry-run starts nothing, so there is nothing to --wait for.")
    content = content_of(file, name)
    choices = Choices(given["worksheet"], given["ignore_column"], given["not_total"])
    # JSON is parsed first, so that a bad file creates no store. A sheet needs the store's schema.
    inputs = None if is_sheet(content, name) else Inputs(name, dict(inputs_in(content, name)))
    if inputs and any(vars(choices).values()):
        raise click.UsageError("--worksheet, --ignore-column and --not-total are only for a sheet.")
    client = Client(place, create=True)
    defined = {each["name"]: each for each in client.call("GET", "/workflows")["items"]}
    makes_ids = defined.get(workflow, {}).get("makes_ids", False)
    if described := defined.get(workflow):
        if run_id is None and not makes_ids:
            _refuse_derived_ids_if_sensitive(described)
        inputs = inputs or inputs_in_sheet(content, name, described, choices)
        if len(inputs.by_row) == 1:
            _check_that_it_is_one_input(described, next(iter(inputs.by_row.values())), name)
    elif not inputs:
        raise BadInput(f"workflow: There is no such workflow. {suggestion(workflow, defined)}")
    may_show = bool(described and not described.get("sensitive"))
    if makes_ids and run_id is not None and len(inputs.by_row) > 1:
        raise CounterfoilError(
            f"Leave out --id: {workflow} makes each run's id from its row. To follow the rows "
            "together, pass --batch. Nothing was started."
        )
    flags = given["test"], may_show, given["dry_run"], given["batch"]
    rows = Rows(client, inputs, workflow, *flags, makes_ids=makes_ids)
    if inputs.faults:
        raise rows.refusal(inputs.faults)
    if run_id is None:
        started = rows.start_unnamed()
    else:
        started = rows.start_named(run_id, given["start_new"], given["lost_as"])
    if given["dry_run"]:
        printing.show(_preview(inputs, started), given["output"], _print_preview)
        return
    if given["batch"] and (old := sum(not run["created"] for run in started)):
        printing.line(f"Started before, and so not added to the batch now: {old:,}.", aside=True)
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


def _preview(inputs: Inputs, runs: list[Json]) -> Json:
    items = [
        {"row": row, "id": run["id"], "state": run["state"], "new": run["state"] is None}
        for row, run in zip(inputs.by_row, runs, strict=True)
    ]
    new = sum(item["new"] for item in items)
    return {"items": items, "count": len(items), "new": new, "existing": len(items) - new}


def _print_preview(preview: Json) -> None:
    printing.table(
        ("ROW", "RUN", "STATE", "NOTE"),
        (
            (item["row"], item["id"], item["state"], "New." if item["new"] else "Already exists.")
            for item in preview["items"]
        ),
    )
    printing.line(f"{preview['new']:,} new, {preview['existing']:,} existing. Nothing was started.")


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
    wait, code, awaits_signal, said = Wait(client, seconds), 0, False, set[str]()
    for run in started:
        while (view := client.call("GET", f"/runs/{run['id']}"))["moving"]:
            if not wait.goes_on():
                code = TIMED_OUT
                break
            for text in (each["text"] for each in view["waits"] if each["text"] not in said):
                printing.line(f"{run['id']}: {text}", aside=True)
                said.add(text)
        run.update({name: view[name] for name in ("state", "plain", "steps", "waits")})
        if view["plain"]["heading"] == WAITING and not view["moving"]:
            awaits_signal = True
        elif not view["fulfilled"]:
            code = max(code, NEEDS_A_PERSON)
    return code or (TIMED_OUT if awaits_signal else 0)


def _note(run: Json) -> str:
    before = "" if run["created"] else "Started before, and not again. "
    if "plain" not in run:
        return before
    said = (run["plain"]["text"], *(each["text"] for each in run["waits"]))
    return f"{before}{run['plain']['heading']}. {' '.join(dict.fromkeys(said))}"
