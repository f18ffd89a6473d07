"""`start`."""

from typing import Any, BinaryIO

import click

from app.cli import printing
from app.cli.client import Client
from app.cli.exits import NEEDS_A_PERSON, TIMED_OUT
from app.cli.file_rows import Rows
from app.cli.input_files import inputs_in
from app.cli.options import Place, Span, anywhere, output
from app.cli.text_files import content_of
from app.cli.waiting import Wait
from app.errors import CounterfoilError
from app.policy.vocabulary import RunState
from app.values import Json


@click.command()
@click.argument("workflow")
@click.option("--input", "file", type=click.File("rb"), required=True, help="JSON or JSON Lines.")
@click.option("--id", "run_id", help="The run's id, or a name for the rows of the file.")
@click.option("--start-new", is_flag=True, help="Start new rows although others have gone.")
@click.option(
    "--lost-as", metavar="several|numbered|LINE", help="After a restore: how it first ran."
)
@click.option("--test", is_flag=True, help="Label the runs as tests. They are real all the same.")
@click.option("--wait", is_flag=True, help="Until nothing automatic is left to happen.")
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
            _check_that_ids_tell_nothing(described)
    may_show = bool(described and not described.get("sensitive"))
    rows = Rows(client, name, dict(inputs), workflow, given["test"], may_show)
    if run_id is None:
        started = rows.start_unnamed()
    else:
        started = rows.start_named(run_id, given["start_new"], given["lost_as"])
    # It is no error: runs may be started before `serve`. A wait gives `serve` a moment to come up.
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
    """Exports write records as a list. Only a schema can say that a list is one run's input."""
    is_records = isinstance(value, list) and value and all(isinstance(each, dict) for each in value)
    if is_records and workflow["input_schema"] is None:
        raise CounterfoilError(
            f"{name} holds a list of {len(value):,}. For a run each, put one object on each line, "
            f"with no brackets or commas between. For one run, give {workflow['name']} the schema "
            "`input: {type: array}`. Nothing was started."
        )


def _check_that_ids_tell_nothing(workflow: Json) -> None:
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
